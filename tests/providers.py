"""Imitations of chat completions, Responses and Messages, made from their makers' documentation."""

import json

from tests.model_server import completion, event, pieces, tool_calls


def chat(request, text, call):
    return tool_calls(call) if call else completion(text)


def responses(request, text, call):
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }
    if call:
        item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "status": "completed"}
        item |= {"name": call[0], "arguments": json.dumps(call[1])}
    thought = {
        "type": "reasoning",
        "id": "rs_1",
        "summary": [{"type": "summary_text", "text": "Hm."}],
    }
    usage = {
        "input_tokens": 11,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": 7,
        "output_tokens_details": {"reasoning_tokens": 2},
        "total_tokens": 18,
    }
    body = {"id": "resp_1", "object": "response", "created_at": 1, "model": "served-model"}
    body |= {"status": "completed", "error": None, "output": [thought, item], "usage": usage}
    body |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    if not request.get("stream"):
        return 200, body
    events = [{"type": "response.created", "response": body | {"output": [], "usage": None}}]
    events += [{"type": "response.output_text.delta", "delta": piece} for piece in pieces(text)]
    events.append({"type": "response.completed", "response": body})
    return 200, map(event, events)


def messages(request, text, call, **usage):
    block = {"type": "text", "text": text}
    if call:
        block = {"type": "tool_use", "id": "toolu_1", "name": call[0], "input": call[1]}
    thought = {"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"}
    usage = {"input_tokens": 11, "output_tokens": 7} | usage
    ending = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    body = {"id": "msg_1", "type": "message", "role": "assistant", "model": "served-model"}
    if not request.get("stream"):
        return 200, body | ending | {"content": [thought, block], "usage": usage}

    def stream_of(index, empty, deltas):
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}

    thinking = [{"type": "thinking_delta", "thinking": p} for p in pieces(thought["thinking"])]
    thinking.append({"type": "signature_delta", "signature": thought["signature"]})
    empty, deltas = {"text": ""}, [{"type": "text_delta", "text": p} for p in pieces(text)]
    if call:
        empty = {"input": {}}
        deltas = [
            {"type": "input_json_delta", "partial_json": p} for p in pieces(json.dumps(call[1]))
        ]
    start = body | dict.fromkeys(ending) | {"content": [], "usage": usage | {"output_tokens": 1}}
    events = [
        {"type": "message_start", "message": start},
        {"type": "ping"},
        *stream_of(0, thought | {"thinking": "", "signature": ""}, thinking),
        *stream_of(1, block | empty, deltas),
        {
            "type": "message_delta",
            "delta": ending,
            "usage": {"output_tokens": usage["output_tokens"]},
        },
        {"type": "message_stop"},
    ]
    return 200, map(event, events)


def any_api(server, text="Paris, they say."):
    """Answers in the API of the path. Where a tool is offered, it first calls that."""

    def answer(request):
        api = {"completions": chat, "responses": responses, "messages": messages}
        has_result = "sunny in Paris" in json.dumps(request)
        call = ("weather", {"city": "Paris"}) if request.get("tools") and not has_result else None
        return api[server.paths[-1].partition("?")[0].rpartition("/")[2]](request, text, call)

    return answer

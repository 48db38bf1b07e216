"""A stand-in for the model of every pattern. It agrees with everything, or with nothing."""

import json
import re

from tests.model_server import completion, tool_calls

TASKS = [
    ("term", "legal", []),
    ("payment", "finance", []),
    ("advice", "advice", ["term", "payment"]),
]


def step(key, skill, earlier=()):
    about = {"description": f"Review {key}", "criteria": ["It is exact."]}
    return {"key": key, "skill": skill, "depends_on": list(earlier), **about}


def reply(system, user, agrees=True):
    shown = json.JSONDecoder().raw_decode(user)[0]
    inputs, schema = shown["inputs"], json.loads(system.rpartition("\n")[2])
    # Each text is new, as a model's would be.
    text = f"{system.split('.')[0][8:]} {len(user)}"
    match schema["title"]:
        case "Steps" | "StaffedSteps":
            skills = re.findall(r"^- (\w+):", system, re.MULTILINE)
            tasks = [step(k, s if s in skills else skills[0], e) for k, s, e in TASKS]
            return {"tasks": [each | {"criteria": [text]} for each in tasks]}
        case "Findings":
            return {"findings": [{"reason": text, "met": agrees}] * len(inputs["task"]["criteria"])}
        case "Judgement":
            return {"reason": text, "verdict": "approve" if agrees else "revise"}
        case "Ruling":
            return {"reason": text, "decision": "accept" if agrees else "reject"}
        case "_Statement":
            return {"text": text, "accepts": agrees}
        case "_Summing":
            return {"summary": text, "proposal": "Try it."}
        case "Opinion":
            options = inputs["brief"]["options"] or ["yes"]
            own = options[len(system) % len(options)] if inputs["brief"]["options"] else text
            return {"reasons": text, "choice": options[0] if agrees else own}
        case "Resolution":
            return {"done": text}
        case "StepToResolution":
            if shown["tool_results"] and agrees:
                return {"answer": {"done": str(shown["tool_results"])}}
            return {"calls": [{"tool": "price_of", "arguments": {"order": 7}}]}
    return {"text": text}


def answer(request, agrees=True):
    system, user, *turns = (each["content"] for each in request["messages"])
    if request.get("tools") and not (turns and agrees):
        return tool_calls(("price_of", {"order": 7}))
    return completion(json.dumps(reply(system, user, agrees)))

"""OpenAI's Embeddings API."""

import json
from collections.abc import Iterator

from blackboard.llm.apis import base
from blackboard.llm.apis.base import Api, Json, Stream, count
from blackboard.team.model import Reply


class Embeddings(Api):
    path = "/embeddings"
    operation = "embeddings"
    cap_fields = ()

    def conversation(self, request: Json) -> tuple[str, list[Json]]:
        given = request["input"]
        text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
        return "", [{"role": "user", "content": text}]

    def reply(self, body: Json) -> Reply:
        text, sent = f"(vectors: {len(body['data'])})", count(body, "usage", "prompt_tokens")
        return Reply(text, "complete", sent, 0, base.served_by(body), body=body)

    def stream(self) -> Stream:
        raise ValueError("vectors are never streamed")

    def events(self, body: Json, request: Json) -> Iterator[Json]:
        yield body


EMBEDDINGS = Embeddings()

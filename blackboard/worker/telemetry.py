"""OpenTelemetry spans for jobs and model calls, if the program has set a provider.

They carry names and counts, and never a prompt, a value or the text of an error.
"""

from __future__ import annotations

import sys
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from blackboard.engine.actions.calls import CallReport
from blackboard.engine.actions.jobs import Ending, Failure, Parking
from blackboard.engine.records import JobRecord

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

_CALL_ATTRIBUTES = {
    "model": "gen_ai.request.model",
    "served_by": "gen_ai.response.model",
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "end": "blackboard.call.end",
    "money": "blackboard.call.money",
    "reused_from": "blackboard.call.reused_from",
}


def tracer() -> Tracer | None:
    """No one can have set a provider without importing the package."""
    if "opentelemetry.trace" not in sys.modules:
        return None
    from opentelemetry import trace

    is_unset = isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
    return None if is_unset else trace.get_tracer("blackboard")


async def job(
    tracer: Tracer, run_id: str, team: str, job: JobRecord, running: Awaitable[Ending]
) -> Ending:
    from opentelemetry.trace import StatusCode

    facts = {"run": run_id, "team": team, "role": job.author, "job": job.number, "code": job.code}
    with tracer.start_as_current_span(
        f"job {job.author}", record_exception=False, set_status_on_exception=False
    ) as span:
        for name, value in (facts | {"key": job.task.key if job.task else ""}).items():
            span.set_attribute(f"blackboard.{name}", value)  # type: ignore[arg-type]
        ending = await running
        outcome = {Failure: "failed", Parking: "parked"}.get(type(ending), "done")
        span.set_attribute("blackboard.outcome", outcome)
        if isinstance(ending, Failure):
            span.set_status(StatusCode.ERROR)
            span.set_attribute("error.type", ending.kind or "TimeoutError")
        return ending


def model_call(report: CallReport, ended_ns: int) -> None:
    if not (found := tracer()):
        return
    from opentelemetry.trace import SpanKind, StatusCode

    call = report.event
    values = {full: getattr(call, name) for name, full in _CALL_ATTRIBUTES.items()}
    values |= {"gen_ai.provider.name": report.provider, "error.type": report.error_type or None}
    known = {name: value for name, value in values.items() if value is not None}
    span = found.start_span(
        f"{report.operation} {call.model}",
        kind=SpanKind.CLIENT,
        attributes={"gen_ai.operation.name": report.operation, **known},
        start_time=ended_ns - call.milliseconds * 1_000_000,
    )
    if call.end in ("error", "abandoned"):
        span.set_status(StatusCode.ERROR)
    span.end(ended_ns)

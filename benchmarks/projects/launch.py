"""A launch on DBOS: a payment within three days or a lapse, an embargo, one publication, and a
weekly run."""

import threading
from datetime import UTC, datetime, timedelta

from dbos import DBOS


@DBOS.step()
def post(text: str, idempotency_key: str) -> str:
    print(f"Posted {idempotency_key}: {text}")
    return f"/posts/{idempotency_key}"


@DBOS.workflow()
def launch(scheduled_at: datetime, order: dict) -> str | None:
    if DBOS.recv("payment", timedelta(days=3).total_seconds()) is None:
        return None  # the order lapsed
    DBOS.sleep((order["embargo"] - datetime.now(UTC)).total_seconds())  # a replay keeps the end
    return post(order["text"], DBOS.workflow_id)


if __name__ == "__main__":
    DBOS(config={"name": "launch"})
    DBOS.launch()
    order = {"text": "This week's offer", "embargo": datetime(2027, 1, 1, tzinfo=UTC)}
    weekly = {"schedule_name": "weekly", "schedule": "0 9 * * 1", "cron_timezone": "Asia/Shanghai"}
    DBOS.apply_schedules([{**weekly, "workflow_fn": launch, "context": order}])
    threading.Event().wait()  # to pay: client.send(RUN, {"amount": 9}, "payment")

"""A launch: a payment within three days or a lapse, an embargo, one publication, and a weekly run.

python examples/projects/launch.py
"""

from datetime import UTC, datetime, timedelta

from blackboard import Artifact, Board, Context, Team, role


class Order(Artifact):
    text: str
    embargo: datetime


class Payment(Artifact):
    amount: float


class Launch(Artifact):
    address: str | None  # none, if the order lapsed


def post(text: str, idempotency_key: str) -> str:
    print(f"Posted {idempotency_key}: {text}")
    return f"/posts/{idempotency_key}"


@role
async def launcher(order: Order, paid: Payment | None, ctx: Context) -> Launch:
    if earlier := ctx.previous(Launch):
        return earlier  # it is launched, or has lapsed, once
    if paid is None:
        await ctx.sleep(timedelta(days=3))  # a payment wakes the role afresh
        return Launch(address=None)
    await ctx.sleep(order.embargo)
    return Launch(address=await ctx.call(post, text=order.text))


team = Team("launch", [launcher], goal=Launch)

if __name__ == "__main__":
    with Board() as board:
        order = Order(text="This week's offer", embargo=datetime(2027, 1, 1, tzinfo=UTC))
        board.schedule("weekly", team, order, cron="0 9 * * 1", timezone="Asia/Shanghai")
        board.work(team, until_idle=False)  # to pay: board.get(RUN).write(Payment(amount=9))

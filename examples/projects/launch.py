"""A launch: a payment within three days or a lapse, an embargo, one publication, and a weekly run.

blackboard schedule add weekly examples/projects/launch.py --text "This week's offer" \\
    --embargo 2027-01-01T09:00+08:00 --cron "0 9 * * 1" --timezone Asia/Shanghai
blackboard worker examples/projects/launch.py
echo '{"amount": 9}' | blackboard write last payment --file -
"""

from datetime import datetime, timedelta

from blackboard import Artifact, Context, Team, role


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

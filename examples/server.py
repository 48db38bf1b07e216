"""Many runs at once on a server's own event loop: python examples/server.py"""

import asyncio

from blackboard import Artifact, Board, Team, role


class Question(Artifact):
    number: int


class Answer(Artifact):
    square: int


@role
async def solver(question: Question) -> Answer:
    await asyncio.sleep(0.1)  # stands for a call to some service
    return Answer(square=question.number**2)


team = Team("squares", [solver], goal=Answer)


async def handle(board: Board, number: int) -> int:
    run = await board.arun(team, Question(number=number))
    answer = await run.aread(Answer)
    if answer is None:
        raise RuntimeError(await run.awhy())
    return answer.value.square


async def main() -> None:
    async with Board(":memory:") as board:
        print(sum(await asyncio.gather(*(handle(board, number) for number in range(100)))))


if __name__ == "__main__":
    asyncio.run(main())

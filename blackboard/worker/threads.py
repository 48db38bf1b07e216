"""Bridges between blocking code and event loops."""

import asyncio
import contextvars
import queue
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

_IDLE_SECONDS = 10


def block(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine to its end, also where this thread already has a loop, as in a notebook."""
    if asyncio._get_running_loop() is None:
        return asyncio.run(coroutine)
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)
    ended = threading.Event()

    def drive() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(asyncio.wait([task]))
        finally:
            ended.set()

    threading.Thread(target=drive, name="blackboard-loop", daemon=True).start()
    try:
        ended.wait()
    except KeyboardInterrupt:
        loop.call_soon_threadsafe(task.cancel)
        ended.wait()
        raise
    return task.result()


class RoleThreads:
    """Runs `def` roles. Unlike a `ThreadPoolExecutor`'s, a thread here is left behind at a timeout
    or at Ctrl-C, and holds up neither another job nor the exit.
    """

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    async def call(self, function: Callable[[], T]) -> T:
        future: Future[T] = Future()
        context = contextvars.copy_context()

        def call() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(context.run(function))
                except StopIteration as error:  # an asyncio future cannot carry it
                    future.set_exception(RuntimeError(repr(error)))
                except BaseException as error:
                    future.set_exception(error)

        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="blackboard-role", daemon=True).start()
        self._calls.put(call)
        return await asyncio.wrap_future(future)

    def _serve(self) -> None:
        while True:
            with suppress(queue.Empty):
                self._calls.get(timeout=_IDLE_SECONDS)()
                self._idle.release()
                continue
            if self._idle.acquire(blocking=False):
                return

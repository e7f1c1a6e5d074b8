"""Fits shared between this process and workers. No fit waits for a worker to start, so a short job loses nothing."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

from surrofem.campaign.parallel.workers import cores, process_pool
from surrofem.core.errors import InputError, SurrofemError
from surrofem.core.protocols import Advance
from surrofem.surrogate.registry import make_learner

Result = TypeVar("Result")

DELAY = 0.1  # seconds of work before any worker is started


class Fitters:
    """`count` processes, of which this is one. Leaving the `with` block ends the others."""

    def __init__(self, count: int | None) -> None:
        if count is not None and count < 1:
            raise InputError(f"workers must be at least 1, not {count}.")
        self._count, self._tasks = count or cores(), SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]()
        self._threads: list[threading.Thread] = []  # each feeds one worker
        self._workers: list[Any] = []
        self._closed, self._starting = threading.Event(), threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._starting:
            self._closed.set()
        for worker in self._workers:
            worker.shutdown(kill_workers=True)
        for _thread in self._threads:
            self._tasks.put(None)

    def map(
        self, function: Callable[[Any], Result], items: Iterable[Any], advance: Advance = lambda count: None
    ) -> list[Result]:
        """The results in order. Of several errors, it raises that of the first item."""
        futures: list[Future[Result]] = []
        for item in items:
            futures.append(future := Future[Result]())
            future.add_done_callback(lambda _: advance(1))
            self._tasks.put((future, partial(function, item)))
        while len(self._threads) < min(self._count, len(futures)) - 1:
            self._threads.append(threading.Thread(target=self._feed, daemon=True))
            self._threads[-1].start()
        with suppress(Empty):
            while not any(one.done() and one.exception() for one in futures) and (task := self._tasks.get_nowait()):
                _settle(*task)
        try:
            return [future.result() for future in futures]
        except BrokenExecutor:
            raise SurrofemError("a worker died while fitting, perhaps for lack of memory; try --workers 1.") from None

    def _feed(self) -> None:
        self._closed.wait(DELAY)
        with self._starting:
            if self._closed.is_set():
                return
            worker = process_pool(1)
            self._workers.append(worker)
            ready = worker.submit(_load)
        if ready.exception() is None:
            while task := self._tasks.get():
                _settle(task[0], lambda: worker.submit(task[1]).result())


def _load() -> None:
    """The libraries that every fit needs come with the default model."""
    make_learner("auto")


def _settle(future: Future[Result], work: Callable[[], Result]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)

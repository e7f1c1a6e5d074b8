"""Keeping the workers busy with chunks sized to the cost of a run."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable
from concurrent import futures

import pandas as pd

from surrofem.campaign.folders import BATCH_SECONDS
from surrofem.campaign.parallel.workers import Solved, Workers
from surrofem.campaign.results import FIELD_BYTES
from surrofem.core.errors import SurrofemError
from surrofem.core.protocols import Outcome

_GROWTH = 16
_FIRST_WITH_FIELDS = 8  # runs, until we know how large their fields are

Receive = Callable[[pd.DataFrame, Solved], None]


class Dispatch:
    """Solves `total` rows that come in blocks, and hands each chunk to `receive` as soon as it ends, in any order."""

    def __init__(self, workers: Workers, blocks: Iterable[pd.DataFrame], total: int, fields: bool) -> None:
        self._workers, self._blocks, self._unsent, self._fields = workers, iter(blocks), total, fields
        self._waiting: deque[pd.DataFrame] = deque()
        self._suspects: deque[pd.DataFrame] = deque()  # were in flight when a worker died; each goes alone
        self._flying: dict[futures.Future[Solved], pd.DataFrame] = {}
        self._alone: futures.Future[Solved] | None = None
        self._least = self._size = 1

    def run(self, receive: Receive) -> None:
        try:
            self._least = self._size = self._workers.prepare(self._unsent)
            if self._least > 1 and self._unsent < 2 * self._least * (capacity := max(self._workers.capacity(), 1)):
                self._size = max(self._least, -(-self._unsent // capacity))  # one even round
            if self._fields:
                self._size = min(self._size, _FIRST_WITH_FIELDS)
            while self._send() or self._flying:
                # With a time-out, because Windows does not interrupt an endless wait.
                for future in futures.wait(self._flying, 0.5, futures.FIRST_COMPLETED).done:
                    self._collect(future, receive)
        except BaseException:
            finished = [future for future in self._flying if _succeeded(future)]  # stopping makes the others fail
            self._workers.stop(list(self._flying))
            for future in finished:
                with contextlib.suppress(SurrofemError):  # the first error is the one to tell
                    self._collect(future, receive)
            raise
        finally:
            self._workers.rest()

    def _send(self) -> bool:
        """Fill the free workers. False if there was nothing to send."""
        if self._suspects or self._alone in self._flying:
            if not self._flying:
                self._alone = self._submit(self._suspects.popleft())
            return True
        sent, capacity = False, self._workers.capacity()
        while len(self._flying) < capacity:
            if not self._waiting:
                if (block := next(self._blocks, None)) is None:
                    break
                self._waiting.append(block)
            block = self._waiting.popleft()
            size = min(self._size, max(self._least, -(-self._unsent // capacity)))
            if len(block) > size:
                self._waiting.appendleft(block.iloc[size:])
                block = block.iloc[:size]
            if len(block):
                self._unsent -= len(block)
                sent = True
                if self._submit(block).done():
                    break
        return sent

    def _submit(self, chunk: pd.DataFrame) -> futures.Future[Solved]:
        future = self._workers.submit(chunk, self._fields)
        self._flying[future] = chunk
        return future

    def _collect(self, future: futures.Future[Solved], receive: Receive) -> None:
        chunk = self._flying[future]
        try:
            solved = self._workers.result(future)
        except self._workers.lost:
            if future is self._alone and len(chunk) == 1:
                table = pd.DataFrame(
                    {"status": ["failed"], "reason": ["its worker was killed, maybe for lack of memory"]}
                )
                receive(chunk, Solved(Outcome(table), 0))
            else:
                halves = (chunk.iloc[: len(chunk) // 2], chunk.iloc[len(chunk) // 2 :])
                self._suspects.extend(half for half in halves if len(half))
        else:
            count = len(solved.outcome.table)
            receive(chunk.iloc[:count], solved)
            if count < len(chunk):
                self._waiting.appendleft(chunk.iloc[count:])
                self._unsent += len(chunk) - count
            self._resize(solved, count)
        del self._flying[future]

    def _resize(self, solved: Solved, count: int) -> None:
        in_time = count * BATCH_SECONDS / max(solved.seconds, 1e-6)
        in_memory = count * FIELD_BYTES / (1 + sum(array.nbytes for array in solved.outcome.fields.values()))
        self._size = max(1, int(min(max(self._least, min(in_time, _GROWTH * self._size)), in_memory)))


def _succeeded(future: futures.Future[Solved]) -> bool:
    return future.done() and not future.cancelled() and future.exception() is None

"""Where chunks of runs are solved: in this process or in loky's worker processes."""

import contextlib
import functools
import os
import signal
import threading
import time
from concurrent import futures
from typing import Any, NamedTuple

import pandas as pd

from surrofem.campaign.external.hosts import THREAD_VARIABLES
from surrofem.campaign.folders import FolderSimulator
from surrofem.core.protocols import Outcome, Simulator

_RESIDENT: dict[str, Simulator] = {}  # in a worker process: the campaign's simulator, with all that it has cached


class Solved(NamedTuple):
    outcome: Outcome  # of the chunk's first rows, maybe not all
    seconds: float
    files: bytes = b""  # the runs' folders, from a worker that shares no disk with us


@functools.cache
def cores() -> int:
    from loky import cpu_count

    return cpu_count()


@functools.cache
def thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def solve(simulator: Simulator, points: pd.DataFrame, fields: bool, **options: Any) -> Solved:
    start = time.perf_counter()
    outcome = simulator.simulate(points, fields, **options)
    return Solved(outcome, time.perf_counter() - start)


class Workers:
    """Threads of this process. They share the simulator's tables, or each watch one solver process."""

    lost: tuple[type[BaseException], ...] = ()  # what a future raises when its worker was killed

    def __init__(self, simulator: Simulator, count: int) -> None:
        self.simulator, self.count = simulator, count
        self._pool: Any = None
        self._limits: Any = None
        self._inline = False
        if isinstance(simulator, FolderSimulator):
            simulator.external.threads = max(1, cores() // count)

    def prepare(self, runs: int) -> int:
        """Get ready for `runs` runs. Returns the least number of runs worth sending as one chunk."""
        if isinstance(self.simulator, FolderSimulator):
            self.simulator.stopping.clear()
            return 1
        self._limits = self._limits or thread_pools().limit(limits=1)
        least = self.simulator.prepare(runs, self.count)
        self._inline = self.count == 1 or runs <= least
        return least

    def capacity(self) -> int:
        """How many chunks should be in flight now."""
        return self.count

    def result(self, future: futures.Future[Solved]) -> Solved:
        return future.result()

    def submit(self, points: pd.DataFrame, fields: bool) -> futures.Future[Solved]:
        if self._inline:
            return self._solve_here(points, fields)
        self._pool = self._pool or futures.ThreadPoolExecutor(self.count)
        return self._pool.submit(solve, self.simulator, points, fields)

    def _solve_here(self, points: pd.DataFrame, fields: bool) -> futures.Future[Solved]:
        future: futures.Future[Solved] = futures.Future()
        future.set_result(solve(self.simulator, points, fields))
        return future

    def rest(self) -> None:
        """Give the numerical libraries their threads back, between batches."""
        if self._limits is not None:
            self._limits.restore_original_limits()
            self._limits = None

    def stop(self, flying: list[futures.Future[Solved]]) -> None:
        """Abandon the chunks in flight, and leave no process running."""
        if isinstance(self.simulator, FolderSimulator):
            self.simulator.stopping.set()
            self.simulator.close()
            while futures.wait(flying, timeout=0.05).not_done:  # a thread may have been about to start a run
                self.simulator.close()
        if self._pool is not None:
            self._pool.shutdown(wait=False, cancel_futures=True)
            self._pool = None


class Processes(Workers):
    """loky's worker processes, for a simulator that holds the interpreter lock. Each keeps its own copy."""

    lost = (futures.BrokenExecutor,)

    def prepare(self, runs: int) -> int:
        self._begun = time.monotonic()
        return super().prepare(runs)

    def submit(self, points: pd.DataFrame, fields: bool) -> futures.Future[Solved]:
        if self._inline or (self._pool is None and time.monotonic() < self._begun + 1):
            return self._solve_here(points, fields)  # a short job ends before processes could start
        if self._pool is not None:
            try:
                return self._pool.submit(_solve_resident, self.simulator, points, fields)
            except futures.BrokenExecutor:
                self.stop([])
        self._pool = process_pool(self.count)
        return self._pool.submit(_solve_resident, self.simulator, points, fields)

    def stop(self, flying: list[futures.Future[Solved]]) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


def process_pool(count: int) -> Any:
    """loky's executor, with workers that use one thread each and end with this process."""
    from loky import ProcessPoolExecutor

    one_thread = dict.fromkeys(THREAD_VARIABLES, "1")
    return ProcessPoolExecutor(count, initializer=_follow, initargs=(os.getpid(),), env=one_thread)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and end when it does, even if it is killed."""
    import psutil

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _solve_resident(simulator: Simulator, points: pd.DataFrame, fields: bool) -> Solved:
    return solve(_RESIDENT.setdefault(simulator.fingerprint, simulator), points, fields)

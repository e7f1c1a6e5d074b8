"""Workers on a Dask cluster. They need surrofem and the solver installed, but no disk in common with us."""

import contextlib
import logging
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent import futures
from pathlib import Path
from typing import Any

import pandas as pd

from surrofem.campaign.external.hosts import STOPPED, THREAD_VARIABLES
from surrofem.campaign.folders import FolderSimulator, pack
from surrofem.campaign.parallel.workers import Solved, Workers, cores, solve, thread_pools
from surrofem.core.errors import InputError, SurrofemError, require
from surrofem.core.protocols import Simulator

CONNECT_SECONDS = 5
_SAME_RELEASE = "the Dask scheduler and workers need the same release of surrofem as this machine"

log = logging.getLogger("surrofem")
_dask_log = logging.getLogger("distributed.client")


class Cluster(Workers):
    """Each of the cluster's threads takes one chunk at a time."""

    def __init__(self, simulator: Simulator, address: str) -> None:
        distributed = require("distributed", "dask", "a cluster")
        super().__init__(simulator, 1)
        self.lost = (distributed.KilledWorker,)
        self._address, self._counted, self._threads, self._runs = address, -1e9, -1, 0
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(f"no Dask scheduler answers at {address}; start one with 'dask scheduler'.") from None
        _dask_log.addFilter(_not_a_lost_connection)
        self._pool = self._client.get_executor(pure=False)
        # As a task's result, the simulator goes once to each worker, and the scheduler can replace it if lost.
        self._resident = self._client.submit(_unchanged, _Sealed(simulator), pure=False)

    def prepare(self, runs: int) -> int:
        self._runs = runs
        return 1

    def capacity(self) -> int:
        if time.monotonic() > self._counted + 1:  # workers come and go
            with self._explained():
                threads = sum(self._client.nthreads().values())
            if self._threads and not threads:
                log.warning("The scheduler at %s has no workers; waiting for one.", self._address)
            self._threads, self._counted = threads, time.monotonic()
        return 1 + self._threads

    def submit(self, points: pd.DataFrame, fields: bool) -> futures.Future[Solved]:
        share = self._runs // max(self._threads, 1)
        with self._explained():
            return self._pool.submit(
                _solve_remotely, self._resident, self.simulator.fingerprint, _Sealed(points), fields, share
            )

    def result(self, future: futures.Future[Solved]) -> Solved:
        with self._explained():
            return future.result()

    def stop(self, flying: list[futures.Future[Solved]]) -> None:
        """The scheduler cancels the tasks of a client that leaves, and they end their solvers."""
        with contextlib.suppress(OSError):
            self._client.close(timeout=2)
        _dask_log.removeFilter(_not_a_lost_connection)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            if self._client.status != "running":
                raise ConnectionError
            yield
        except ImportError as error:
            raise SurrofemError(f"{_SAME_RELEASE}: {error}.") from None
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError | futures.CancelledError):
                raise
            raise SurrofemError(
                f"the connection to the scheduler at {self._address} was lost. "
                "Runs that were stored will not be solved again."
            ) from None


def _not_a_lost_connection(record: logging.LogRecord) -> bool:
    """Dask logs a traceback for what we say in a sentence."""
    import asyncio

    return not (record.exc_info and isinstance(record.exc_info[1], OSError | asyncio.CancelledError))


class _Sealed:
    """A value that Dask passes on without looking inside."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unchanged(sealed: _Sealed) -> _Sealed:
    return sealed


def _solve_remotely(sent: _Sealed, fingerprint: str, points: _Sealed, fields: bool, share: int) -> Solved:
    """`share` is about how many runs this worker will get in all."""
    from distributed import Reschedule

    simulator = sent.value
    if simulator.fingerprint != fingerprint:
        raise SurrofemError(f"{_SAME_RELEASE}: a worker's solver differs.")
    if not isinstance(simulator, FolderSimulator):
        thread_pools().limit(limits=1)
        simulator.prepare(share, 1)
        return solve(simulator, points.value, fields)
    simulator.external.threads = _solver_threads()
    try:
        scratch = tempfile.TemporaryDirectory(prefix="surrofem-", ignore_cleanup_errors=True)
        with scratch as root, _ended_if_cancelled(simulator):
            solved = solve(simulator, points.value, fields, root=Path(root))
            if solved.outcome.table["reason"].str.startswith(STOPPED).any():
                raise Reschedule  # a run that we ended has not failed
            return solved._replace(files=pack(Path(root)))
    except OSError as error:
        raise SurrofemError(f"a Dask worker cannot use its temporary folder: {error}.") from None


def _solver_threads() -> int:
    """What the worker's user asked for, or else this thread's share of the machine's cores."""
    import psutil
    from distributed import get_client, get_worker
    from distributed.comm import get_address_host

    worker = get_worker()
    if worker.nanny:  # it sets to 1 each variable that it was not itself started with
        with contextlib.suppress(psutil.Error):
            for name in set(THREAD_VARIABLES) - psutil.Process(os.getppid()).environ().keys():
                if os.environ.get(name) == "1":
                    os.environ.pop(name, None)
    if asked := [int(value) for name in THREAD_VARIABLES if (value := os.environ.get(name, "")).isdecimal()]:
        return min(asked)
    here = get_address_host(worker.address)
    threads = sum(count for address, count in get_client().nthreads().items() if get_address_host(address) == here)
    return max(1, cores() // max(threads, worker.state.nthreads))


@contextlib.contextmanager
def _ended_if_cancelled(simulator: FolderSimulator) -> Iterator[None]:
    """Dask lets a cancelled task run on, so watch for that, and for the worker's closing, and end the solvers."""
    from distributed import get_worker

    worker, over = get_worker(), threading.Event()
    task = worker.state.tasks[worker.get_current_task()]

    def watch() -> None:
        while not over.wait(0.2):
            if task.state == "cancelled" or worker.status.name in ("closing", "closed"):
                simulator.close()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()

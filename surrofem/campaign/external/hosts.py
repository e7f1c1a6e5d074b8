"""Host processes, seen from our side: borrowed for a run, timed, and ended with all that they started."""

import contextlib
import math
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from surrofem.campaign.external.host import Reply, describe_exit
from surrofem.campaign.external.warden import end_marked

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
STOPPED = "the run was stopped"


def _launch(script: str, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """Start one of our scripts out of the reach of the terminal's Ctrl-C."""
    return subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name(script)), *arguments],
        stdin=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **options,
    )


class Host:
    """One process, with a `scratch` folder of its own. It serves one thread at a time."""

    def __init__(self, mark: str, scratch: Path, threads: int, timeout: float | None) -> None:
        self.scratch = Path(tempfile.mkdtemp(dir=scratch))
        self.loaded, self.threads = False, threads
        self.ended = threading.Event()
        self._mark = f"{mark}_{uuid.uuid4().hex[:8].upper()}"
        self._verdict: Reply = {}
        self._deadline = math.inf
        self._timeout = timeout or math.inf
        self._lock = threading.Lock()
        asked = [int(value) for name in THREAD_VARIABLES if (value := os.environ.get(name, "")).isdecimal()]
        limits = dict.fromkeys(THREAD_VARIABLES, str(max(1, min([threads, *asked]))))
        self._process = _launch("host.py", stdout=subprocess.PIPE, env=os.environ | limits | {self._mark: "1"})
        if timeout:
            threading.Thread(target=self._keep_time, daemon=True).start()

    def ask(self, method: str, *arguments: Any, grace: float = 0) -> Reply:
        """Call a method of `host.Server`. If the host ends first, the reply has `error`, and maybe `timeout`."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None and replies is not None
        self._deadline = time.monotonic() + self._timeout + grace
        try:
            pickle.dump((method, arguments), requests)
            requests.flush()
            return pickle.load(replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)  # Python closes its pipes just before it exits
            self.end()
            return {"touched": True} | (
                self._verdict or {"error": f"the run's process {describe_exit(self._process.returncode)}"}
            )
        finally:
            self._deadline = math.inf

    def end(self, verdict: Reply | None = None) -> None:
        with self._lock:
            if not self.ended.is_set():
                self._verdict = verdict or {}
                self.ended.set()
                end_marked(self._mark, self._process.pid)
                self._process.kill()
                self._process.wait()

    def usable(self) -> bool:
        return not self.ended.is_set() and self._process.poll() is None

    def discard(self) -> None:
        """End it and free what it holds. Only for the thread that has it."""
        self.end()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with contextlib.suppress(OSError):
                pipe.close()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _keep_time(self) -> None:
        # A new deadline is never nearer than one time-out, so nobody needs to wake this thread.
        while not self.ended.wait(min(self._deadline - time.monotonic(), self._timeout, threading.TIMEOUT_MAX)):
            if time.monotonic() >= self._deadline:
                self.end({"error": f"no result after the time-out of {self._timeout:g} s", "timeout": True})


class Hosts:
    """As many hosts as there are calling threads, and a warden process that ends them if we are killed."""

    def __init__(self, timeout: float | None) -> None:
        self.closed = False
        self._timeout = timeout
        self._mark = f"SURROFEM_HOST_{uuid.uuid4().hex[:12].upper()}"
        self._scratch = Path(tempfile.mkdtemp(prefix="surrofem-"))
        self._warden = _launch("warden.py", self._mark, str(self._scratch), stdout=subprocess.DEVNULL)
        self._idle: list[Host] = []
        self._busy: set[Host] = set()
        self._lock = threading.Lock()
        self._owner = os.getpid()

    @contextlib.contextmanager
    def borrow(self, threads: int) -> Iterator[Host]:
        """A live host. Raises InterruptedError once closed."""
        with self._lock:
            if self.closed:
                raise InterruptedError(STOPPED)
            while self._idle and not (self._idle[-1].usable() and self._idle[-1].threads == threads):
                self._idle.pop().discard()
            host = self._idle.pop() if self._idle else Host(self._mark, self._scratch, threads, self._timeout)
            self._busy.add(host)
        try:
            yield host
        except BaseException:
            host.end()
            raise
        finally:
            with self._lock:
                self._busy.remove(host)
                if self.closed or host.ended.is_set():
                    host.discard()
                    self._release()
                else:
                    self._idle.append(host)

    def close(self) -> None:
        if os.getpid() != self._owner:
            return
        with self._lock:
            self.closed = True
            for host in self._busy:
                host.end({"error": STOPPED})
            while self._idle:
                self._idle.pop().discard()
            self._release()

    def _release(self) -> None:
        if self.closed and not self._busy and self._warden.returncode is None:
            shutil.rmtree(self._scratch, ignore_errors=True)
            self._warden.kill()
            self._warden.communicate()

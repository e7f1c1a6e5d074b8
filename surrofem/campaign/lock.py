"""One command at a time in a folder, on one machine or on a cluster's shared disk."""

import contextlib
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from surrofem.core.errors import SurrofemError

BEAT_SECONDS = 10
SILENT_SECONDS = 300  # after which a holder on another machine is taken for dead


class Lock:
    """The system frees the lock when its process dies, but a shared disk may keep it when a whole node dies.

    So the holder also names itself in a file, and touches that file while it lives.
    """

    def __init__(self, root: Path) -> None:
        self._root, self._path, self._holder = root, root / "lock", root / "holder"
        self._lock = FileLock(self._path, thread_local=False)
        self._name = f"{socket.gethostname()} {os.getpid()} {uuid.uuid4().hex}".encode()

    @property
    def held(self) -> bool:
        return self._lock.is_locked

    @property
    def busy(self) -> bool:
        try:
            with self._lock.acquire(timeout=0):
                return False
        except Timeout:
            return not self._abandoned()
        except OSError:  # a folder that we may only read
            return False

    @contextlib.contextmanager
    def holding(self) -> Iterator[None]:
        done = threading.Event()
        with contextlib.ExitStack() as exits:
            try:
                self._root.mkdir(parents=True, exist_ok=True)
                if self._abandoned():
                    self._holder.unlink(missing_ok=True)
                    self._path.unlink(missing_ok=True)
                exits.enter_context(self._lock.acquire(timeout=0.5))
                self._holder.unlink(missing_ok=True)  # it may be another user's
                self._holder.write_bytes(self._name)
            except Timeout:
                raise SurrofemError(
                    f"{self._root.parent} is in use by another command; wait, or choose another folder. "
                    f"If that command's machine has died, the folder is free after {SILENT_SECONDS // 60} minutes."
                ) from None
            except OSError as error:
                raise SurrofemError(f"{self._root.parent}: cannot write there: {error.strerror}.") from None
            threading.Thread(target=self._beat, args=(done,), daemon=True).start()
            try:
                yield
            finally:
                done.set()
                with contextlib.suppress(OSError):
                    if self._holder.read_bytes() == self._name:
                        self._holder.unlink()

    def confirm(self) -> None:
        """Refuse to go on if another command took the folder while this one was suspended."""
        with contextlib.suppress(OSError):
            if self._holder.exists() and self._holder.read_bytes() == self._name:
                return
            raise SurrofemError(f"{self._root.parent} was taken over by another command; give this one again.")

    def _beat(self, done: threading.Event) -> None:
        while not done.wait(BEAT_SECONDS):
            with contextlib.suppress(OSError):
                os.utime(self._holder)

    def _abandoned(self) -> bool:
        try:
            if not self._holder.exists():  # on a disk without locks, the lock file itself names its holder
                marker = self._path.stat()
                return marker.st_size > 0 and time.time() - marker.st_mtime > SILENT_SECONDS
            beat = self._holder.stat().st_mtime
            if time.time() - beat <= SILENT_SECONDS:
                return False
            host, process, _ = self._holder.read_bytes().split()
            # A process of this machine that is older than the last beat is the holder itself, suspended.
            return host != self._name.split()[0] or psutil.Process(int(process)).create_time() > beat
        except (ValueError, psutil.NoSuchProcess):
            return True
        except (OSError, psutil.Error):
            return False

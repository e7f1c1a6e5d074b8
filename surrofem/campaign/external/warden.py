"""Ending process trees. As a script, it waits for its parent to go, however that happens, and clears up after it."""

import contextlib
import os
import shutil
import sys


def end_marked(mark: str, leader: int | None = None) -> None:
    """Kill the processes with an environment variable whose name starts with `mark`, and all that they started.

    The variable finds those that detached themselves; descent and sessions find those that dropped the variable.
    Each is stopped before any is killed, so that none can start another or lose its parent on the way.
    """
    import psutil

    caught: dict[int, psutil.Process] = {}
    count = -1
    while count < len(caught):
        count = len(caught)
        for pid in set(psutil.pids()) - caught.keys():
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                above = process.ppid()
                # Windows reuses ids, and leaves a dead parent's on its orphans: those are older than the new owner.
                related = above in caught and caught[above].create_time() <= process.create_time()
                if pid == leader:
                    related = above == os.getpid()
                elif not related and sys.platform != "win32":
                    related = (session := os.getsid(pid)) == leader or session in caught
                if related or any(name.startswith(mark) for name in process.environ()):
                    caught[pid] = process
                    process.suspend()
    for process in caught.values():
        with contextlib.suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    sys.stdin.buffer.read()
    end_marked(sys.argv[1])
    shutil.rmtree(sys.argv[2], ignore_errors=True)

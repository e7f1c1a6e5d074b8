"""Ending cleanly on Ctrl-C, and on a batch system's SIGTERM."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

INTERRUPTED = 130
_AGAIN_S = 0.01


@contextmanager
def stoppable() -> Iterator[None]:
    """After a signal, any failure of the block is that stop, and exits with `INTERRUPTED`.

    The `KeyboardInterrupt` may arise in a finalizer, or in a callback from C such as those of numba's compiler. Python
    then drops it, so it is raised again, and the library that lost its callback may fail in its own words.
    """
    stopped, report = False, sys.unraisablehook
    again: threading.Timer | None = None

    def stop(*_: object) -> None:
        nonlocal stopped
        stopped = True
        raise KeyboardInterrupt

    def dropped(error: Any) -> None:
        nonlocal again
        if not stopped:
            report(error)
        elif error.exc_type is KeyboardInterrupt:
            again = threading.Timer(_AGAIN_S, _thread.interrupt_main, [signal.SIGTERM])
            again.start()

    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as a shell leaves it for a background job
        signal.signal(signal.SIGINT, stop)
    sys.unraisablehook = dropped
    try:
        yield
    except (Exception, KeyboardInterrupt):
        if not stopped:
            raise
        raise SystemExit(INTERRUPTED) from None
    finally:
        if again is not None:
            again.cancel()
        sys.unraisablehook = report

"""Keeping BLAS to one thread: on small matrices its others only spin, and take the cores from ours."""

import threading
from functools import cached_property
from typing import Any

from threadpoolctl import ThreadpoolController


class _OneThread:
    """The limit is the whole process's, so it lasts until the last thread that asked for it is done."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    @cached_property
    def _pools(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._pools.limit(limits=1)
            self._users += 1

    def __exit__(self, *error: Any) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


one_blas_thread = _OneThread()

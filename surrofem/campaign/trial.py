"""The first runs of an outside solver, which stop the campaign if they all fail."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from surrofem.core.errors import SurrofemError

TRIAL_RUNS = 8


class Trial:
    """The trial runs are the first to start, not the first to end: failures tend to end sooner than good runs."""

    def __init__(self, total: int) -> None:
        self._keys: list[int] = []
        self._left, self._failed, self._proven = total, 0, False

    def first(self, blocks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Begin with rows from all over a block, so that one bad corner of an ordered plan does not stop it."""
        for block in blocks:
            if count := min(len(block), TRIAL_RUNS - len(self._keys)):
                picked = np.zeros(len(block), dtype=bool)
                picked[np.linspace(0, len(block) - 1, count).round().astype(int)] = True
                self._keys += block.index[picked].tolist()
                yield from (block.iloc[[row]] for row in np.flatnonzero(picked))
                block = block[~picked]
            yield block

    def judge(self, keys: pd.Index, table: pd.DataFrame) -> None:
        """Take note of finished runs."""
        self._left -= len(keys)
        self._proven = self._proven or bool((table["status"] == "ok").any())
        if self._keys and not self._proven:
            self._failed += len(set(self._keys).intersection(keys.tolist()))
            if self._failed >= TRIAL_RUNS and self._left:
                raise SurrofemError(
                    f"the first {TRIAL_RUNS} runs all failed, so the campaign stopped; running it again tries others. "
                    f"The last one: {table['reason'].iloc[-1]}"
                )

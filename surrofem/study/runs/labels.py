"""The user's own names for the rows of a table."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from surrofem.core.names import fold
from surrofem.core.tables import read_table

_HEADINGS = ("label", "layout", "name")
_OURS = ("run", "block", "holds", "status", "reason")


def labels_of(table: pd.DataFrame, given: Any, taken: Iterable[str]) -> pd.Series | None:
    """As text, the column headed label, layout or name, or else the first if it is text.

    `given` is what the table was read from. The `taken` columns are factors and responses.
    """
    used = {*map(fold, taken), *_OURS}
    free = [name for name in table if fold(name) not in used]
    named = [name for name in free if fold(name) in _HEADINGS]
    named += [name for name in free if name == table.columns[0] and pd.api.types.is_string_dtype(table[name].dropna())]
    if not named:
        return None
    column = table[named[0]]
    if isinstance(given, str | Path) and not pd.api.types.is_string_dtype(column.dropna()):
        column = read_table(given, text=named[:1])[named[0]]  # 01 and 1.10 are not 1 and 1.1
    return column.astype("string").fillna("").astype(str).reset_index(drop=True)


def labelled(blocks: Iterable[pd.DataFrame], labels: pd.Series | None) -> Iterator[pd.DataFrame]:
    """The blocks of a table, with its labels as their first column."""
    start = 0
    for block in blocks:
        if labels is not None:
            block = block.copy(deep=False)
            block.insert(0, labels.name, labels.array[start : (start := start + len(block))])
        yield block

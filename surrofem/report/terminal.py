"""Lists and tables for the terminal."""

import textwrap
from collections.abc import Mapping
from typing import Any


def listing(values: Mapping[str, Any]) -> str:
    """Names and values in two indented columns."""
    width = max(map(len, values), default=0)
    cells = {name: f"{value:.6g}" if isinstance(value, float) else value for name, value in values.items()}
    return "\n".join(f"  {name:<{width}}  {cell}" for name, cell in cells.items())


def indented(table: Any, digits: int = 5, index: bool = True) -> str:
    """A data frame in aligned columns, with a dash for a missing value."""
    bare = table.rename_axis(index=None, columns=None)
    return textwrap.indent(bare.to_string(index=index, float_format=f"{{:.{digits}g}}".format, na_rep="-"), "  ")

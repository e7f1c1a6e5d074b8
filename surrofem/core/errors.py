"""The errors that users see: one sentence, no traceback."""

import difflib
import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class SurrofemError(Exception):
    """The work failed. The command line prints the message and exits with `exit_code`."""

    exit_code = 1


class InputError(SurrofemError, ValueError):
    """The input is wrong. The message names the file, the place and the cause."""

    exit_code = 2


class MissingExtraError(InputError):
    """A library that comes with an extra of the package is not installed."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else all of them."""
    by_folded = {option.casefold(): option for option in valid}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    if nearest:
        return f"did you mean '{by_folded[nearest[0]]}'?"
    return f"choose from {', '.join(by_folded.values())}." if by_folded else "none is defined."


@contextmanager
def blame(source: object) -> Iterator[None]:
    """Put a file's name in front of the input errors raised in the block, unless it is there already."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {str(error).removeprefix(f'{source}: ')}") from None


def require(module: str, extra: str, purpose: str) -> Any:
    """The imported module, or else an error that says how to install the `extra` that `purpose` needs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{purpose} needs {error.name or module}, which is not installed; run: pip install "surrofem[{extra}]"'
        ) from None

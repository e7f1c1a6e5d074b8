"""Results on the terminal, as text or as JSON."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from surrofem.report.terminal import wrapped


def show(data: Mapping[str, Any], text: str, as_json: bool, reuse: Sequence[str] = (), files: str = "") -> None:
    """`files` is the last line of text. `reuse` differs from one run to the next, so beside JSON it goes to stderr."""
    if not as_json:
        print("\n".join(filter(None, [text, wrapped([*reuse, files])])))
        return
    from surrofem.study.summary import plain

    for note in reuse:
        print(note, file=sys.stderr)
    print(json.dumps(plain(data), indent=2))


def run_counts(counts: Mapping[str, int]) -> str:
    """For example '256 runs: 250 ok, 6 invalid, 81 hold.'"""
    parts = ", ".join(
        f"{count:,} {name}" for name, count in counts.items() if name != "runs" and (count or name == "hold")
    )
    return f"{counts['runs']:,} runs: {parts}."


def factor_advice(notes: Sequence[str]) -> list[str]:
    """What a command that has --factor adds, where the factors were found in the table."""
    guessed = any(note.startswith("Not taken for factors") for note in notes)
    return ["Choose the factors yourself with --factor."] if guessed else []

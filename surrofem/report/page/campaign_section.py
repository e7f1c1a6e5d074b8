"""The section on the campaign: how its runs ended."""

from collections import Counter
from collections.abc import Mapping
from itertools import cycle

import pandas as pd

from surrofem.report.blocks import Content
from surrofem.report.findings import Findings

_MOST_REASONS = 8
_OUTCOMES = {"invalid": "Invalid", "failed": "Failed", "timeout": "Timed out"}


def campaign(findings: Findings) -> Content:
    if (table := findings.results) is None or table.empty:
        return None
    statuses = table["status"].value_counts(dropna=False).to_dict() if "status" in table else {"ok": len(table)}
    ok = statuses.pop("ok", 0)
    shares = [("good", "Solved", ok)]
    holding = int(table["holds"].eq(True).sum()) if "holds" in table else None
    if holding is not None:
        shares = [("good", "Hold", holding), *_failures(table, findings.margins, ok - holding)]
    if holding is not None or statuses:
        statuses = {"invalid": 0} | statuses
    shares += [("void" if name == "invalid" else "bad", _OUTCOMES.get(name, name), n) for name, n in statuses.items()]
    reasons = table["reason"].value_counts().drop("", errors="ignore").to_dict() if "reason" in table else {}
    return {
        "heading": "The campaign",
        "runs": len(table),
        "solved": ok,
        "holding": holding,
        "shares": shares,
        "reasons": list(reasons.items())[:_MOST_REASONS],
        "other_reasons": sum(list(reasons.values())[_MOST_REASONS:]),
    }


def _failures(table: pd.DataFrame, margins: Mapping[str, str], failing: int) -> list[tuple[str, str, int]]:
    """The solved runs that do not hold, each counted under the first kind of failure that it shows."""
    runs, uncounted = Counter[str](), table["holds"].eq(False)
    for failure in dict.fromkeys(margins.values()):
        failed = uncounted & (table.filter([name for name in margins if margins[name] == failure]) < 0).any(axis=1)
        runs[failure] = int(failed.sum())
        uncounted &= ~failed
    if rest := failing - runs.total():
        runs["Do not hold"] = rest
    return [(tone, *share) for tone, share in zip(cycle(["warning", "other"]), runs.items())]

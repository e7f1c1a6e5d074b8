"""What was found, as plain data for `summary.json` and `--json`."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from surrofem.report.findings import Findings, Searched, Trial


def plain(value: Any) -> Any:
    """Nested values as strict JSON has them: no NumPy types, and null for what is not a finite number."""
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("index"))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def count_runs(results: pd.DataFrame) -> dict[str, int]:
    """How many runs there are, how many of each status, and how many hold."""
    counts = {"runs": len(results)} | results["status"].value_counts().to_dict()
    return plain(counts | ({"hold": results["holds"].sum()} if "holds" in results else {}))


def summarize(findings: "Findings") -> dict[str, Any]:
    summary: dict[str, Any] = {"title": findings.title, "solver_runs": 0}
    if findings.results is not None:
        summary["campaign"] = count_runs(findings.results)
        summary["solver_runs"] += len(findings.results)
    if findings.trained is not None:
        summary["surrogate"] = findings.trained.summary()
    if findings.validation is not None:
        summary["validation"] = findings.validation.scores
        summary["lifting"] = findings.validation.lifting
        summary["fields"] = findings.validation.summary()["fields"]
        summary["solver_runs"] += len(findings.validation.points)
    if (optimum := findings.optimum) is not None:
        summary["feasible"] = optimum.feasible
        summary["best"] = optimum.best if optimum.feasible else None
        summary["nearest_miss"] = None if optimum.feasible else optimum.best
        summary["predicted"] = findings.predicted
        summary["solver_runs"] += findings.search_runs
        summary |= _search(findings)
    summary["solver_runs"] += (findings.plan or {}).get("narrowing_runs", 0)
    summary["solver_runs"] += sum(one.solved is not None for one in findings.searches)
    return plain(summary | {key: value for key, value in _further(findings).items() if value})


def _further(findings: "Findings") -> dict[str, Any]:
    """What only some studies have."""
    paper, confirmations = findings.paper, {"ours": findings.confirmation, "published": findings.published_confirmation}
    return {
        "assessment": findings.assessment and findings.assessment.summary(),
        "synthetic": findings.synthetic,
        "plan": findings.plan,
        "analysis": {one.response: one.summary() for one in findings.analyses},
        "trials": {one.name: _trial(one) for one in findings.trials},
        "best_trial": findings.best_trial,
        "searches": {one.name: _searched(one) for one in findings.searches},
        "importance": {name: one.importance.to_dict("records") for name, one in findings.explanations.items()},
        "equations": findings.equations,
        "confirmation": {name: one.scores for name, one in confirmations.items() if one is not None},
        "paper": paper and vars(paper) | {"figures": paper.figures.to_dict("records")},
        "notes": findings.notes,
    }


def _trial(trial: "Trial") -> dict[str, Any]:
    if trial.trained is None:
        return {"skipped": trial.skipped}
    found = trial.trained.summary() | {"tuner": trial.tuner or None}
    return found | ({} if trial.validation is None else {"validation": trial.validation.scores})


def _searched(found: "Searched") -> dict[str, Any]:
    if found.optimum is None:
        return {"skipped": found.skipped}
    kept = {key: value for key, value in vars(found).items() if key not in ("name", "optimum", "skipped")}
    return kept | {"predicted": found.optimum.best, "evaluations": found.optimum.evaluations}


def _search(findings: "Findings") -> dict[str, Any]:
    from surrofem.report.text.search import failures

    goal, optimum, baseline = findings.goal, findings.optimum, findings.baseline
    assert goal is not None and optimum is not None
    found: dict[str, Any] = {"confirmed": findings.confirmed and optimum.feasible, "route": findings.route}
    found["search_runs"] = findings.search_runs
    found["outliers"] = findings.outliers
    if (runs := findings.search_table) is not None:
        found["search"] = count_runs(runs) | {"reasons": dict(failures(runs).head(5))}
    if findings.front is not None:
        found["front_points"] = len(findings.front)
    else:
        value = float(goal.objective(optimum.best))
        found |= {"method": goal.method, "objective": {"name": goal.objective.text, "value": value}}
    if findings.alternatives is not None:
        found["alternatives"] = findings.alternatives.to_dict("records")
    if baseline is not None:
        found["baseline"] = vars(baseline) | {"relative_gain": baseline.relative_gain}
    if not findings.confirmed:
        found |= {"interval": findings.interval, "extrapolated": findings.extrapolated}
        found["confirmation_run"] = {name: optimum.best[name] for name in findings.space} if optimum.feasible else None
    if findings.comparison is not None:
        found["comparison"] = {"on": findings.compared_on, "methods": findings.comparison.summary.set_index("method")}
    return found

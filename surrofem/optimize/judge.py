"""The one place where objectives and constraints are weighed."""

import numpy as np
import pandas as pd

from surrofem.core.errors import InputError, suggest
from surrofem.optimize.merit import COST, VIOLATION
from surrofem.optimize.spec import OptimizeSpec


class Judge:
    """Turns evaluated tables into merits.

    Constraints have unlike units, so each shortfall is divided by that constraint's typical margin in the first
    batch that gives it one. Not holding counts as one typical margin.
    """

    def __init__(self, spec: OptimizeSpec) -> None:
        self._spec = spec
        self._scales: dict[str, float] = {}
        self._columns: list[str] | None = None  # of the last table, whose names are checked already

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        """The merit of each row, shaped (rows, 2)."""
        columns = table.columns.tolist()
        if columns != self._columns:
            self._check_names(table)
            self._columns = columns
        cost = self._spec.sign * self._spec.objective(table)
        violation = np.zeros(len(table))
        if "holds" in columns:
            violation += ~table["holds"].to_numpy(dtype=bool, na_value=False)
        for constraint in self._spec.subject_to:
            margin = constraint.margin(table)
            violation += np.maximum(-margin, 0) / self._scale(constraint.text, np.atleast_1d(margin))
        usable = np.isfinite(cost) & np.isfinite(violation)
        if "status" in columns:
            usable &= (table["status"] == "ok").to_numpy(dtype=bool, na_value=False)
        merit = np.full((len(violation), 2), np.inf)
        np.copyto(merit[:, VIOLATION], violation, where=usable)
        np.copyto(merit[:, COST], cost, where=merit[:, VIOLATION] == 0)
        return merit

    def _scale(self, key: str, margin: np.ndarray) -> float:
        if key not in self._scales and (sizes := np.abs(margin[np.isfinite(margin) & (margin != 0)])).size:
            self._scales[key] = float(np.median(sizes))
        return self._scales.get(key, 1.0)

    def _check_names(self, table: pd.DataFrame) -> None:
        names = self._spec.objective.names.union(*(constraint.names for constraint in self._spec.subject_to))
        if unknown := sorted(names.difference(table.columns)):
            hint = suggest(unknown[0], map(str, table.columns))
            raise InputError(f"optimize: '{unknown[0]}' is neither a factor nor a response; {hint}")

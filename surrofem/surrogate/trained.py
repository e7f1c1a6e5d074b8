"""A surrogate, with the record of how it was chosen and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from surrofem.core.dataset import Dataset
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.scoring.crossvalidation import Predictions


@dataclass(frozen=True)
class Trained:
    """A model with how it was chosen and checked. `protocol` says how `model.scores` came about."""

    model: Surrogate
    name: str
    dataset: Dataset
    protocol: str = ""
    ranking: pd.DataFrame | None = None
    skipped: Mapping[str, str] = field(default_factory=dict)  # why each model is not in the ranking
    paper_protocol: str = ""
    paper_scores: pd.DataFrame | None = None
    predicted: Predictions | None = None  # the held-out rows, where the folds are shared with other models
    as_best: "Trained | None" = None  # the same model, scored as the pick among trials

    @property
    def descriptions(self) -> dict[str, str]:
        """What was fitted to each response."""
        return {name: one.describe() or self.name for names, one in self.model.predictors for name in names}

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {
            "model": self.name,
            "fitted": self.descriptions,
            "rows": len(self.dataset.table),
            "factors": list(self.model.space),
            "fields": self.model.field_shapes,
            "notes": list(self.model.notes),
        }
        if self.model.scores is not None:
            summary["cross_validation"] = {"protocol": self.protocol, "responses": self.model.scores}
        if self.paper_scores is not None:
            summary["paper"] = {"protocol": self.paper_protocol, "responses": self.paper_scores}
        return summary | ({} if self.ranking is None else {"ranking": self.ranking, "skipped": self.skipped})

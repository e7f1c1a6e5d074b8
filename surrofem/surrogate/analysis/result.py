"""One response's analysis, put together."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from surrofem.core.dataset import Dataset
from surrofem.core.factors import Space
from surrofem.core.terms import Term, coded, term_name
from surrofem.surrogate.analysis import follow_up
from surrofem.surrogate.analysis.anova import anova
from surrofem.surrogate.analysis.choice import choose, terms_of, with_interactions
from surrofem.surrogate.analysis.regression import Means, Regression, real_coefficients
from surrofem.surrogate.analysis.runs import runs_with
from surrofem.surrogate.analysis.stationary import stationary_points


class Analysis:
    """Effects, ANOVA and diagnostics of one response.

    `coded` and `real` are the coefficients by name. `rows` has each run's observed and fitted value, residual and
    leverage, by row number. `aliases` maps each term that has no estimate of its own to those that contain it, and
    `next_runs` has the runs, in real units, that would settle the "aliases", the "curvature" or the "noise".
    """

    def __init__(
        self, dataset: Dataset, response: str, model: str | Sequence[str] | None = None, means: Means | None = None
    ) -> None:
        self.response, self.unit, self.means, self.notes = response, dataset.responses[response], means, dataset.notes
        self.runs = runs = runs_with(dataset, response)
        self.missing = dataset.table.index[dataset.table[response].isna()].tolist()
        self.constant = [name for name in dataset.space if name not in runs.space]
        self.chosen = model is None
        self.model, layout = choose(runs, model)
        self.fit = fit = Regression(layout, runs.table[response].to_numpy(dtype=float), means)
        self.coded = fit.estimates(np.eye(len(layout.kept)), [layout.names[at] for at in layout.kept])
        self.coded["vif"] = layout.inflation
        self.real, self.anova, self.scores = real_coefficients(fit), anova(fit), fit.scores()
        self.stationary = stationary_points(fit)
        columns = {"observed": fit.values, "fitted": fit.values - fit.residuals, "residual": fit.residuals}
        columns |= {"studentised": fit.studentised(), "leverage": fit.leverage}
        self.rows = pd.DataFrame(columns, index=runs.table.index)
        self.outliers = self.rows.iloc[fit.outliers()]

        wider = with_interactions(layout)
        estimated = {*self.coded.index[1:]}
        self.aliases = {
            name: others for name, others in wider.aliases().items() if name in layout.names or estimated & {*others}
        }
        self.next_runs: dict[str, pd.DataFrame] = {}
        if self.aliases:
            self.next_runs["aliases"] = follow_up.for_aliases(wider)
        if layout.curvature:
            self.next_runs["curvature"] = follow_up.for_curvature(runs)
        if not fit.error_df:
            self.next_runs["noise"] = follow_up.for_noise(runs)

    @property
    def terms(self) -> list[Term]:
        """The factors' terms that have an estimate, the strongest first."""
        by_name = {term_name(term): term for term in self.fit.layout.polynomial.terms}
        lines = self.anova[self.anova.index.isin(list(by_name))]
        return [by_name[name] for name in lines.sort_values(["p", "mean_square"], ascending=[True, False]).index]

    @property
    def interactions_left_out(self) -> bool:
        return not {*terms_of(self.runs, "interactions")} <= {*self.fit.layout.polynomial.terms}

    def profile(self, values: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The fitted mean and its 95 % margin at equally long arrays of real values for some of the factors.

        Other numeric factors are at their centres, and other categories and the blocks are averaged.
        """
        space, layout = self.runs.space, self.fit.layout
        given = coded(pd.DataFrame(dict(values)), Space({name: space[name] for name in values}))
        points = np.tile(self.runs.middle, (len(given), 1))
        points[:, [list(space).index(name) for name in values]] = given
        matrix = layout.columns(points)[:, layout.kept]
        margin = self.fit.critical * self.fit.sd * np.linalg.norm(matrix @ self.fit.root, axis=1)
        return matrix @ self.fit.coefficients, margin

    def summary(self) -> dict[str, Any]:
        """Everything but the residuals of each row, as nested mappings, lists and tables."""
        factors = {
            name: {"levels": factor.levels}
            if factor.categorical
            else {"minus_one": factor.low, "plus_one": factor.high}
            for name, factor in self.runs.space.items()
        }
        return {
            **{"unit": self.unit, "rows": len(self.rows), "missing_rows": self.missing, "factors": factors},
            **{"block": self.runs.block, "model": self.model, "noise": self.fit.noise, **self.scores},
            **{"coded": self.coded, "real": self.real, "anova": self.anova, "outliers": self.outliers},
            "stationary_points": [asdict(point) for point in self.stationary],
            "aliases": self.aliases,
            "next_runs": {reason: table.to_dict("records") for reason, table in self.next_runs.items()},
        }

"""Everything that a report can tell. A part that is absent leaves its section out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from surrofem.report.words import response_heading, with_unit

if TYPE_CHECKING:
    import pandas as pd

    from surrofem.core.factors import Space
    from surrofem.fem.answers.assessment import Assessment
    from surrofem.fem.solution import Solution
    from surrofem.optimize.compare import Comparison
    from surrofem.optimize.record import Optimum
    from surrofem.optimize.spec import OptimizeSpec
    from surrofem.surrogate.analysis.result import Analysis
    from surrofem.surrogate.explain.explanation import Explanation
    from surrofem.surrogate.explain.surfaces import Surface
    from surrofem.surrogate.model import Surrogate
    from surrofem.surrogate.trained import Trained
    from surrofem.surrogate.validation import Validation


@dataclass(frozen=True)
class Baseline:
    """The point that the user compares with, evaluated in the same way as the optimum."""

    values: Mapping[str, Any]  # factors and responses
    feasible: bool
    objective: float
    gain: float  # by how much the optimum's objective is better; NaN where the two cannot be compared

    @property
    def relative_gain(self) -> float:
        """As a fraction of the baseline's objective."""
        return self.gain / abs(self.objective) if self.objective else float("nan")


@dataclass(frozen=True)
class Trial:
    """A further model. Its honest scores are `trained.model.scores`, and those by the paper `trained.paper_scores`."""

    name: str
    model: str  # its kind, such as mlp
    tuner: str = ""
    baseline: bool = False
    trained: Trained | None = None  # None if it was skipped
    skipped: str = ""  # why
    validation: Validation | None = None  # on the runs of `Findings.confirmation`, or else of `Findings.validation`


@dataclass(frozen=True)
class Searched:
    """A further search of a model. Everything in `optimum` is predicted; `solved` is what the solver made of it."""

    name: str
    model: str  # a trial's name, or "surrogate"
    method: str
    optimum: Optimum | None = None  # None if it was skipped
    skipped: str = ""  # why
    objective: float = float("nan")  # as predicted
    extrapolated: bool = False
    solved: Mapping[str, Any] | None = None  # factors, responses, status and holds; None without a solver
    solved_objective: float = float("nan")
    feasible: bool = False  # under the study's goal: as solved or, without a solver, as predicted


@dataclass(frozen=True)
class Paper:
    """`figures` has label, unit, published, by_protocol, honest and note; a number that does not apply is NaN."""

    citation: str
    doi: str
    notes: tuple[str, ...]
    figures: pd.DataFrame


@dataclass(frozen=True)
class Findings:
    """What the stages of one study found."""

    title: str
    space: Space
    units: Mapping[str, str]  # by response; "" for a response without a unit
    command: str  # how to reproduce the study
    results: pd.DataFrame | None = None  # the campaign's table
    validation: Validation | None = None
    goal: OptimizeSpec | None = None
    optimum: Optimum | None = None  # its responses are the solver's if `confirmed`, and else predictions
    predicted: Mapping[str, float] | None = None  # by response, the surrogate's prediction at the optimum
    solution: Solution | None = None  # the optimum in full
    assessment: Assessment | None = None  # of `solution`: stress, pressures, least clamp forces and error estimates
    trained: Trained | None = None  # the surrogate, and its cross-validation
    route: str = "direct"  # or adaptive; confirmed, for a model's optimum; predicted, where there is no solver
    search_runs: int = 0  # the solver runs of the optimisation step, with its baseline and confirmations
    search_table: pd.DataFrame | None = None  # those runs, each once, with their status
    outliers: tuple[str, ...] = ()  # a sentence for each suspect value among the runs that the optimum rests on
    baseline: Baseline | None = None
    interval: Mapping[str, tuple[float, float]] | None = None  # by response, 95 %, at a predicted optimum
    extrapolated: bool = False  # whether a predicted optimum is outside the tested region
    front: pd.DataFrame | None = None  # the Pareto front, of which `optimum` is the compromise
    comparison: Comparison | None = None
    compared_on: str = ""  # solver or surrogate
    plan: Mapping[str, Any] | None = None  # `doe.diagnostics.diagnose`, with notes; of kind "table" for given runs
    synthetic: str = ""  # a sentence, if the runs were sampled from a network and not measured
    analyses: tuple[Analysis, ...] = ()
    trials: tuple[Trial, ...] = ()
    best_trial: str = ""
    searches: tuple[Searched, ...] = ()
    imports: Mapping[str, Surrogate] = field(default_factory=dict)  # published networks, by name
    explanations: Mapping[str, Explanation] = field(default_factory=dict)  # by "surrogate", a trial or an import
    explained_row: int | None = None  # the run to break down, in the explanations with SHAP values for it
    surfaces: tuple[Surface, ...] = ()  # of the surrogate, one for each response
    equations: Mapping[str, str] = field(default_factory=dict)  # by "surrogate", a trial or an import
    confirmation: Validation | None = None  # the surrogate against later measured runs
    published_confirmation: Validation | None = None  # published predictions of the same runs
    paper: Paper | None = None
    margins: Mapping[str, str] = field(default_factory=dict)  # by response, how a run fails where it is negative
    notes: tuple[str, ...] = ()  # what was left out, and why
    reuse: tuple[str, ...] = ()  # how many runs came from the store, and from when; no part of the report

    @property
    def confirmed(self) -> bool:
        """True if the optimum was solved, and not only predicted."""
        return self.optimum is not None and self.route != "predicted"

    @property
    def alternatives(self) -> pd.DataFrame | None:
        """Distinct feasible designs, the best first; a grid's top ten."""
        return None if self.optimum is None or not self.optimum.feasible else self.optimum.leaders.head(10)

    @property
    def subject(self) -> str:
        """What one set of factor values is called."""
        return "setting" if self.solution is None else "layout"

    @property
    def best(self) -> Mapping[str, Any]:
        """The optimum's factors and responses. Responses are those of the solution that is drawn, if there is one."""
        best = {} if self.optimum is None else self.optimum.best
        return best if self.solution is None else {**best, **self.solution.layout.values, **self.solution.responses}

    @property
    def asides(self) -> list[str]:
        """Margins for contacts that stick fast. They may be negative in a layout that holds, so no answer leads with
        them.
        """
        if self.solution is None or (spec := self.solution.layout.spec).determinate:
            return []
        return [name for name in spec.stuck_margins if self.goal is None or name not in self.goal.names]

    @property
    def succeeded(self) -> bool:
        """False if the search found nothing feasible, or the solution does not hold."""
        return (self.optimum is None or self.optimum.feasible) and (self.solution is None or self.solution.holds)

    def unit(self, name: str) -> str:
        return self.space[name].unit if name in self.space else self.units.get(name, "")

    def heading(self, name: str) -> str:
        """A factor or response with its unit, to head a row or a column."""
        return with_unit(response_heading(name), self.unit(name))

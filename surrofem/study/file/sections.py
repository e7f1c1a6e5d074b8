"""The sections of a study file that join several stages. A model is referred to by a trial's name, or as below."""

from typing import Any, Literal, Self

from pydantic import Field, StrictFloat, model_validator

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor
from surrofem.core.schema import Section
from surrofem.surrogate.spec import ALL, SurrogateSpec

SURROGATE = "surrogate"  # the study's own model
BEST = "best"  # the trial with the least cross-validated error
OPTIMUM = "optimum"  # the result of `[optimize]`, among the searches
MOST_ENTRIES = 500


class DataSpec(Section):
    """`[data]`: measured runs in a `table`, or synthetic ones sampled from the imported weights of a `network`.

    `confirmation` is a table of later runs, which every model is scored against. A column of it that is named as a
    response, with `_paper_prediction` put in before its unit or at its end, holds published predictions.
    """

    table: str | None = None
    sheet: str | None = None
    block: str | None = None
    confirmation: str | None = None
    network: str | None = None
    response: str | None = None  # of the network; by default all that it has
    runs: int = Field(default=100, strict=True, ge=3, le=1_000_000)
    noise: float = Field(default=0.0, strict=True, ge=0)  # a standard deviation, in the response's unit

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.table is None) == (self.network is None):
            raise InputError("give either a table of runs, or a network to sample them from.")
        idle = {"sheet", "block"} if self.table is None else {"response", "runs", "noise"}
        if given := idle & self.model_fields_set:
            raise InputError(f"{min(given)} does not apply to a {'network' if self.table is None else 'table'}.")
        return self


class AnalysisSpec(Section):
    """`[analysis]`: effects and ANOVA. Measured runs and classical plans get it unasked; `responses = []` declines."""

    model: str | tuple[str, ...] | None = None  # linear, interactions, quadratic, cubic, or a list of terms
    responses: tuple[str, ...] | None = None  # by default all
    error_sd: dict[str, StrictFloat] = Field(default_factory=dict)  # by response, where each row is a mean
    observations: int | None = Field(default=None, strict=True, ge=1)  # behind each such mean

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.error_sd) != (self.observations is not None):
            raise InputError("a table of means needs both error_sd and observations.")
        return self


class TrialSpec(SurrogateSpec):
    """`[[trials]]`: a further model, with the keys of `[surrogate]`. `tuners` makes a trial NAME-TUNER of each.

    Unless `folds` says otherwise, all trials share their folds. `[surrogate] model` may name a trial, or "best".
    """

    name: str = Field(min_length=1)
    responses: tuple[str, ...] = ()  # by default all
    tuners: tuple[str, ...] = ()
    baseline: bool = Field(default=False, strict=True)  # shown beside the others, and never taken as "best"

    @model_validator(mode="after")
    def _check_trial(self) -> Self:
        if self.tuner and self.tuners:
            raise InputError("give either tuner or tuners, not both.")
        if self.model == ALL:
            raise InputError("a trial is one model; name it instead of 'all'.")
        if self.validation_runs is not None:
            raise InputError("validation_runs belongs under [surrogate].")
        return self

    @property
    def is_searched(self) -> bool:
        return bool(self.tuner or self.tuners)

    def each(self) -> list["TrialSpec"]:
        changes = ({"name": f"{self.name}-{one}", "tuner": one, "tuners": ()} for one in self.tuners)
        return [self.model_copy(update=change) for change in changes] or [self]


class SearchSpec(Section):
    """`[[searches]]`: a model searched for the goal of `[optimize]`. `methods` makes a search NAME-METHOD of each.

    Responses that the trial lacks come from the study's surrogate. The search keeps to the ranges that were tested,
    except for those that `factors` replaces. Where there is a solver, it solves the optimum.
    """

    name: str = Field(min_length=1)
    trial: str = SURROGATE  # or "best", or a trial's name
    method: str = "auto"
    methods: tuple[str, ...] = ()
    budget: int | None = Field(default=None, strict=True, ge=1, le=10**9)  # evaluations of the model
    population: int | None = Field(default=None, strict=True, ge=4, le=100_000)
    levels: int | None = Field(default=None, strict=True, ge=2)  # of a grid, for each factor without its own
    factors: dict[str, Factor] = Field(default_factory=dict)
    subject_to: tuple[str, ...] | None = None  # in place of that of `[optimize]`, which still judges the result

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.methods and "method" in self.model_fields_set:
            raise InputError("give either method or methods, not both.")
        return self

    def each(self) -> list["SearchSpec"]:
        changes = ({"name": f"{self.name}-{one}", "method": one, "methods": ()} for one in self.methods)
        return [self.model_copy(update=change) for change in changes] or [self]


class ExplainSpec(Section):
    """`[explain]`: what the surrogate, and the listed `trials`, depend on. A method is used where it applies."""

    methods: tuple[str, ...] = ("sobol",)  # none, to explain nothing
    trials: tuple[str, ...] = ()
    row: int | None = Field(default=None, strict=True, ge=1)  # a run that SHAP is sure to break down
    surfaces: bool = Field(default=True, strict=True)
    equations: tuple[str, ...] = ()  # the models to write out: trials, "best" or "surrogate"


class ImportSpec(Section):
    """`[[imports]]`: published weights, which are explained and written out as equations."""

    name: str = Field(min_length=1)
    network: str  # a JSON file
    methods: tuple[str, ...] | None = None  # by default those of `[explain]`


class FigureSpec(Section):
    """`[[paper.figures]]`: a published number, and at most one reference to ours.

    - `metric` and `response`: the score of a `trial` by its paper protocol, and by cross-validation. With
      `on = "training"` the first is its score on the rows that it learnt from; with `on = "confirmation"` the first is
      that of the published predictions, and the second the trial's, on `[data] confirmation`.
    - `search`, a name or "optimum": its `value` as predicted, and as the solver found it.
    - `term` and `response`: a `value` in the ANOVA, by default F.
    - `importance`, `factor` and `response`: that measure, such as "gain", for an explained `trial` or import.
    - `plan`: a diagnostic, such as "runs", "d_efficiency", "alpha" or "narrowed.L1.low".
    - `row`: the objective of that run, counted from 1.
    """

    label: str = Field(min_length=1)
    published: StrictFloat | None = None
    unit: str = ""
    note: str = ""
    scale: StrictFloat = 1.0  # multiplies our figures: 100 for per cent
    trial: str = SURROGATE
    response: str | None = None
    metric: str | None = None
    on: Literal["training", "confirmation"] | None = None
    search: str | None = None
    value: str | None = None  # of a search: "objective" (the default), "evaluations", a factor or a response
    term: str | None = None
    importance: str | None = None
    factor: str | None = None
    plan: str | None = None
    row: int | None = Field(default=None, strict=True, ge=1)

    @property
    def kind(self) -> str | None:
        return next((kind for kind in _REFERENCES if getattr(self, kind) is not None), None)

    @model_validator(mode="after")
    def _check(self) -> Self:
        needed, allowed = _REFERENCES.get(self.kind or "", ((), ()))
        if missing := [key for key in needed if getattr(self, key) is None]:
            raise InputError(f"{self.kind} needs a {missing[0]} too.")
        common = ("label", "published", "unit", "note", "scale")
        if idle := self.model_fields_set - {*common, self.kind, *needed, *allowed}:
            other = self.kind or f"a figure without one of {', '.join(_REFERENCES)}"
            raise InputError(f"{min(idle)} does not go with {other}.")
        return self


_REFERENCES: dict[str, tuple[Any, Any]] = {  # the keys that each needs, and those that it may have
    "metric": (("response",), ("trial", "on")),
    "search": ((), ("value",)),
    "term": (("response",), ("value",)),
    "importance": (("response", "factor"), ("trial",)),
    "plan": ((), ()),
    "row": ((), ()),
}


class PaperSpec(Section):
    """`[paper]`: the publication that the study repeats. `notes` state assumptions, and what cannot be reproduced."""

    citation: str = Field(min_length=1)
    doi: str = ""
    notes: tuple[str, ...] = ()
    figures: tuple[FigureSpec, ...] = Field(default=(), max_length=MOST_ENTRIES)

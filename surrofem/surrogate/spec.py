"""The `[surrogate]` section of a study file, which is also what `surrofem fit` is asked for."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from surrofem.core.errors import InputError, suggest
from surrofem.core.schema import Section
from surrofem.surrogate.learner import Learner
from surrofem.surrogate.registry import LEARNERS, make_learner
from surrofem.surrogate.tuning import Tuner, tuned

ALL = "all"


class SurrogateSpec(Section):
    """Which model, and how it is validated. `paper_folds` and `paper_split` add a protocol that ignores replicates."""

    model: str = "auto"
    options: dict[str, Any] = Field(default_factory=dict)
    tune: Any = False  # true for the model's own grid, or what to try for each option
    tuner: str | None = None  # a search method, in place of the full grid
    tuner_budget: int | None = Field(default=None, strict=True, ge=1, le=10_000)  # sets of options tried
    folds: int | None = Field(default=None, ge=2)
    validation_runs: int | None = Field(default=None, strict=True, ge=0, le=1_000_000)
    paper_folds: int | None = Field(default=None, ge=2)
    paper_split: float | None = Field(default=None, gt=0, lt=1)  # the share of rows tested
    repeats: int = Field(default=10, ge=1, le=10_000)  # of a paper's protocol

    @field_validator("model")
    @classmethod
    def _check_model(cls, name: str) -> str:
        if name not in (known := [*LEARNERS, ALL]):
            raise InputError(f"there is no model '{name}'; {suggest(name, known)}")
        return name

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not isinstance(self.tune, bool | dict):
            raise InputError(f"tune is true, false, or the values to try for each option, not {self.tune!r}.")
        if self.tuner_budget and not self.is_searched:
            raise InputError("tuner_budget needs a tuner, such as 'ga'.")
        if self.paper_folds and self.paper_split:
            raise InputError("a paper's protocol has either folds or a split, not both.")
        if self.model == ALL and (self.options or isinstance(self.tune, dict)):
            raise InputError("options belong to one model; name it instead of 'all'.")
        return self

    @property
    def is_searched(self) -> bool:
        """True if a search method does the tuning."""
        return self.tuner is not None

    def learner(self, name: str, search: Tuner | None = None, where: str = "") -> Learner:
        """The named model with these options, tuned if asked. `where` is the options' key path, for messages."""
        base = make_learner(name, self.options, where)
        if not (self.tune or search) or (self.model == ALL and not base.grid):
            return base
        return tuned(base, self.tune if isinstance(self.tune, dict) else None, search)

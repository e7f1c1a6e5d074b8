"""The `[design]` section of a study file."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from surrofem.core.errors import InputError, suggest
from surrofem.core.schema import Section

SPREAD = ("sobol", "random", "lhs")
OPTIMAL = ("d-optimal", "i-optimal")
BUILDERS = {  # functions from the factors and the section to a `classical.BasePlan`
    "ccd": "surrofem.doe.classical:composite",
    "box-behnken": "surrofem.doe.classical:box_behnken",
    "full-factorial": "surrofem.doe.classical:full_factorial",
    "fractional-factorial": "surrofem.doe.classical:fractional_factorial",
}
CLASSICAL = tuple(BUILDERS)
ALPHAS = ("rotatable", "face-centred", "orthogonal")
SPREAD_RUNS = 256

_APPLIES = {
    "until_holding": SPREAD,
    "alpha": ("ccd",),
    "axial": ("ccd",),
    "generators": ("fractional-factorial", "ccd"),
    "resolution": ("fractional-factorial", "ccd"),
    "levels": ("full-factorial",),
    "centre_runs": CLASSICAL,
    "replicates": CLASSICAL,
}
_ROMAN = {"III": 3, "IV": 4, "V": 5, "VI": 6, "VII": 7, "VIII": 8}


def roman(resolution: int) -> str:
    return next((text for text, number in _ROMAN.items() if number == resolution), str(resolution))


class NarrowSpec(Section):
    """Plan within the ranges that the `best` of so many random `trials` span."""

    trials: int = Field(strict=True, ge=2, le=1_000_000)
    best: int = Field(default=2, strict=True, ge=1)

    @model_validator(mode="after")
    def _check_best(self) -> Self:
        if self.best >= self.trials:
            raise InputError(f"best ({self.best}) must be less than trials ({self.trials}).")
        return self


class DesignSpec(Section):
    """Which plan to make. A key that is None takes the default of the kind."""

    kind: str = "sobol"
    runs: int | None = Field(default=None, strict=True, ge=1)
    until_holding: bool = False  # draw until `runs` of the rows hold
    model: str | tuple[str, ...] | None = None
    alpha: str | float | None = None
    axial: Literal["inside", "outside"] = "inside"
    generators: tuple[str, ...] | None = Field(default=None, min_length=1)
    resolution: int | None = Field(default=None, strict=True, ge=3, le=8)
    levels: int = Field(default=2, strict=True, ge=2, le=1_000_000)
    centre_runs: int | None = Field(default=None, strict=True, ge=0, le=10_000)
    replicates: int = Field(default=1, strict=True, ge=1)
    randomize: bool = Field(default=True, strict=True)
    narrow: NarrowSpec | None = None

    @field_validator("kind")
    @classmethod
    def _check_kind(cls, kind: str) -> str:
        if kind not in (kinds := SPREAD + OPTIMAL + CLASSICAL):
            raise InputError(f"there is no kind '{kind}'; {suggest(kind, kinds)}")
        return kind

    @field_validator("alpha", mode="before")
    @classmethod
    def _check_alpha(cls, alpha: Any) -> Any:
        if isinstance(alpha, str) and alpha not in ALPHAS:
            raise InputError(f"there is no alpha '{alpha}'; {suggest(alpha, ALPHAS)}")
        if not isinstance(alpha, str) and not (type(alpha) in (int, float) and 1 <= alpha <= 100):
            raise InputError(f"give a number from 1 to 100, or one of {', '.join(ALPHAS)}.")
        return alpha

    @field_validator("model", mode="before")
    @classmethod
    def _check_model(cls, model: Any) -> Any:
        if not (isinstance(model, str | list | tuple) and model and all(isinstance(term, str) for term in model)):
            raise InputError('give a name such as "quadratic", or a list of terms such as ["x", "x*y", "x^2"].')
        return model

    @field_validator("resolution", mode="before")
    @classmethod
    def _read_roman(cls, resolution: Any) -> Any:
        return _ROMAN.get(resolution.upper(), resolution) if isinstance(resolution, str) else resolution

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        for key, kinds in _APPLIES.items():
            if key in self.model_fields_set and self.kind not in kinds:
                raise InputError(f"{key} does not apply to a {self.kind} plan, only to {', '.join(kinds)}.")
        return self

    @property
    def spread_runs(self) -> int:
        """The length of a space-filling plan."""
        return self.runs or SPREAD_RUNS

"""The `[optimize]` section of a study file."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from surrofem.core.errors import InputError, suggest
from surrofem.core.expression import Constraint, Expression
from surrofem.core.responses import Response
from surrofem.core.schema import Inequality, Number, Section, parse
from surrofem.optimize.methods import METHODS
from surrofem.optimize.objectives import Desirability, Deviations, Distance, Objective

FAILURE = "failure_probability"

Aim = tuple[Objective, float]
"""An objective, and the multiplier that turns it into a cost."""


class OptimizeSpec(Section):
    """What is sought, under which constraints, and how. Read it with `parse_goal` where responses have goals."""

    minimize: Number | None = None
    maximize: Number | None = None
    target: dict[str, float] | None = Field(default=None, strict=True, min_length=1, max_length=1)
    combine: Literal["deviations", "desirability", "pareto"] | None = None
    goals: dict[str, Response] = Field(default_factory=dict)  # from `[responses]`
    subject_to: tuple[Inequality, ...] = ()
    method: str = "auto"
    budget: int | None = Field(default=None, strict=True, ge=1, le=10**9)  # solver runs
    batch: int | None = Field(default=None, strict=True, ge=1, le=1024)
    population: int | None = Field(default=None, strict=True, ge=4, le=100_000)
    levels: int | None = Field(default=None, strict=True, ge=2)
    cheap: bool | None = Field(default=None, strict=True)  # whether the solver can be searched directly
    extrapolate: bool = Field(default=False, strict=True)
    baseline: dict[str, Any] | None = None
    compare: tuple[str, ...] = ()
    seeds: int = Field(default=10, strict=True, ge=1, le=1000)
    compare_budget: int = Field(default=2000, strict=True, ge=10, le=10**7)  # for each method and seed
    _aims: tuple[Aim, ...] = PrivateAttr(default=())
    _most_failing: float | None = PrivateAttr(default=None)

    @field_validator("method", "compare")
    @classmethod
    def _check_methods(cls, given: Any) -> Any:
        names = [given] if isinstance(given, str) else given
        for name in names:
            if name not in METHODS:
                raise InputError(f"there is no method '{name}'; {suggest(name, METHODS)}")
        if len(set(names)) < len(names):
            raise InputError("a method is listed twice.")
        return given

    @model_validator(mode="after")
    def _check_objective(self, info: ValidationInfo) -> Self:
        given = [one for one in (self.minimize, self.maximize, self.target, self.combine) if one is not None]
        if len(given) > 1 or (not given and len(self.goals) != 1):
            raise InputError("give exactly one of minimize and maximize, or a target, or combine.")
        self._aims = self._read_aims((info.context or {}).get("names"))
        if not self.objective.names:
            raise InputError(f"the objective '{self.objective.text}' is a constant; name a response or a factor.")
        if self.combine == "pareto" and (self.method != "auto" or self.compare):
            raise InputError("a Pareto front has a search of its own, NSGA-II; leave out method and compare.")
        return self

    def _read_aims(self, names: Collection[str] | None) -> tuple[Aim, ...]:
        if (plain := self.minimize or self.maximize) is not None:
            return ((plain, 1.0 if self.maximize is None else -1.0),)
        if self.target is not None:
            ((name, value),) = self.target.items()
            Expression(name, [name] if names is None else names)
            return ((Distance(name, value), 1.0),)
        if len(self.goals) < (least := 2 if self.combine == "pareto" else 1):
            raise InputError(f"combine = '{self.combine}' needs a goal for at least {least} of the [responses].")
        if self.combine == "deviations":
            return ((Deviations(self.goals), 1.0),)
        if self.combine == "desirability":
            return ((Desirability(self.goals), -1.0),)
        return tuple(_aim(name, goal) for name, goal in self.goals.items())

    @property
    def most_failing(self) -> float | None:
        """The limit on the failure probability, if `parse_goal` took one out of `subject_to`."""
        return self._most_failing

    @property
    def aims(self) -> tuple[Aim, ...]:
        """One for each axis of a Pareto front, and otherwise only one."""
        return self._aims

    @property
    def objective(self) -> Objective:
        """What is minimised or maximised; of a Pareto front, the first axis."""
        return self._aims[0][0]

    @property
    def sign(self) -> float:
        """The multiplier that turns the objective into a cost, for which less is better."""
        return self._aims[0][1]

    @property
    def names(self) -> set[str]:
        """The factors and responses that objectives and constraints use."""
        return set().union(*(aim.names for aim, _ in self._aims), *(one.names for one in self.subject_to))

    def restricted(self, *constraints: Constraint) -> Self:
        """The same goal, under further constraints."""
        return self.model_copy(update={"subject_to": (*self.subject_to, *constraints)})


def parse_goal(
    keys: Mapping[str, Any], responses: Mapping[str, Response], names: Collection[str] | None
) -> OptimizeSpec:
    """The section with the goals of `responses`. The limits of desirability become constraints."""
    if "goals" in keys:
        raise InputError("optimize.goals: unknown key; give each response its goal under [responses].")
    goals = {name: response for name, response in responses.items() if response.goal}
    own = FAILURE in {*responses, *(names or ())}  # a column of the user's
    spec = parse(OptimizeSpec, {**keys, "goals": goals}, "optimize", names and [*names, FAILURE])
    if FAILURE in spec.names and not own:
        if spec.combine == "pareto" or FAILURE in spec.objective.names:
            raise InputError(f"optimize: {FAILURE} can only be limited in subject_to, and not for a Pareto front.")
        limits, most = split_chance(spec.subject_to)
        spec = spec.model_copy(update={"subject_to": limits})
        spec._most_failing = most
    return spec.restricted(*spec.objective.limits) if isinstance(spec.objective, Desirability) else spec


def split_chance(constraints: Sequence[Constraint]) -> tuple[tuple[Constraint, ...], float | None]:
    """The constraints that a single run can meet, and any limit on the chance of breaking them."""
    limits = []
    for one in (one for one in constraints if FAILURE in one.names):
        at_0, at_1 = (one.margin({FAILURE: value}) if len(one.names) == 1 else 0 for value in (0.0, 1.0))
        if not (0 < at_0 < 1 and abs(at_0 - at_1 - 1) < 1e-9):
            raise InputError(f"optimize.subject_to: write '{one.text}' as '{FAILURE} <= P', with P between 0 and 1.")
        limits.append(float(at_0))
    return tuple(one for one in constraints if FAILURE not in one.names), min(limits, default=None)


def _aim(name: str, goal: Response) -> Aim:
    if goal.goal == "target":
        assert goal.target is not None
        return Distance(name, goal.target), 1.0
    return Expression(name, [name]), 1.0 if goal.goal == "minimize" else -1.0

"""What a study file says, once it is validated."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from surrofem.core.errors import InputError, blame, suggest
from surrofem.core.expression import Constraint
from surrofem.core.factors import Space
from surrofem.core.names import fold
from surrofem.core.responses import Response
from surrofem.doe.plans import reach
from surrofem.doe.spec import DesignSpec
from surrofem.optimize.spec import OptimizeSpec, parse_goal
from surrofem.study.cases import STUDY_FILE
from surrofem.study.file.sections import (
    AnalysisSpec,
    DataSpec,
    ExplainSpec,
    ImportSpec,
    PaperSpec,
    SearchSpec,
    TrialSpec,
)
from surrofem.study.file.simulators import SimulatorSpec
from surrofem.surrogate.spec import SurrogateSpec

_OBJECTIVES = {"minimize", "maximize", "target", "combine"}

Keys = dict[str, Any]


@dataclass(frozen=True)
class StudyFile:
    """A study file's sections, validated. Those that it leaves out are None, or have their defaults."""

    path: Path
    text: str
    title: str
    space: Space
    constraints: tuple[Constraint, ...]
    design: DesignSpec
    responses: dict[str, Response]
    simulator: SimulatorSpec | None
    optimize: OptimizeSpec | None
    data: DataSpec | None
    surrogate: SurrogateSpec
    chosen: str | None  # the trial that `[surrogate]` names, or "best"
    analysis: AnalysisSpec | None
    trials: tuple[TrialSpec, ...]
    searches: tuple[SearchSpec, ...]
    explain: ExplainSpec
    imports: tuple[ImportSpec, ...]
    paper: PaperSpec | None

    @property
    def each_trial(self) -> list[TrialSpec]:
        return [one for entry in self.trials for one in entry.each()]

    @property
    def each_search(self) -> list[SearchSpec]:
        return [one for entry in self.searches for one in entry.each()]

    @property
    def name(self) -> str:
        return self.path.resolve().parent.name if self.path.name == STUDY_FILE else self.path.stem

    @cached_property
    def reach(self) -> Space:
        """The ranges that runs may lie in: wider than `space` only if axial points were asked to leave it."""
        with blame(self.path):
            return reach(self.space, self.design)

    def point(self, values: Mapping[str, Any], space: Space | None = None) -> dict[str, Any]:
        """One value for every factor, checked against the bounds. A `space` stands in for the study's own."""
        space = space or self.space
        for name in values:
            if fold(name) not in map(fold, space):
                raise InputError(f"{self.path} has no factor '{name}'; {suggest(name, space)}")
            if not pd.api.types.is_scalar(values[name]):
                raise InputError(f"give one value for {name}, not {values[name]!r}.")
        if missing := [name for name in space if fold(name) not in map(fold, values)]:
            raise InputError(f"give a value for every factor; missing: {', '.join(missing)}.")
        row = space.select(pd.DataFrame([values]), "the given values")
        return {name: row[name].tolist()[0] for name in row}

    def goal(self, changes: Keys) -> OptimizeSpec:
        """`[optimize]` with some keys replaced, under the study's own constraints too."""
        keys = tomllib.loads(self.text).get("optimize", {})
        if _OBJECTIVES & changes.keys():
            keys = {name: value for name, value in keys.items() if name not in _OBJECTIVES}
        elif self.optimize is None and not any(response.goal for response in self.responses.values()):
            raise InputError('it has no [optimize] section; add one, with minimize = "NAME" for example.')
        if "method" in changes:  # the file's option for another kind of method
            keys.pop("population" if changes["method"] == "grid" else "levels", None)
        names = objective_names(self.space, self.responses, self.simulator)
        return parse_goal(keys | changes, self.responses, names).restricted(*self.constraints)

    def limits(self, budget: int | None) -> OptimizeSpec:
        """`[optimize]` for a risk estimate, which needs no objective and leaves out the study's own constraints."""
        keys = tomllib.loads(self.text).get("optimize", {})
        budget = keys.get("budget") if budget is None and self.optimize is None else budget  # it is for no search
        keys = {name: keys[name] for name in ("subject_to", "cheap", "batch") if name in keys}
        keys |= {"target": {next(iter(self.space.numeric), "none"): 0.0}, "budget": budget}
        return parse_goal(keys, {}, objective_names(self.space, self.responses, self.simulator))


def objective_names(space: Space, responses: dict[str, Response], simulator: SimulatorSpec | None) -> list[str] | None:
    """What objectives may name; None for anything, since a solver or a table need not declare its columns."""
    return [*space.numeric, *responses] if responses and (space or simulator) else None

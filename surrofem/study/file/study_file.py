"""Reading and validating a study file."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import Field

from surrofem.campaign.external.spec import CommandSpec, PythonSpec
from surrofem.core.errors import InputError, blame, suggest
from surrofem.core.expression import Constraint
from surrofem.core.factors import Factor, Space
from surrofem.core.files import read_text
from surrofem.core.names import RESERVED, fold
from surrofem.core.responses import Response
from surrofem.core.schema import Inequality, Section, parse
from surrofem.doe.spec import DesignSpec
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.optimize.spec import OptimizeSpec, parse_goal
from surrofem.study.file.references import among, check_columns, check_references
from surrofem.study.file.sections import (
    BEST,
    MOST_ENTRIES,
    AnalysisSpec,
    DataSpec,
    ExplainSpec,
    ImportSpec,
    PaperSpec,
    SearchSpec,
    TrialSpec,
)
from surrofem.study.file.tuners import tuner_of
from surrofem.surrogate.registry import LEARNERS
from surrofem.surrogate.spec import ALL, SurrogateSpec

MAX_BYTES = 2e6
SimulatorSpec: TypeAlias = FixtureSpec | CommandSpec | PythonSpec
SIMULATORS: dict[str, type[SimulatorSpec]] = {"fixture": FixtureSpec, "command": CommandSpec, "python": PythonSpec}

_OTHER_FILES = {".csv": "table", ".xlsx": "table", ".parquet": "table", ".sfm": "model", ".msh": "mesh", ".inp": "deck"}
_OBJECTIVES = {"minimize", "maximize", "target", "combine"}

Keys = dict[str, Any]


class _Outline(Section):
    """The top level. The sections that may name factors are validated once the factors are known."""

    title: str = ""
    constraints: Any = ()
    factors: dict[str, Factor] = Field(default_factory=dict)
    responses: dict[str, Response] = Field(default_factory=dict)
    design: Keys = Field(default_factory=dict)
    simulator: Keys | None = None
    data: DataSpec | None = None
    surrogate: Keys = Field(default_factory=dict)
    optimize: Keys | None = None
    analysis: AnalysisSpec | None = None
    trials: tuple[TrialSpec, ...] = Field(default=(), max_length=MOST_ENTRIES)
    searches: tuple[SearchSpec, ...] = Field(default=(), max_length=MOST_ENTRIES)
    explain: ExplainSpec = Field(default_factory=ExplainSpec)
    imports: tuple[ImportSpec, ...] = Field(default=(), max_length=MOST_ENTRIES)
    paper: PaperSpec | None = None


class _Region(Section):
    constraints: tuple[Inequality, ...]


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

    def goal(self, changes: Keys) -> OptimizeSpec:
        """`[optimize]` with some keys replaced, under the study's own constraints too."""
        keys = tomllib.loads(self.text).get("optimize", {})
        if _OBJECTIVES & changes.keys():
            keys = {name: value for name, value in keys.items() if name not in _OBJECTIVES}
        elif self.optimize is None and not any(response.goal for response in self.responses.values()):
            raise InputError('it has no [optimize] section; add one, with minimize = "NAME" for example.')
        if "method" in changes:  # the file's option for another kind of method
            keys.pop("population" if changes["method"] == "grid" else "levels", None)
        names = _names(self.space, self.responses, self.simulator)
        return parse_goal(keys | changes, self.responses, names).restricted(*self.constraints)


def read_study(path: Path) -> StudyFile:
    with blame(path):
        try:
            outline = parse(_Outline, tomllib.loads(text := read_text(path, MAX_BYTES)))
        except tomllib.TOMLDecodeError as error:
            if path.suffix.lower() in _OTHER_FILES:
                raise InputError(
                    f"this is a {_OTHER_FILES[path.suffix.lower()]}, where a study file is needed."
                ) from None
            raise InputError(f"this is not valid TOML: {error}.") from None
        except RecursionError:
            raise InputError("its lists and tables nest too deeply.") from None
        if not outline.factors and outline.simulator is None and outline.data is None:
            raise InputError("it describes no study: it has neither [factors] nor [simulator] nor [data].")
        if outline.simulator is not None and outline.data is not None:
            raise InputError("its runs come from [simulator] or from [data], not from both.")
        surrogate, chosen = _surrogate(outline)
        space = Space(outline.factors)
        simulator = None if outline.simulator is None else _simulator(outline.simulator, space, path.parent)
        responses = _responses(outline.responses, simulator, space)
        names = _names(space, responses, simulator)
        file = StudyFile(
            path=path,
            text=text,
            responses=responses,
            title=outline.title,
            space=space,
            constraints=parse(_Region, {"constraints": outline.constraints}, "", space.numeric).constraints,
            design=_design(outline, space),
            simulator=simulator,
            data=outline.data,
            surrogate=surrogate,
            optimize=None if outline.optimize is None else parse_goal(outline.optimize, responses, names),
            chosen=chosen,
            analysis=outline.analysis,
            trials=outline.trials,
            searches=outline.searches,
            explain=outline.explain,
            imports=outline.imports,
            paper=outline.paper,
        )
        check_references(file)
        if space and responses and (outline.data or isinstance(simulator, FixtureSpec)):
            check_columns(file, space, responses)
        return file


def _surrogate(outline: _Outline) -> tuple[SurrogateSpec, str | None]:
    """`[surrogate]`, and the trial that it names in place of a model."""
    keys, trials = dict(outline.surrogate), [one.name for entry in outline.trials for one in entry.each()]
    trials += [BEST] if any(not trial.baseline for trial in outline.trials) else []
    chosen = keys.pop("model") if keys.get("model") in trials else None
    if trials and isinstance(keys.get("model"), str):
        among(keys["model"], [*LEARNERS, ALL, *trials], "surrogate.model", "model or trial")
    spec = parse(SurrogateSpec, keys, "surrogate")
    if chosen is not None and (idle := spec.model_fields_set - {"validation_runs"}):
        raise InputError(f"surrogate.{min(idle)}: '{chosen}' stands for a trial, so give this key in [[trials]].")
    if spec.model != ALL and (spec.options or spec.tune or spec.tuner):
        spec.learner(spec.model, tuner_of(spec), "surrogate.options")  # a mistake shows before any run is made
    return spec, chosen


def _names(space: Space, responses: dict[str, Response], simulator: SimulatorSpec | None) -> list[str] | None:
    """What objectives may name; None for anything, since a solver or a table need not declare its columns."""
    return [*space.numeric, *responses] if responses and (space or simulator) else None


def _design(outline: _Outline, space: Space) -> DesignSpec:
    if "constraints" in outline.design:
        raise InputError("design.constraints: this key goes at the top of the file, before the first [section].")
    design = parse(DesignSpec, outline.design, "design", space.numeric)
    if design.narrow is not None and (outline.simulator is None or outline.optimize is None):
        raise InputError("design.narrow: finding the best trials needs a [simulator] and an [optimize] section.")
    if "randomize" in outline.design and outline.simulator is not None:
        raise InputError("design.randomize: only physical runs have an order, and this study has a [simulator].")
    if design.narrow is not None and (outline.optimize or {}).get("combine") == "pareto":
        raise InputError("design.narrow: a Pareto front has no single objective to rank the trials by.")
    return design


def _simulator(keys: Keys, space: Space, folder: Path) -> SimulatorSpec:
    kind = str(keys.get("kind", ""))
    if kind not in SIMULATORS:
        cause = f"there is no kind '{kind}'" if kind else "this is required"
        raise InputError(f"simulator.kind: {cause}; {suggest(kind, SIMULATORS)}")
    return parse(SIMULATORS[kind], keys, "simulator", space.numeric, folder)


def _responses(declared: dict[str, Response], simulator: SimulatorSpec | None, space: Space) -> dict[str, Response]:
    responses = dict(declared)
    if isinstance(simulator, FixtureSpec):
        for name in declared:
            if name not in simulator.responses:
                raise InputError(
                    f"responses.{name}: the fixture solver has no such response; {suggest(name, simulator.responses)}"
                )
        responses = {
            name: declared.get(name, Response()).model_copy(update={"unit": unit})
            for name, unit in simulator.responses.items()
        }
    for name in responses:
        if responses[name].reduction and not isinstance(simulator, CommandSpec | PythonSpec):
            raise InputError(f"responses.{name}: only a command or python simulator has lists to take extremes of.")
        if fold(name) in (*map(fold, space), *RESERVED):
            raise InputError(f"responses.{name}: a factor or one of surrofem's own columns has this name already.")
    return responses

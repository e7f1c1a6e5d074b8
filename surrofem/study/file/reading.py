"""Reading and validating a study file."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field

from surrofem.core.errors import InputError, blame
from surrofem.core.factors import Factor, Space
from surrofem.core.files import read_text
from surrofem.core.responses import Response
from surrofem.core.schema import Inequality, Section, parse
from surrofem.doe.spec import DesignSpec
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
from surrofem.study.file.simulators import declares_all, parse_simulator, responses_of
from surrofem.study.file.study_file import Keys, StudyFile, objective_names
from surrofem.study.file.tuners import tuner_of
from surrofem.surrogate.registry import LEARNERS
from surrofem.surrogate.spec import ALL, SurrogateSpec

MAX_BYTES = 2e6
_OTHER_FILES = {".csv": "table", ".xlsx": "table", ".parquet": "table", ".sfm": "model", ".msh": "mesh", ".inp": "deck"}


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


def read_study(path: Path) -> StudyFile:
    with blame(path):
        try:
            outline = parse(_Outline, tomllib.loads(text := read_text(path, MAX_BYTES)))
        except tomllib.TOMLDecodeError as error:
            if other := _OTHER_FILES.get(path.suffix.lower()):
                raise InputError(f"this is a {other}, where a study file is needed.") from None
            raise InputError(f"this is not valid TOML: {error}.") from None
        except RecursionError:
            raise InputError("its lists and tables nest too deeply.") from None
        if not outline.factors and outline.simulator is None and outline.data is None:
            raise InputError("it describes no study: it has neither [factors] nor [simulator] nor [data].")
        if outline.simulator is not None and outline.data is not None:
            raise InputError("its runs come from [simulator] or from [data], not from both.")
        surrogate, chosen = _surrogate(outline)
        space = Space(outline.factors)
        simulator = None if outline.simulator is None else parse_simulator(outline.simulator, space, path.parent)
        responses = responses_of(outline.responses, simulator, space)
        names = objective_names(space, responses, simulator)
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
            optimize=_optimize(outline, responses, names),
            chosen=chosen,
            analysis=outline.analysis,
            trials=outline.trials,
            searches=outline.searches,
            explain=outline.explain,
            imports=outline.imports,
            paper=outline.paper,
        )
        check_references(file)
        if space and responses and (outline.data or declares_all(simulator)):
            check_columns(file, space, responses)
        return file


def _optimize(outline: _Outline, responses: dict[str, Response], names: list[str] | None) -> OptimizeSpec | None:
    """None also for a section that only lists the limits for `risk`, which a study then needs no objective for."""
    keys, aimless = outline.optimize, not any(response.goal for response in responses.values())
    only_limits = {"subject_to"} <= set(keys or ()) <= {"subject_to", "cheap", "batch", "budget"}
    if aimless and only_limits and any(factor.sd for factor in outline.factors.values()):
        return None
    return None if keys is None else parse_goal(keys, responses, names)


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

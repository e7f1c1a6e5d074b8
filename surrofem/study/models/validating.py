"""Validating a model, ours or the user's own, against fresh solver runs or against a table."""

import re
import time
import timeit
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.campaign.store import Store
from surrofem.core.dataset import load_dataset
from surrofem.core.errors import InputError, SurrofemError, blame, suggest
from surrofem.core.factors import Space
from surrofem.core.names import RESERVED
from surrofem.core.protocols import DEFAULT_SEED, MARGINS
from surrofem.core.tables import read_table
from surrofem.doe.plans import make_plan
from surrofem.doe.spec import DesignSpec
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.study.cases import STUDY_FILE
from surrofem.study.runs.outdated import RESULTS
from surrofem.study.study import Study, load
from surrofem.surrogate import validation
from surrofem.surrogate.model import MOST_EXAMPLES, Surrogate, load_model
from surrofem.surrogate.own_model import OwnModel, call_model, import_model, matched, setting_keys
from surrofem.surrogate.training import table_of
from surrofem.surrogate.validation import Validation

OWN_SOLVER_RUNS = 1000
OUTSIDE_SOLVER_RUNS = 20
TIMED_ROWS = 256
MOST_DRAWN = 2**17  # candidates, where steps and levels make most of them training points


def validate(
    model: Any,
    against: Study | pd.DataFrame | str | Path,
    response: str | Sequence[str] | None = None,
    factors: Sequence[str] | None = None,
    *,
    sheet: str | None = None,
    **options: Any,
) -> Validation:
    """Score a model against a table of runs, or against fresh runs of a study with the `options` of `Study.validate`.

    The model is a surrogate, a function, an object with `predict` or a table of predictions; or the name of a file
    with one, as in "model.sfm", "model.py:predict" or "predictions.csv".
    """
    responses = [response] if isinstance(response, str) else list(response or ())
    if isinstance(against, str | Path) and not (Path(against) / STUDY_FILE).is_file():
        against = results if (results := Path(against) / RESULTS).is_file() else against  # a campaign's folder
    if isinstance(against, str | Path) and _names_a_study(against):
        against = load(against)
    if isinstance(against, Study):
        if factors or sheet:
            raise InputError("a study has its own factors and no sheets; leave those out.")
        return against.validate(model, responses, **options)
    for name, value in options.items():
        if value is not None and name not in ("seed", "progress"):
            raise InputError(f"{name} applies to a study's solver, and a table has its runs already.")
    return against_table(model, against, responses, factors, sheet)


def against_table(
    model: Any,
    table: pd.DataFrame | str | Path,
    responses: Sequence[str],
    factors: Sequence[str] | None = None,
    sheet: str | None = None,
    space: Space | None = None,
    later: bool = False,
) -> Validation:
    """Score a model on the runs at settings that it was not trained on, or on all if they are known to be `later`."""
    model, source = _opened(model)
    if isinstance(model, Surrogate):
        if factors:
            raise InputError("a surrofem model knows its factors; leave them out.")
        space, responses = model.space, _among(responses, model.responses, source)
    elif not responses and isinstance(model, pd.DataFrame):
        responses = [name.removesuffix("_predicted") for name in map(str, model) if name.endswith("_predicted")]
    dataset = load_dataset(table, responses, factors, space, sheet=sheet)
    runs, space, notes = dataset.table, dataset.space, list(dataset.notes)
    if isinstance(model, Surrogate) and not later and (seen := among_examples(model, runs)).any():
        new = runs.loc[~seen, list(dataset.responses)].notna().any().all()
        if not new or len(model.examples) >= MOST_EXAMPLES:  # a sample does not tell which runs are new
            return _cross_validated(_score(model, source, runs, space, list(dataset.responses)), model, source, notes)
        notes.append(f"Left out: {seen.sum():,} of the {len(runs):,} runs, at settings that the model was trained on.")
        runs = runs[~seen]
    if isinstance(model, pd.DataFrame):
        model = matched(model, runs, space, source)
    return replace(_score(model, source, runs, space, list(dataset.responses)), notes=tuple(notes))


def _cross_validated(found: Validation, model: Surrogate, source: str, notes: list[str]) -> Validation:
    """Scores at training settings, with the cross-validation's in place of those that are better than it."""
    if model.scores is None:
        raise InputError(f"{source} was trained on the settings of these runs; give other runs, or a study's solver.")
    scores, held_out = found.scores.copy(), model.scores.reindex_like(found.scores)
    flattered = ~(scores["rmse"] > held_out["rmse"])
    scores.loc[flattered] = held_out[flattered]
    notes.append("The model was trained on these settings, so no score is better than in its cross-validation.")
    return replace(found, scores=scores, lifting=None, notes=tuple(notes))


def against_solver(
    study: Study,
    campaign: Campaign,
    model: Any,
    responses: Sequence[str] = (),
    runs: int | None = None,
    seed: int = DEFAULT_SEED,
    trained: pd.DataFrame | None = None,
) -> Validation | None:
    """Solve fresh points and score the model on them. None if every allowed point is one that it was `trained` on."""
    (model, source), space = _opened(model), study.space
    own_solver = isinstance(study.file.simulator, FixtureSpec)
    asked, declared = bool(responses), list(study.simulator.responses)
    if isinstance(model, Surrogate):
        _among(list(model.space), list(space), str(study.file.path), "factor")
        responses = _among(responses, model.responses, source)
    if own_solver:  # another solver may return more than its study declares
        _among(responses, declared, str(study.file.path))
    if isinstance(model, pd.DataFrame):
        if runs is not None:
            raise InputError(f"{source} has its own points; leave out the number of runs.")
        points = study.reach.select(model, source)
    else:
        usual = OWN_SOLVER_RUNS if own_solver else OUTSIDE_SOLVER_RUNS
        points = _fresh_points(study, runs or study.file.surrogate.validation_runs or usual, seed, model, trained)
        if points.empty:
            return None
        if declared and not isinstance(model, Surrogate):  # a model that fails does so before any solver run
            answer = call_model(model, points)
            if not isinstance(answer, pd.DataFrame | Mapping):
                responses = responses or declared
            OwnModel(answer, len(points), responses or declared, source)

    before, start = campaign.solved, time.perf_counter()
    solved = campaign.evaluate(points, label="Validating").table
    solver = (time.perf_counter() - start) / len(points) if campaign.solved - before == len(points) else None
    if not (solved["status"] == "ok").any():
        raise SurrofemError(f"no validation run could be solved; the commonest reason: {solved['reason'].mode()[0]}.")
    given = [name for name in solved if name not in (*space, *RESERVED)]
    absent = [name for name in responses if name not in given]
    absent = [] if asked or absent == responses else absent  # an undeclared output need not come from every run
    responses = _among([name for name in responses if name not in absent], given, str(study.file.path))
    found = _score(model, source, solved, space, responses)
    found = replace(found, notes=tuple(f"{name} is not scored: no fresh run gave it." for name in absent))
    if isinstance(model, pd.DataFrame):
        return found
    sample = points.head(TIMED_ROWS)
    if own_solver and not study.simulator.grouping:  # without its set-up, as the model is without its training
        solver = _seconds(study.simulator.simulate, sample)
    if solver is None:
        return found
    predict = model.predict if isinstance(model, Surrogate) else lambda table: call_model(model, table)
    return replace(found, seconds={"model": _seconds(predict, sample), "solver": solver})


def stored_plan(campaign: Campaign) -> pd.DataFrame | None:
    """The plan of the campaign in the folder, if there is one with these factors."""
    if campaign.folder is None or (manifest := (store := Store(campaign.folder)).manifest()) is None:
        return None
    return pd.concat(store.plan(manifest["plan"])) if set(manifest["factors"]) == set(campaign.space) else None


def _names_a_study(name: str | Path) -> bool:
    path = Path(name)
    return path.suffix.lower() == ".toml" or path.is_dir() or not (path.suffix or path.is_file())


def _opened(model: Any) -> tuple[Any, str]:
    """The model that a file's name stands for, and what messages call it."""
    if not isinstance(model, str | Path):
        return model, "the model"
    if match := re.fullmatch(r"(.+\.py)(?::(\w+))?", source := str(model)):
        return import_model(Path(match[1]), match[2] or "predict"), source
    is_table = Path(model).suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet", ".pq")
    return read_table(model) if is_table else load_model(model), source


def _among(asked: Sequence[str], known: Sequence[str], source: str, kind: str = "response") -> list[str]:
    for name in asked:
        if name not in known:
            raise InputError(f"{source} has no {kind} '{name}'; {suggest(name, known)}")
    return list(asked or known)


def _score(model: Any, source: str, runs: pd.DataFrame, space: Space, responses: list[str]) -> Validation:
    answer, points = model, runs[list(space)]
    if isinstance(model, Surrogate):
        answer = model.predict(points)
    elif not isinstance(model, pd.DataFrame):
        answer = call_model(model, points)
    found = validation.validate(OwnModel(answer, len(runs), responses, source), runs, len(space), margins_in(runs))
    if isinstance(model, Surrogate):
        found.points["extrapolated"] = answer["extrapolated"].to_numpy()
    return found


def margins_in(runs: pd.DataFrame) -> list[str]:
    """The columns that decide `holds`, if these are runs of the fixture solver."""
    return [name for name in MARGINS if name in runs]


def among_examples(model: Surrogate, points: pd.DataFrame) -> np.ndarray:
    """Which points are among the training points that the model keeps."""
    return setting_keys(points, model.space).isin(setting_keys(table_of(model.examples, model.space), model.space))


def _fresh_points(study: Study, runs: int, seed: int, model: Any, trained: pd.DataFrame | None) -> pd.DataFrame:
    """Up to `runs` distinct random points that meet the constraints, none of them a known training point.

    On steps and levels, chance alone would repeat the study's own plan, so that counts as trained on too.
    """
    space, file = study.space, study.file
    if trained is None and all(factor.count for factor in space.values()) and file.design.model_fields_set:
        trained = study.design(seed=seed)
    used = pd.Index([], dtype=np.uint64) if trained is None else setting_keys(trained, space)
    drawn = runs
    while True:
        with blame(file.path):
            points = make_plan(space, DesignSpec(kind="random", runs=drawn), seed, "validation", file.constraints)
        keys = setting_keys(points, space)
        stale = keys.duplicated() | keys.isin(used)
        if isinstance(model, Surrogate):
            stale |= among_examples(model, points)
        if np.count_nonzero(~stale) >= runs or drawn >= max(MOST_DRAWN, 4 * runs):
            return points[~stale].head(runs).reset_index(drop=True)
        drawn *= 4


def _seconds(function: Callable[[pd.DataFrame], Any], points: pd.DataFrame) -> float:
    """For one point of a batch: the best of three tries, if a try is quick."""
    took = timeit.timeit(lambda: function(points), number=1)
    again = timeit.repeat(lambda: function(points), number=1, repeat=2) if took < 0.2 else []
    return min([took, *again]) / len(points)

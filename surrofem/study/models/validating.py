"""Validating a model, ours or the user's own, against fresh solver runs or against a table."""

import re
import time
import timeit
from collections.abc import Callable, Collection, Mapping, Sequence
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
from surrofem.core.protocols import DEFAULT_SEED, Cost
from surrofem.core.tables import read_table
from surrofem.doe.plans import make_plan
from surrofem.doe.spec import DesignSpec
from surrofem.study.file.study_file import StudyFile
from surrofem.study.models.training_data import table_margins
from surrofem.study.models.whole_fields import largest_name, scored_fields, split_answer
from surrofem.study.runs.plans import make_sheet
from surrofem.surrogate import validation
from surrofem.surrogate.model import MOST_EXAMPLES, NODES, Surrogate, load_model
from surrofem.surrogate.own_model import OwnModel, call_model, import_model, matched, setting_keys
from surrofem.surrogate.training import table_of
from surrofem.surrogate.validation import Validation

REPEATABLE_RUNS, COSTLY_RUNS = 1000, 20  # fresh ones, by default
VALIDATING_S, FEWEST_REPEATABLE = 10, 50
TIMING_S, TIMED_ROWS, FEWEST_TIMED = 0.5, 256, 8
FIELD_RUNS = 32  # of a cheap solver's fresh runs, so many also have their fields compared
MOST_DRAWN = 2**17  # candidates, where steps and levels make most of them training points


def repeatable_runs(cost: Cost) -> int:
    """How many fresh runs of a repeatable solver are worth waiting for."""
    return _runs_within(VALIDATING_S, cost, FEWEST_REPEATABLE, REPEATABLE_RUNS)


def _runs_within(seconds: float, cost: Cost, fewest: int, most: int) -> int:
    return int(np.clip(seconds / max(cost.seconds(cost.dear), 1e-9), fewest, most))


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
    names, margins = list(dataset.responses), model.margins if isinstance(model, Surrogate) else table_margins(runs)
    if isinstance(model, Surrogate) and not later and (seen := among_examples(model, runs)).any():
        new = runs.loc[~seen, names].notna().any().all()
        if not new or len(model.examples) >= MOST_EXAMPLES:  # a sample does not tell which runs are new
            return _cross_validated(_score(model, source, runs, space, names, margins), model, source, notes)
        notes.append(f"Left out: {seen.sum():,} of the {len(runs):,} runs, at settings that the model was trained on.")
        runs = runs[~seen]
    if isinstance(model, pd.DataFrame):
        model = matched(model, runs, space, source)
    return replace(_score(model, source, runs, space, names, margins), notes=tuple(notes))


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
    file: StudyFile,
    campaign: Campaign,
    model: Any,
    responses: Sequence[str] = (),
    runs: int | None = None,
    seed: int = DEFAULT_SEED,
    trained: pd.DataFrame | None = None,
    space: Space | None = None,
    again: bool = True,
) -> Validation | None:
    """Solve fresh points and score the model on them. None if every allowed point is one that it was `trained` on.

    The points lie in `space`, by default the study's. A repeatable solver gives its fields by solving a few `again`.
    """
    (model, source), space, simulator = _opened(model), space or file.space, campaign.simulator
    asked, declared = bool(responses), list(simulator.responses)
    own_fields, only_fields = dict[str, np.ndarray](), False
    if isinstance(model, Surrogate):
        _among(list(model.space), list(space), str(file.path), "factor")
        responses = _among(responses, model.responses, source)
    if simulator.declares_all and declared:
        _among(responses, declared, str(file.path))
    if isinstance(model, pd.DataFrame):
        if runs is not None:
            raise InputError(f"{source} has its own points; leave out the number of runs.")
        points = file.reach.select(model, source)
    else:
        usual = repeatable_runs(simulator.cost) if simulator.cost.repeatable else COSTLY_RUNS
        if trained is None and all(factor.count for factor in space.values()) and file.design.model_fields_set:
            trained = pd.concat(make_sheet(file, file.design, seed, campaign).blocks)  # chance alone would repeat it
        points = _fresh_points(file, space, runs or file.surrogate.validation_runs or usual, seed, model, trained)
        if points.empty:
            return None
        if not isinstance(model, Surrogate):  # a model that fails does so before any solver run
            answer, own_fields = split_answer(call_model(model, points))
            only_fields = bool(own_fields) and not answer
            if declared and not only_fields:
                if not isinstance(answer, pd.DataFrame | Mapping):
                    responses = responses or declared
                OwnModel(answer, len(points), responses or declared, source)

    before, start = campaign.solved, time.perf_counter()
    ours = isinstance(model, Surrogate) and bool(model.field_shapes)
    layout, at_once = model.field_layout if ours else None, bool(own_fields) or (ours and not simulator.cost.repeatable)
    outcome = campaign.evaluate(points, True, "Validating", layout=layout) if at_once else None
    solved = (outcome or campaign.evaluate(points, label="Validating")).table
    solver = (time.perf_counter() - start) / len(points) if campaign.solved - before == len(points) else None
    if not (solved["status"] == "ok").any():
        raise SurrofemError(f"no validation run could be solved; the commonest reason: {solved['reason'].mode()[0]}.")
    if outcome is None and ours and again:
        outcome = campaign.evaluate(
            points.head(_runs_within(TIMING_S, simulator.cost, FEWEST_TIMED, FIELD_RUNS)), True, keep=False
        )
    fields = {} if outcome is None else scored_fields(own_fields or model, outcome)
    if only_fields:
        return Validation(solved, pd.DataFrame(), pd.DataFrame(index=solved.index), fields=fields)
    for name in outcome.fields if outcome and at_once else ():
        if largest_name(name) in responses and largest_name(name) not in solved:
            solved[largest_name(name)] = campaign.largest(points, name)
    given = [name for name in solved if name not in (*space, *RESERVED)]
    absent = [name for name in responses if name not in given]
    absent = [] if asked or absent == responses else absent  # an undeclared output need not come from every run
    responses = _among([name for name in responses if name not in absent], given, str(file.path))
    found = _score(model, source, solved, space, responses, simulator.margins)
    notes = [f"{name} is not scored: no fresh run gave it." for name in absent]
    unseen = [name for name in model.fields if name not in fields and not name.endswith(NODES)] if ours else []
    notes += [f"{name} is not scored: no fresh run gave it on the model's mesh and axis." for name in unseen]
    found = replace(found, fields=fields, notes=tuple(notes))
    if isinstance(model, pd.DataFrame):
        return found
    sample = points.head(_runs_within(TIMING_S, simulator.cost, FEWEST_TIMED, TIMED_ROWS))
    if simulator.cost.cheap and simulator.cost.repeatable:  # without its set-up, as the model is without its training
        solver = _seconds(simulator.simulate, sample)
    if solver is None:
        return found
    predict = model.predict if isinstance(model, Surrogate) else lambda table: call_model(model, table)
    return replace(found, seconds={"model": _seconds(predict, sample), "solver": solver})


def stored_plan(campaign: Campaign) -> pd.DataFrame | None:
    """The plan of the campaign in the folder, if there is one with these factors."""
    if campaign.folder is None or (manifest := (store := Store(campaign.folder)).manifest()) is None:
        return None
    return pd.concat(store.plan(manifest["plan"])) if set(manifest["factors"]) == set(campaign.space) else None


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


def _score(
    model: Any, source: str, runs: pd.DataFrame, space: Space, responses: list[str], margins: Collection[str]
) -> Validation:
    answer, points = model, runs[list(space)]
    if isinstance(model, Surrogate):
        answer = model.predict(points)
    elif not isinstance(model, pd.DataFrame):
        answer = split_answer(call_model(model, points))[0]
    margins = [name for name in margins if name in runs]
    found = validation.validate(OwnModel(answer, len(runs), responses, source), runs, len(space), margins)
    if isinstance(model, Surrogate):
        found.points["extrapolated"] = answer["extrapolated"].to_numpy()
    return found


def among_examples(model: Surrogate, points: pd.DataFrame) -> np.ndarray:
    """Which points are among the training points that the model keeps."""
    return setting_keys(points, model.space).isin(setting_keys(table_of(model.examples, model.space), model.space))


def _fresh_points(
    file: StudyFile, space: Space, runs: int, seed: int, model: Any, trained: pd.DataFrame | None
) -> pd.DataFrame:
    """Up to `runs` distinct random points that meet the constraints, none of them a known training point."""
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

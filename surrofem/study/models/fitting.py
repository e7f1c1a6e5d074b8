"""From a table or a campaign to a cross-validated surrogate, and from that to predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from surrofem.campaign.results import Results
from surrofem.core.dataset import load_dataset
from surrofem.core.errors import InputError, blame
from surrofem.core.files import check_replaceable
from surrofem.core.progress import progress_bar
from surrofem.core.protocols import DEFAULT_SEED, random_stream
from surrofem.core.schema import parse
from surrofem.core.tables import read_blocks, write_table
from surrofem.study.file.tuners import tuner_of
from surrofem.study.models.training_data import Material, campaign_material
from surrofem.surrogate import model as models
from surrofem.surrogate.fields.choice import FieldOrScalar
from surrofem.surrogate.fields.predictor import FieldPredictor
from surrofem.surrogate.learner import Learner, Training
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.region.extrapolation import coverages_of
from surrofem.surrogate.registry import LEARNERS, make_learner
from surrofem.surrogate.scoring.crossvalidation import (
    default_folds,
    describe_folds,
    fold_count,
    held_out_of,
    paper_scores,
)
from surrofem.surrogate.scoring.metrics import no_better_than_mean
from surrofem.surrogate.scoring.ranking import Candidate, choice_held_out, ranked
from surrofem.surrogate.spec import ALL, SurrogateSpec
from surrofem.surrogate.trained import Trained
from surrofem.surrogate.training import training_sets
from surrofem.surrogate.tuning import Tuned, Tuner

FIELD = "field"
USING_FIELDS = ("auto", FIELD, ALL)
CHOSEN_INSIDE = ", the model chosen anew without the tested runs"
PREDICTED_ROWS = 2**15  # in memory at once


def fit(
    table: pd.DataFrame | str | Path,
    response: str | Sequence[str] | None = None,
    factors: Sequence[str] | None = None,
    model: str = "auto",
    **options: Any,
) -> Surrogate:
    """A surrogate of a table or a campaign folder, with its cross-validation in `scores`. Keywords are `train`'s."""
    return train(table, response, factors, model, **options).model


def train(
    table: pd.DataFrame | str | Path,
    response: str | Sequence[str] | None = None,
    factors: Sequence[str] | None = None,
    model: str = "auto",
    *,
    block: str | None = None,
    sheet: str | None = None,
    seed: int = DEFAULT_SEED,
    search: Tuner | None = None,
    **options: Any,
) -> Trained:
    """`fit`, with all that it found. `options` are the keys of `[surrogate]`, such as `tune`, and the model's own."""
    keys = {name: options.pop(name) for name in SurrogateSpec.model_fields if name in options}
    spec = parse(SurrogateSpec, keys | {"model": model, "options": {**keys.get("options", {}), **options}})
    return train_on(read_material(table, response, factors, sheet, spec, seed, block), spec, seed, search)


def read_material(
    table: pd.DataFrame | str | Path,
    response: str | Sequence[str] | None,
    factors: Sequence[str] | None,
    sheet: str | None,
    spec: SurrogateSpec,
    seed: int,
    block: str | None = None,
) -> Material:
    responses, factors = ([names] if isinstance(names, str) else names for names in (response, factors))
    if isinstance(table, pd.DataFrame) or not Path(table).is_dir():
        if not responses:
            raise InputError("name the column to predict, with --response or response=.")
        return Material(load_dataset(table, responses, factors, block=block, sheet=sheet))
    if block is not None:
        raise InputError(f"{table} is a folder, and a solver's runs have no blocks.")
    if sheet is not None:
        raise InputError(f"{table} is a folder, so it has no sheet '{sheet}'.")
    return campaign_material(Results.open(Path(table)), responses, factors, spec.model in USING_FIELDS, seed)


def train_on(
    material: Material,
    spec: SurrogateSpec,
    seed: int,
    search: Tuner | None = None,
    validate: bool = True,
    progress: bool = False,
) -> Trained:
    """Fit what `spec` asks for. Without `validate`, it cross-validates only where the model or `spec` needs that."""
    dataset, name, folds = material.dataset, spec.model, spec.folds
    search = search or tuner_of(spec)
    ranking, predicted, skipped = None, None, dict[str, str]()
    with threadpool_limits(1):
        if name == ALL:
            folds = folds or shared_folds(material)
            tried, skipped = try_all(material, spec, seed, search, progress)
            ranking = ranked({model: one.scores for model, one in tried.items()})
            name = next(one for one in ranking.index if one in tried)
            predicted = choice_held_out(tried, dataset, dataset.responses, seed)
        learner, sets = learning(material, spec, name, search)
        with blame(dataset.source):
            if folds and predicted is None:
                predicted = held_out_of(learner, sets, seed, folds)
            fields, layout = (material.fields, material.layout) if sets[0].fields else (None, None)
            model = models.fit(
                dataset, learner, seed, fields=fields, layout=layout, validate=validate, predicted=predicted
            )
            if fields and name != FIELD:
                name, model = _settled(model, material, seed, validate, spec.folds)
            if material.every_run is not None:
                model = replace(
                    model, coverages=coverages_of(replace(material.every_run, responses=dataset.responses), seed)
                )
        paper_protocol, paper = _by_paper(learner, sets, spec, seed, material.deterministic)
    notes = [*_choices(learner), *(() if model.scores is None else no_better_than_mean(model.scores))]
    model = replace(model, notes=(*model.notes, *notes))
    ways = dict.fromkeys(describe_folds(data, folds or default_folds(learner, data)) for data in sets)
    protocol = " or ".join(ways) + CHOSEN_INSIDE * (ranking is not None)
    return Trained(model, name, dataset, protocol, ranking, skipped, paper_protocol, paper, predicted)


def learning(
    material: Material, spec: SurrogateSpec, name: str, search: Tuner | None
) -> tuple[Learner, list[Training]]:
    """The named model as `spec` sets it up, and what it learns from."""
    learner = spec.learner(name, search)
    if material.fields and is_default(spec) and not search:
        learner = FieldOrScalar()
    elif name != FIELD:
        material = Material(material.dataset)
    elif not material.fields:
        raise InputError(
            f"{material.dataset.source} has no fields to learn; fit a folder made by 'surrofem simulate --fields'."
        )
    return learner, _sets(material, learner.joint)


def is_default(spec: SurrogateSpec) -> bool:
    return spec.model == "auto" and not (spec.options or spec.tune or spec.is_searched)


def _settled(
    model: Surrogate, material: Material, seed: int, validate: bool, folds: int | None
) -> tuple[str, Surrogate]:
    """What the default came to. Responses that do without the fields learn from every run, not from their sample."""
    parts = [(names, one) for names, one in model.predictors if isinstance(one, FieldPredictor)]
    name = FIELD if any(one.reduces for _, one in parts) else "auto"
    units = {response: model.units[response] for _, one in parts for response in one.scalars}
    every = material.every_run
    if every is None or every.table[list(units)].notna().any(axis=1).sum() <= len(material.dataset.table):
        return name, model
    rest = models.fit(replace(every, responses=units), make_learner("auto"), seed, validate=validate, folds=folds)
    scalars = {names[0]: one for names, one in rest.predictors}
    predictors = tuple(
        (names, replace(one, scalars={key: scalars[key] for key in one.scalars})) for names, one in parts
    )
    scores = (
        None
        if model.scores is None
        else pd.concat([model.scores.drop(index=list(units)), rest.scores]).loc[model.responses]
    )
    return name, replace(model, predictors=predictors, scores=scores, held_out={**model.held_out, **rest.held_out})


def shared_folds(material: Material) -> int:
    """How many folds models get where they are compared."""
    return fold_count(_sets(material, True)[0])


def predict_file(model: Surrogate, table: Path, path: Path, sheet: str | None, force: bool) -> dict[str, int]:
    """Write `table` with its predictions, a block at a time. Returns how many rows there are, and are extrapolated."""
    check_replaceable(path, force)
    counts = {"rows": 0, "extrapolated": 0}

    def blocks() -> Iterator[pd.DataFrame]:
        for block in read_blocks(table, PREDICTED_ROWS, sheet):
            predicted = model.predict(block, str(table))
            counts["rows"] += len(block)
            counts["extrapolated"] += int(predicted["extrapolated"].sum())
            yield predicted

    write_table(blocks(), path, force)
    return counts


def _sets(material: Material, joint: bool) -> list[Training]:
    with blame(material.dataset.source):
        return training_sets(material.dataset, joint, material.fields or None, material.layout)


def try_all(
    material: Material, spec: SurrogateSpec, seed: int, search: Tuner | None, progress: bool
) -> tuple[dict[str, Candidate], dict[str, str]]:
    """Each model cross-validated, or else why it is not, such as a missing extra."""
    tried, skipped, folds = {}, {}, spec.folds or shared_folds(material)
    names = [name for name in LEARNERS if name != FIELD or material.fields]
    with progress_bar("Comparing", len(names), progress) as advance:
        for name in names:
            try:
                learner, sets = learning(material, spec, name, search)
                tried[name] = Candidate(learner, sets, held_out_of(learner, sets, seed, folds))
            except InputError as error:
                skipped[name] = str(error)
            advance(1)
    if not tried:
        raise InputError(skipped["auto"])
    return tried, skipped


def _by_paper(
    learner: Learner, sets: Sequence[Training], spec: SurrogateSpec, seed: int, together: bool
) -> tuple[str, pd.DataFrame | None]:
    folds, share = spec.paper_folds, spec.paper_split
    if not (folds or share):
        return "", None
    tables = [
        paper_scores(learner, data, random_stream(seed, "paper"), folds, share, spec.repeats, together) for data in sets
    ]
    way = f"{100 * (1 - share):.3g}/{100 * share:.3g} split" if share else f"{folds} folds"
    repeated = "copies of a run together" if together else "ignoring replicates"
    return f"{way} of random rows, {repeated}, median of {spec.repeats}", pd.concat(tables)


def _choices(learner: Learner) -> Iterator[str]:
    for responses, options in (learner.chosen if isinstance(learner, Tuned) else {}).items():
        values = ", ".join(f"{name} = {value}" for name, value in options.items())
        yield f"Tuning chose {values} for {', '.join(responses)}."

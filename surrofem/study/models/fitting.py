"""From training data to a cross-validated surrogate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd
from threadpoolctl import threadpool_limits

from surrofem.core.errors import InputError, blame
from surrofem.core.progress import progress_bar
from surrofem.core.protocols import random_stream
from surrofem.study.file.tuners import tuner_of
from surrofem.study.models.training_data import TrainingData
from surrofem.surrogate import model as models
from surrofem.surrogate.fields.choice import FieldOrScalar
from surrofem.surrogate.fields.predictor import FieldPredictor
from surrofem.surrogate.learner import Learner, Training
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.region.extrapolation import coverages_of
from surrofem.surrogate.registry import LEARNERS, make_learner
from surrofem.surrogate.scoring.crossvalidation import (
    Map,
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


def train_on(
    training: TrainingData,
    spec: SurrogateSpec,
    seed: int,
    search: Tuner | None = None,
    validate: bool = True,
    progress: bool = False,
    each: Map = map,
) -> Trained:
    """Fit what `spec` asks for. Without `validate`, it cross-validates only where the model or `spec` needs that."""
    dataset, name, folds = training.dataset, spec.model, spec.folds
    search = search or tuner_of(spec)
    ranking, predicted, skipped = None, None, dict[str, str]()
    with threadpool_limits(1):
        if name == ALL:
            folds = folds or shared_folds(training)
            tried, skipped = try_all(training, spec, seed, search, progress, each)
            ranking = ranked({model: one.scores for model, one in tried.items()})
            name = next(one for one in ranking.index if one in tried)
            predicted = choice_held_out(tried, dataset, dataset.responses, seed)
        learner, sets = learning(training, spec, name, search)
        with blame(dataset.source):
            if folds and predicted is None:
                predicted = held_out_of(learner, sets, seed, folds, each)
            fields, layout = (training.fields, training.layout) if sets[0].fields else (None, None)
            model = models.fit(
                dataset, learner, seed, fields=fields, layout=layout, validate=validate, predicted=predicted, each=each
            )
            if fields and name != FIELD:
                name, model = _settled(model, training, seed, validate, spec.folds)
            if training.every_run is not None:
                every_run = replace(training.every_run, responses=dataset.responses)
                model = replace(model, coverages=coverages_of(every_run, seed))
        paper_protocol, paper = _by_paper(learner, sets, spec, seed, training.deterministic)
    notes = [*_choices(learner), *(() if model.scores is None else no_better_than_mean(model.scores))]
    model = replace(model, notes=(*model.notes, *notes), margins=tuple(training.margins))
    ways = dict.fromkeys(describe_folds(data, folds or default_folds(learner, data)) for data in sets)
    protocol = " or ".join(ways) + CHOSEN_INSIDE * (ranking is not None)
    return Trained(model, name, dataset, protocol, ranking, skipped, paper_protocol, paper, predicted)


def learning(
    training: TrainingData, spec: SurrogateSpec, name: str, search: Tuner | None
) -> tuple[Learner, list[Training]]:
    """The named model as `spec` sets it up, and what it learns from."""
    learner = spec.learner(name, search)
    if training.fields and is_default(spec) and not search:
        learner = FieldOrScalar()
    elif name != FIELD:
        training = TrainingData(training.dataset)
    elif not training.fields:
        raise InputError(
            f"{training.dataset.source} has no fields to learn; fit a folder made by 'surrofem simulate --fields'."
        )
    return learner, _sets(training, learner.joint)


def is_default(spec: SurrogateSpec) -> bool:
    return spec.model == "auto" and not (spec.options or spec.tune or spec.is_searched)


def _settled(
    model: Surrogate, training: TrainingData, seed: int, validate: bool, folds: int | None
) -> tuple[str, Surrogate]:
    """What the default came to. Responses that do without the fields learn from every run, not from their sample."""
    parts = [(names, one) for names, one in model.predictors if isinstance(one, FieldPredictor)]
    name = FIELD if any(one.reduces for _, one in parts) else "auto"
    units = {response: model.units[response] for _, one in parts for response in one.scalars}
    every = training.every_run
    if every is None or every.table[list(units)].notna().any(axis=1).sum() <= len(training.dataset.table):
        return name, model
    rest = models.fit(replace(every, responses=units), make_learner("auto"), seed, validate=validate, folds=folds)
    scalars = {names[0]: one for names, one in rest.predictors}
    predictors = tuple(
        (names, replace(one, scalars={key: scalars[key] for key in one.scalars})) for names, one in parts
    )
    if (scores := model.scores) is not None:
        scores = pd.concat([scores.drop(index=list(units)), rest.scores]).loc[model.responses]
    return name, replace(model, predictors=predictors, scores=scores, held_out={**model.held_out, **rest.held_out})


def shared_folds(training: TrainingData) -> int:
    """How many folds models get where they are compared."""
    return fold_count(_sets(training, True)[0])


def _sets(training: TrainingData, joint: bool) -> list[Training]:
    with blame(training.dataset.source):
        return training_sets(training.dataset, joint, training.fields or None, training.layout)


def try_all(
    training: TrainingData, spec: SurrogateSpec, seed: int, search: Tuner | None, progress: bool, each: Map = map
) -> tuple[dict[str, Candidate], dict[str, str]]:
    """Each model cross-validated, or else why it is not, such as a missing extra."""
    tried, skipped, folds = {}, {}, spec.folds or shared_folds(training)
    names = [name for name in LEARNERS if name != FIELD or training.fields]
    with progress_bar("Comparing", len(names), progress) as advance:
        for name in names:
            try:
                learner, sets = learning(training, spec, name, search)
                tried[name] = Candidate(learner, sets, held_out_of(learner, sets, seed, folds, each))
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

"""Further models of the same runs, each fitted and scored on its own so that workers cannot change the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd
from threadpoolctl import threadpool_limits

from surrofem.core.errors import InputError, MissingExtraError, blame
from surrofem.core.progress import progress_bar
from surrofem.report.findings import Findings, Trial
from surrofem.study.file.sections import BEST, SURROGATE, TrialSpec
from surrofem.study.file.study_file import StudyFile
from surrofem.study.file.tuners import tuner_of
from surrofem.study.models.fitters import Fitters
from surrofem.study.models.fitting import CHOSEN_INSIDE, USING_FIELDS, learning, shared_folds, train_on, try_all
from surrofem.study.models.training_data import TrainingData
from surrofem.surrogate.model import scored
from surrofem.surrogate.registry import make_learner
from surrofem.surrogate.scoring.metrics import no_better_than_mean
from surrofem.surrogate.scoring.ranking import Candidate, choice_held_out, ranked, standing
from surrofem.surrogate.spec import ALL, SurrogateSpec
from surrofem.surrogate.trained import Trained


@dataclass(frozen=True)
class Models:
    """The study's surrogate and its trials."""

    trained: Trained
    trials: tuple[Trial, ...]
    best_trial: str
    notes: tuple[str, ...] = ()


def fit_models(
    file: StudyFile, training: TrainingData, seed: int, workers: int | None, progress: bool, validate: bool = True
) -> Models:
    """The trials and the study's own surrogate, which may be one of them."""
    with Fitters(workers) as fitters:
        with blame(file.path):
            trials = _run_trials(file.each_trial, training, seed, fitters, progress)
        best = _best(trials)
        if best and BEST in (file.chosen, *(figure.trial for figure in (file.paper.figures if file.paper else ()))):
            trials = _with_choice_scored(file.each_trial, trials, best, training, seed)
        spec, notes = file.surrogate, tuple[str, ...]()
        if file.chosen is not None:
            name, trained = _trial_named(trials, best, file.chosen)
            if trained is not None:
                return Models(trained, trials, best)
            spec = SurrogateSpec()
            notes = (f"The default model is the surrogate, because the trial '{name}' was skipped.",)
        return Models(train_on(training, spec, seed, None, validate, progress, fitters.map), trials, best, notes)


def model_named(models: Models | Findings, name: str) -> tuple[str, Trained | None]:
    """The name that a reference stands for, and its model unless that was skipped."""
    return (name, models.trained) if name == SURROGATE else _trial_named(models.trials, models.best_trial, name)


def _trial_named(trials: Sequence[Trial], best: str, name: str) -> tuple[str, Trained | None]:
    found = best or name if name == BEST else name
    trained = next((trial.trained for trial in trials if trial.name == found), None)
    return found, (trained and trained.as_best) or trained if name == BEST else trained


def surrogate_specs(file: StudyFile) -> list[SurrogateSpec]:
    """The study's surrogate, or the trials among which it is picked."""
    if file.chosen is None:
        return [file.surrogate]
    return [one for one in file.each_trial if (not one.baseline if file.chosen == BEST else one.name == file.chosen)]


def settled_spec(specs: Sequence[SurrogateSpec], training: TrainingData, seed: int) -> SurrogateSpec:
    """The one model that `surrogate_specs` come to on these runs, for a search, which reports no scores."""
    plain = [spec.model_copy(update={"paper_folds": None, "paper_split": None}) for spec in specs]
    if plain[0].model == ALL:
        name = standing(try_all(training, plain[0], seed, tuner_of(plain[0]), False)[0]).index[0]
        tuning = {} if make_learner(name).grid else {"tune": False, "tuner": None, "tuner_budget": None}
        return plain[0].model_copy(update={"model": name, "folds": None, **tuning})
    if not isinstance(plain[0], TrialSpec):
        return plain[0].model_copy(update={"folds": None})
    trials = [
        spec.model_copy(update={"responses": (), "baseline": False}) for spec in plain if isinstance(spec, TrialSpec)
    ]
    best = _best(_run_trials(trials, training, seed, Fitters(1), False))
    return next((spec.model_copy(update={"folds": None}) for spec in trials if spec.name == best), SurrogateSpec())


def _run_trials(
    specs: Sequence[TrialSpec], training: TrainingData, seed: int, fitters: Fitters, progress: bool
) -> tuple[Trial, ...]:
    if not specs:
        return ()
    folds = shared_folds(training)
    jobs = [(spec.model_copy(update={"folds": spec.folds or folds}), _part(training, spec)) for spec in specs]
    with progress_bar("Trying models", len(specs), progress) as advance:
        return tuple(fitters.map(lambda job: _try(job[0], job[1], seed), jobs, advance))


def _part(training: TrainingData, spec: TrialSpec) -> TrainingData:
    """What one trial learns from."""
    dataset = training.dataset
    if spec.responses:
        dataset = replace(dataset, responses={name: dataset.responses[name] for name in spec.responses})
    training = replace(training, dataset=dataset)
    return training if spec.model in USING_FIELDS else replace(training, fields={}, layout=None)


def _try(spec: TrialSpec, training: TrainingData, seed: int) -> Trial:
    trial = Trial(spec.name, spec.model, spec.tuner or "", spec.baseline)
    try:
        return replace(trial, trained=train_on(training, spec, seed))
    except MissingExtraError as error:
        return replace(trial, skipped=str(error))
    except InputError as error:
        raise InputError(f"the trial '{spec.name}': {error}") from None


def _with_choice_scored(
    specs: Sequence[TrialSpec], trials: Sequence[Trial], best: str, training: TrainingData, seed: int
) -> tuple[Trial, ...]:
    """The trials, of which the `best` also has the scores of picking a best one inside each fold."""
    candidates, winner = {}, next(trial.trained for trial in trials if trial.name == best)
    for spec, trial in zip(specs, trials, strict=True):
        if not trial.baseline and trial.trained is not None and trial.trained.predicted is not None:
            learner, sets = learning(_part(training, spec), spec, spec.model, tuner_of(spec))
            candidates[trial.name] = Candidate(learner, sets, trial.trained.predicted)
    assert winner is not None and winner.model.scores is not None
    shared = [name for name in winner.model.responses if all(name in one.predicted for one in candidates.values())]
    with threadpool_limits(1):
        predicted = candidates[best].predicted | choice_held_out(candidates, training.dataset, shared, seed)
    model = scored(winner.model, candidates[best].sets, predicted, seed)
    assert model.scores is not None
    outdated = set(no_better_than_mean(winner.model.scores))
    notes = (*(note for note in model.notes if note not in outdated), *no_better_than_mean(model.scores))
    as_best = replace(winner, model=replace(model, notes=notes), protocol=winner.protocol + CHOSEN_INSIDE)
    return tuple(replace(one, trained=replace(winner, as_best=as_best)) if one.name == best else one for one in trials)


def _best(trials: Sequence[Trial]) -> str:
    """By the responses that all candidates share; where they share none, no trial is the best."""
    scores: dict[str, pd.DataFrame] = {}
    for trial in trials:
        if not trial.baseline and trial.trained is not None and trial.trained.model.scores is not None:
            scores[trial.name] = trial.trained.model.scores
    shared = sorted(set.intersection(*(set(table.index) for table in scores.values()))) if scores else []
    if not shared:
        return ""
    order = ranked({name: table.loc[shared] for name, table in scores.items()}).index
    return next(name for name in order if name in scores)

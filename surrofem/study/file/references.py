"""Checking the names by which a study's sections refer to one another, before any long work."""

from collections.abc import Collection, Iterator

from surrofem.core.errors import InputError, blame, suggest
from surrofem.core.factors import Space
from surrofem.core.terms import model_terms
from surrofem.study.file.sections import BEST, OPTIMUM, SURROGATE, FigureSpec
from surrofem.study.file.study_file import StudyFile
from surrofem.study.file.tuners import tuner_of
from surrofem.surrogate.registry import make_learner
from surrofem.surrogate.scoring.metrics import ERRORS

ANOVA_VALUES = ("F", "p", "df", "sum_of_squares", "mean_square")
SEARCH_VALUES = ("objective", "evaluations")


def among(name: str, known: Collection[str], where: str, what: str) -> None:
    if name not in known:
        raise InputError(f"{where}: there is no {what} '{name}'; {suggest(name, known)}")


def check_references(file: StudyFile) -> None:
    """What can be checked from the file alone."""
    trials = [one.name for one in file.each_trial]
    _distinct([*trials, *(one.name for one in file.imports)], (SURROGATE, BEST), "trials and imports")
    _distinct([one.name for one in file.each_search], (OPTIMUM,), "searches")
    models = [SURROGATE, *trials, *([BEST] if any(not one.baseline for one in file.trials) else ())]
    for at, trial in enumerate(file.trials, 1):
        for one in trial.each():
            search = tuner_of(one, f"trials[{at}].{'tuners' if trial.tuners else 'tuner'}")
            make_learner(one.model, one.options, f"trials[{at}].options")
            with blame(f"trials[{at}]"):
                one.learner(one.model, search)
    for at, entry in enumerate(file.searches, 1):
        among(entry.trial, models, f"searches[{at}].trial", "trial")
        if file.optimize is not None and file.optimize.most_failing is not None:
            raise InputError(f"searches[{at}]: a search of a model cannot meet a limit on failure_probability.")
        if file.optimize is None or file.optimize.combine == "pareto":
            raise InputError(f"searches[{at}]: a search needs an [optimize] section with one objective.")
    for key in ("trials", "equations"):
        for name in getattr(file.explain, key):
            among(name, models, f"explain.{key}", "trial")
    _check_methods(file)
    for where, figure in figures(file):
        _check_figure(file, figure, where, models)


def check_columns(file: StudyFile, space: Space, responses: Collection[str]) -> None:
    """What needs the factors and responses, which a table or a solver may be the first to name."""
    for at, trial in enumerate(file.trials, 1):
        for name in trial.responses:
            among(name, responses, f"trials[{at}].responses", "response")
    for name in sorted(file.goal({}).names) if file.trials and file.optimize else ():
        among(name, [*space.numeric, *responses], "optimize", "numeric factor or response")
    if (analysis := file.analysis) is not None:
        for key in ("responses", "error_sd"):
            for name in getattr(analysis, key) or ():
                among(name, responses, f"analysis.{key}", "response")
        for name in (responses if analysis.responses is None else analysis.responses) if analysis.error_sd else ():
            if name not in analysis.error_sd:
                raise InputError(f"analysis.error_sd: give one for {name} too.")
        if analysis.model is not None:
            with blame("analysis.model"):
                model_terms(space, analysis.model)
    own = {trial.name: trial.responses for trial in file.each_trial}
    candidates = [set(trial.responses or responses) for trial in file.trials if not trial.baseline]
    used = [file.chosen, *file.explain.trials, *file.explain.equations, *(one.trial for one in file.searches)]
    if BEST in [*used, *(one.trial for _, one in figures(file))] and not set.intersection(*candidates):
        raise InputError("trials: they have no response in common, so none is 'best'; name one instead.")
    if file.chosen is not None and file.optimize is not None:
        predicted = set.intersection(*candidates) if file.chosen == BEST else {*(own[file.chosen] or responses)}
        if needed := (set(responses) - predicted) & file.goal({}).names:
            raise InputError(
                f"surrogate.model: '{file.chosen}' does not predict {min(needed)}, which [optimize] needs."
            )
    imported = [one.name for one in file.imports]
    for where, figure in figures(file):
        if figure.response is not None and figure.trial not in imported:
            among(figure.response, own.get(figure.trial) or responses, f"{where}.response", "response")
        if figure.factor is not None and figure.trial not in imported:
            among(figure.factor, space, f"{where}.factor", "factor")
        if figure.search is not None and figure.value is not None:
            among(figure.value, [*SEARCH_VALUES, *space, *responses], f"{where}.value", "value")


def figures(file: StudyFile) -> Iterator[tuple[str, FigureSpec]]:
    """The paper's figures, each with its key path."""
    for at, figure in enumerate(file.paper.figures if file.paper else (), 1):
        yield f"paper.figures[{at}]", figure


def _distinct(names: list[str], reserved: Collection[str], where: str) -> None:
    for at, name in enumerate(names):
        if name in reserved or name in names[:at]:
            raise InputError(f"{where}: the name '{name}' is taken; give each its own.")


def _check_methods(file: StudyFile) -> None:
    lists = {f"imports[{at}]": one.methods or () for at, one in enumerate(file.imports, 1)}
    if "methods" in file.explain.model_fields_set:
        lists["explain"] = file.explain.methods
    for where, methods in lists.items():
        from surrofem.surrogate.explain.explanation import METHODS

        for name in methods:
            among(name, METHODS, f"{where}.methods", "method")
    if file.explain.row is not None and "shap" not in file.explain.methods:
        raise InputError("explain.row: only shap explains one row; add that method, or leave out the row.")


def _check_figure(file: StudyFile, figure: FigureSpec, where: str, models: list[str]) -> None:
    if figure.metric is not None:
        among(figure.metric, ERRORS, f"{where}.metric", "metric")
        among(figure.trial, models, f"{where}.trial", "trial")
        if figure.on == "confirmation" and (file.data is None or file.data.confirmation is None):
            raise InputError(f"{where}.on: the study has no data.confirmation.")
    if figure.search is not None:
        known = [*(one.name for one in file.each_search), *([OPTIMUM] if file.optimize else ())]
        among(figure.search, known, f"{where}.search", "search")
    if figure.term is not None:
        among(figure.value or "F", ANOVA_VALUES, f"{where}.value", "value")
    if figure.importance is not None:
        explained = dict.fromkeys([SURROGATE, *file.explain.trials], file.explain.methods)
        explained |= {one.name: file.explain.methods if one.methods is None else one.methods for one in file.imports}
        among(figure.trial, explained, f"{where}.trial", "explained model")
        measures = [one for name in explained[figure.trial] for one in _MEASURES.get(name, (name,))]
        among(figure.importance, measures, f"{where}.importance", "measure")
    if figure.row is not None and (file.optimize is None or file.optimize.combine == "pareto"):
        raise InputError(f"{where}.row: a run's objective needs an [optimize] section with one objective.")


_MEASURES = {"sobol": ("sobol-first", "sobol-total")}

"""Every method's answer as tidy tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from surrofem.core.errors import InputError, suggest
from surrofem.core.protocols import DEFAULT_SEED, random_stream
from surrofem.core.tables import given_table
from surrofem.surrogate.explain.internals import INTERNAL, Inapplicable
from surrofem.surrogate.explain.rows import Rows, background_points
from surrofem.surrogate.explain.shapley import affordable_rows, shap_values
from surrofem.surrogate.explain.sobol import Values, sobol_indices, spread_points
from surrofem.surrogate.model import Surrogate
from surrofem.surrogate.training import table_of

METHODS = ("sobol", "permutation", "shap", *INTERNAL)
MOST_FACTORS = 200
_SHAP_ROWS, _SHUFFLED_CELLS, _PROBES = 100, 10_000, 512
_FEWEST_HOLDING = 0.1  # of the ranges; with less, too few sampled pairs of layouts hold
_IMPORTANCE = ["response", "measure", "factor", "importance", "error"]
_SHAP = ["response", "row", "factor", "value", "position", "shap", "error", "base", "prediction"]
SHUFFLES = 10


@dataclass(frozen=True, eq=False)
class Explanation:
    """What a surrogate depends on. An `error` is a standard error of sampling, not of the model.

    `importance` has response, measure, factor, importance and error. A measure is a method's name, except that
    sobol gives sobol-first and sobol-total. `shap` has response, row (from 1), factor, value, position (of the value
    from 0 to 1 in the factor's range; NaN for a category), shap, error, base and prediction. `skipped` says why a
    method does not apply.
    """

    importance: pd.DataFrame
    shap: pd.DataFrame
    units: Mapping[str, str]
    skipped: Mapping[str, str]
    notes: tuple[str, ...]


def explain(
    surrogate: Surrogate,
    methods: str | Sequence[str] | None = None,
    table: pd.DataFrame | str | Path | None = None,
    seed: int = DEFAULT_SEED,
    *,
    row: int | None = None,
    source: str = "the table",
    lenient: bool = False,
    quick: bool = False,
) -> Explanation:
    """Explain by the named `METHODS`, or by all that apply. Naming one that does not apply is an error.

    Permutation importance and SHAP use a sample of the rows of `table`, or else of the model's examples. The table's
    `row`, counted from 1, is sure to have SHAP values. `source` names the table in messages. `lenient` skips a named
    method that does not apply, and `quick` gives Sobol indices to about 0.02 from far fewer predictions.
    """
    named = [methods] if isinstance(methods, str) else list(methods or ())
    chosen = list(dict.fromkeys(named or METHODS))
    _check(surrogate, chosen, row)
    if table is not None:
        table, source = given_table(table, source)
    rows = Rows.of(surrogate, table, source, row)
    parts, skipped = [], {}
    notes: list[str] = []
    shap = pd.DataFrame(columns=_SHAP)
    for method in (one for one in chosen if one in INTERNAL):
        try:
            parts += list(_internal(surrogate, method))
        except Inapplicable as reason:
            if named and not lenient:
                raise InputError(f"{method} does not apply: {reason}") from None
            skipped[method] = str(reason)
    general: list[pd.DataFrame] = []
    with threadpool_limits(1):
        if "sobol" in chosen:
            general += _sobol(surrogate, random_stream(seed, "sobol"), notes, quick)
        if "permutation" in chosen:
            general += _permutation(surrogate, rows, random_stream(seed, "permutation"), notes)
        if "shap" in chosen:
            shap = _shap(surrogate, rows, random_stream(seed, "shap"), notes)
            sizes = shap.assign(importance=shap["shap"].abs()).groupby(["response", "factor"], sort=False)
            general.append(sizes["importance"].mean().reset_index().assign(measure="shap", error=np.nan))
    importance = pd.concat([*general, *parts] or [pd.DataFrame(columns=_IMPORTANCE)], ignore_index=True)[_IMPORTANCE]
    return Explanation(importance, shap, dict(surrogate.units), skipped, tuple(notes))


def _check(surrogate: Surrogate, methods: Sequence[str], row: int | None) -> None:
    for method in methods:
        if method not in METHODS:
            raise InputError(f"there is no method '{method}'; {suggest(method, METHODS)}")
    if row is not None and "shap" not in methods:
        raise InputError("only shap explains one row; add that method, or leave out the row.")
    if len(surrogate.space) > MOST_FACTORS:
        raise InputError(f"the model has {len(surrogate.space)} factors, and at most {MOST_FACTORS} can be explained.")


def _tidy(
    surrogate: Surrogate, measure: str, responses: Sequence[str], sizes: np.ndarray, errors: np.ndarray | None = None
) -> pd.DataFrame:
    """Rows of `Explanation.importance`, from arrays shaped (factors, responses)."""
    index = pd.MultiIndex.from_product([list(responses), list(surrogate.space)], names=["response", "factor"])
    error = np.nan if errors is None else errors.T.ravel()
    return index.to_frame(index=False).assign(measure=measure, importance=sizes.T.ravel(), error=error)


def _internal(surrogate: Surrogate, method: str) -> Iterator[pd.DataFrame]:
    for responses, predictor in surrogate.predictors:
        sizes = INTERNAL[method](predictor, len(surrogate.space))
        yield _tidy(surrogate, method, responses, np.broadcast_to(sizes, (len(sizes), len(responses))))


def _sobol(surrogate: Surrogate, rng: np.random.Generator, notes: list[str], quick: bool) -> list[pd.DataFrame]:
    space = surrogate.space
    margins = _margins(surrogate, notes)
    indices, errors = sobol_indices(surrogate.values, space, rng, quick, margins)
    probes = spread_points(space, rng.random((_PROBES, len(space))))
    if (outside := np.mean(surrogate.remoteness(probes) > 1)) > 0.1:
        notes.append(
            f"Sobol indices span the whole ranges, and the model extrapolates in {100 * outside:.0f} % of them."
        )
    measures = zip(("sobol-first", "sobol-total"), indices, errors, strict=True)
    return [_tidy(surrogate, measure, surrogate.responses, index, error) for measure, index, error in measures]


def _margins(surrogate: Surrogate, notes: list[str]) -> list[int]:
    """The numbers of the responses that keep Sobol indices to layouts that hold, if some do not and enough do."""
    if not (margins := [at for at, name in enumerate(surrogate.responses) if name in surrogate.margins]):
        return []
    unit = random_stream(DEFAULT_SEED, "holding").random((_PROBES, len(surrogate.space)))
    share = (surrogate.values(spread_points(surrogate.space, unit))[:, margins] >= 0).all(axis=1).mean()
    if share < _FEWEST_HOLDING:
        notes.append("So few layouts hold that Sobol indices also count those that do not, which are not physical.")
        return []
    if share < 1:
        notes.append(f"Sobol indices count only the layouts that hold: about {100 * share:.0f} % of the ranges.")
    return margins


def _permutation(surrogate: Surrogate, rows: Rows, rng: np.random.Generator, notes: list[str]) -> list[pd.DataFrame]:
    taken = rows.sample(max(100, _SHUFFLED_CELLS // len(surrogate.space)), rng)
    measured = rows.measured[taken]
    for name, unknown in zip(surrogate.responses, np.isnan(measured).all(axis=0), strict=True):
        if unknown and rows.given:
            notes.append(f"With no measured {name}, its permutation importance is the change in the predictions.")
    if len(taken) == 1:
        notes.append("One row cannot be shuffled, so every permutation importance is 0.")
    rises, errors = permutation_importance(surrogate.values, rows.points[taken], measured, rng)
    return [_tidy(surrogate, "permutation", surrogate.responses, rises, errors)]


def _shap(surrogate: Surrogate, rows: Rows, rng: np.random.Generator, notes: list[str]) -> pd.DataFrame:
    space, background = surrogate.space, background_points(surrogate, rng)
    taken = rows.sample(min(_SHAP_ROWS, affordable_rows(len(space), len(background))), rng)
    if len(taken) < len(rows.points):
        notes.append(f"SHAP values are for a random {len(taken)} of the {len(rows.points):,} rows.")
    points = rows.points[taken]
    values, errors = shap_values(surrogate.values, points, background, rng)
    low, high = np.array([(np.nan, np.nan) if one.categorical else one.bounds for one in space.values()]).T
    columns = {
        "value": table_of(points, space).to_numpy(dtype=object),
        "position": np.clip((points - low) / np.where(high > low, high - low, 1), 0, 1),
        "shap": values.transpose(2, 0, 1),
        "error": errors.transpose(2, 0, 1),
        "base": surrogate.values(background).mean(axis=0)[:, None, None],
        "prediction": surrogate.values(points).T[:, :, None],
    }
    index = pd.MultiIndex.from_product([list(surrogate.responses), taken + 1, list(space)], names=_SHAP[:3])
    flat = {name: np.broadcast_to(column, index.levshape).ravel() for name, column in columns.items()}
    return index.to_frame(index=False).assign(**flat)


def permutation_importance(
    values: Values, points: np.ndarray, measured: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rise in root-mean-square error (factors, responses), and its standard error over the shuffles.

    `measured` is (rows, responses), NaN where unknown. A response with no values is judged by its own predictions.
    """
    predicted = values(points)
    truth = np.where(np.isnan(measured).all(axis=0), predicted, measured)

    def error(guess: np.ndarray) -> np.ndarray:
        return np.sqrt(np.nanmean((guess - truth) ** 2, axis=-2))

    rises = []
    for factor, column in enumerate(points.T):
        shuffled = np.tile(points, (SHUFFLES, 1))
        shuffled[:, factor] = rng.permuted(np.tile(column, (SHUFFLES, 1)), axis=1).ravel()
        rises.append(error(values(shuffled).reshape(SHUFFLES, *predicted.shape)) - error(predicted))
    return np.mean(rises, axis=1), np.std(rises, axis=1, ddof=1) / np.sqrt(SHUFFLES)

"""The field model's learner: which fields to learn, from which runs, and in which order."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from surrofem.core.fields import Reduction
from surrofem.surrogate.fields.field import Driver
from surrofem.surrogate.fields.fitting import Drivers, Fitted, Probes, fit_holding, fit_large, fit_small
from surrofem.surrogate.fields.predictor import FieldPredictor, driven
from surrofem.surrogate.fields.process import MOST_ROWS
from surrofem.surrogate.fields.snapshots import Snapshots
from surrofem.surrogate.learner import Learner, Training
from surrofem.surrogate.registry import make_learner
from surrofem.surrogate.scaling import Encoder

LEAST_ROWS = 4
DRIVING_ERROR = 0.3  # a small field drives the others if it is predicted at least this well
DRIVING_MODES, MOST_DRIVING = 8, 3
PROBES = 1500
LOST, ROUNDED = 0.02, 1e-4  # a field may miss its responses by these shares of their spread and their size
SMOOTH = 0.1  # fields that are all predicted this well have no jump
LEAST_HOLDING = 12  # runs, to learn from them alone

LeftOut = dict[str, np.ndarray]  # by response, each row as the other rows predict it


class FieldModel(Learner):
    """Learns the simulator's fields and reduces them. A response that reduces none gets the `auto` model."""

    joint: ClassVar[bool] = True

    def fit(self, data: Training, rng: np.random.Generator) -> FieldPredictor:
        return self._fit(data, rng)[0]

    def _fit(self, data: Training, rng: np.random.Generator) -> tuple[FieldPredictor, np.ndarray, LeftOut]:
        """Also the rows that the fields are learned from, and there the responses that they give."""
        distinct = np.unique(np.column_stack([data.points, data.targets]), axis=0, return_index=True)[1]
        rows = rng.permutation(distinct)[:MOST_ROWS]
        reasons = {name: _obstacle(data, name, rows) for name in data.fields}
        usable = [Snapshots.of(data, name, rows) for name, reason in reasons.items() if not reason]
        notes = [f"the field '{name}' is not learned, because {reason}" for name, reason in reasons.items() if reason]
        if usable and len(distinct) > len(rows):
            notes.append(f"the fields are learned from {len(rows):,} of the {len(distinct):,} runs")
        if not data.fields:
            notes.append("the runs have no fields")
        encoder = Encoder.of(data)
        inputs = encoder(data.points[rows])
        fits, chain = _chain(usable, inputs, data, rng)
        learned = tuple(fit.field for fit in fits)
        scalars = {}
        for name in data.responses:
            if not any(name in field.kinds for field in learned):
                scalars[name] = make_learner("auto").fit(data.alone(name), rng)
        first = chain[0] if chain else None
        model = FieldPredictor(data.responses, encoder, learned, first, scalars, tuple(notes), tuple(chain[1:]))
        return model, rows, {name: values for fit in fits for name, values in fit.responses.items()}


def _obstacle(data: Training, name: str, rows: np.ndarray) -> str:
    """Why a field cannot be learned, if it cannot."""
    if data.layout is None:
        return "the runs do not share a mesh"
    if len(rows) < LEAST_ROWS:
        return f"there are fewer than {LEAST_ROWS} distinct runs"
    if not data.fields[name].size or not np.any(data.layout.masks.get(name, True)):
        return "it is empty"
    if not all(np.isfinite(block).all() for block in Snapshots.of(data, name, rows).by_rows()):
        return "its length differs from run to run, or some runs lack it"
    if not data.layout.masks and (lost := _lost_extremes(data, name, rows, data.layout.reductions)):
        return f"the runs' common axis misses {', '.join(lost)}"
    return ""


def _lost_extremes(data: Training, name: str, rows: np.ndarray, reductions: Mapping[str, Reduction]) -> list[str]:
    """The responses that a curve no longer gives, once it is cut and interpolated to the axis of all runs."""
    lost = []
    for response, actual in zip(data.responses, data.targets[rows].T, strict=True):
        if (reduction := reductions.get(response)) is not None and reduction.field == name:
            kept = np.concatenate([reduction(data.fields[name][row : row + 1]) for row in rows])
            if np.sqrt(np.mean(np.square(kept - actual))) > LOST * actual.std() + ROUNDED * np.abs(actual).max():
                lost.append(response)
    return lost


def _chain(
    usable: list[Snapshots], inputs: np.ndarray, data: Training, rng: np.random.Generator
) -> tuple[list[Fitted], list[Driver]]:
    """The small fields that are predicted best come first, and each drives those after it."""
    drivers, chain = Drivers(inputs[:, :0], inputs[:, :0]), list[Driver]()
    small = {runs.name: runs for runs in usable if runs.small}
    fits = sorted((fit_small(runs, inputs, drivers) for runs in small.values()), key=lambda fit: fit.error)
    for place, fit in enumerate(fits):
        if chain:
            fits[place] = min(fit, fit_small(small[fit.field.name], inputs, drivers), key=lambda fit: fit.error)
        if len(chain) == place < min(len(usable) - 1, MOST_DRIVING) and fit.error < DRIVING_ERROR:
            fit = fits[place]
            chain.append(driver := _driver(fit))
            more = driver(fit.values), driver(fit.left_out)
            drivers = Drivers(*map(np.hstack, zip(drivers, more, strict=True)))

    probes = _probes(inputs, rng)
    probed = driven([fit.field for fit in fits], chain, probes)
    fits += [fit_large(runs, inputs, drivers, Probes(probes, probed)) for runs in usable if not runs.small]
    if data.holds is None or all(fit.error < SMOOTH for fit in fits if fit.field.sketch is None):
        return fits, chain
    for place, fit in enumerate(fits):
        runs = next(one for one in usable if one.name == fit.field.name)
        holds = data.holds[runs.rows]
        sizes = runs.kinds and {*runs.kinds.values()} <= {"max_norm", "max_abs"}  # a signed margin needs every run
        if sizes and holds.sum() >= LEAST_HOLDING and place >= len(chain):
            rival = fit_holding(runs, inputs, drivers, Probes(probes, probed), holds)
            true = data.targets[runs.rows[holds]]
            if _miss(true, data.responses, holds, rival) < _miss(true, data.responses, holds, fit):
                fits[place] = rival
    return fits, chain


def _miss(targets: np.ndarray, names: tuple[str, ...], holds: np.ndarray, fit: Fitted) -> float:
    """The mean leave-one-out errors of the runs that hold, multiplied over the field's responses."""
    return math.prod(np.abs(one[holds] - targets[:, names.index(name)]).mean() for name, one in fit.responses.items())


def _driver(fit: Fitted) -> Driver:
    """Centred on the typical run, which lies at a distance of about 1."""
    centre = np.median(fit.values, axis=0)
    distance = np.linalg.norm(fit.values - centre, axis=1, keepdims=True)
    typical = np.median(distance)
    directions = np.linalg.svd((fit.values - centre) / np.maximum(distance, typical), full_matrices=False)[2]
    return Driver(centre, directions[:DRIVING_MODES].T / typical)


def _probes(inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points all over the ranges and on their faces, and points near the runs, where a search goes on looking."""
    anywhere = rng.uniform(-1.2, 1.2, (PROBES // 2, inputs.shape[1]))
    nearby = rng.choice(inputs, PROBES // 2) + rng.normal(0, 0.15, anywhere.shape)
    return np.vstack([anywhere, nearby]).clip(1.05 * inputs.min(axis=0), 1.05 * inputs.max(axis=0))

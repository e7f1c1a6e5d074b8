"""Fitting one field: its modes, their process, the entries worth keeping, and the width of its intervals."""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from surrofem.surrogate.fields.field import Field, Peaks, Sketch, candidate_entries, deviations, extreme, standing
from surrofem.surrogate.fields.kernels import between, split
from surrofem.surrogate.fields.modes import Band, Modes, expand
from surrofem.surrogate.fields.process import ModeProcess, inverse_root
from surrofem.surrogate.fields.rational import divisor, find_denominator, unit_denominator
from surrofem.surrogate.fields.snapshots import Snapshots

SPREAD_ENTRIES = 1000  # taken evenly from a large field, so that its modes also see what is far from the extremes
SKETCH_MODES = 40
BANDS = (0, 4, 16)  # the first mode of each: leading modes are smooth and interact, later ones are local and add up
MOST_GROUPS = 6
JUDGING_ROWS = 128
LEAST_PEAK = 0.01  # of the highest in its run; lower ones are raised to it
OTHERS = 0.03  # the share of an entry's variance that is left to the other factors, and again to noise


class Drivers(NamedTuple):
    """At the training rows, (rows, drivers): as the runs gave them, and as the other rows predict them."""

    true: np.ndarray
    left_out: np.ndarray


class Probes(NamedTuple):
    """Many points all over the ranges, at which to see which entries become the extreme."""

    inputs: np.ndarray
    drivers: np.ndarray


class Fitted(NamedTuple):
    field: Field
    values: np.ndarray  # (rows, kept entries * components)
    left_out: np.ndarray  # the same, each row predicted from the others
    responses: dict[str, np.ndarray]  # (rows,), predicted likewise

    @property
    def error(self) -> float:
        """The typical leave-one-out error, as a share of the typical difference between runs."""
        miss, spread = (np.linalg.norm(self.values - one, axis=1) for one in (self.left_out, np.median(self.values, 0)))
        return float(np.median(miss) / np.median(spread)) if np.median(spread) > 0 else np.inf


def fit_holding(runs: Snapshots, inputs: np.ndarray, drivers: Drivers, probes: Probes, holds: np.ndarray) -> Fitted:
    """A robust fit to the runs that hold, for a field that soars towards their border and jumps there.

    Its intervals and leave-one-out errors are those of all runs.
    """
    some = replace(runs, rows=runs.rows[holds]), inputs[holds], Drivers(*(one[holds] for one in drivers))
    field = (fit_small(*some, True) if runs.small else fit_large(*some, probes, True)).field
    field = replace(field, process=field.process.among(inputs, drivers.true, holds))
    return _calibrated(field, runs.at(field.kept), inputs, drivers)


def fit_small(runs: Snapshots, inputs: np.ndarray, drivers: Drivers, robust: bool = False) -> Fitted:
    everything = np.arange(len(runs.live))
    values = runs.at(everything)
    denominator = unit_denominator(inputs) if drivers.true.shape[1] else find_denominator(inputs, values)
    numerators = values * divisor(denominator, inputs)
    modes = Modes.of([numerators])
    process = ModeProcess.fit(inputs, drivers.true, modes.bands(BANDS), robust)
    field = _field(runs, process, denominator, everything, modes.basis(numerators), None)
    return _calibrated(field, values, inputs, drivers)


def fit_large(runs: Snapshots, inputs: np.ndarray, drivers: Drivers, probes: Probes, robust: bool = False) -> Fitted:
    """A sketch of the whole field, and a closer model of the entries that can be its extreme.

    A `robust` fit is of a field of sizes, and also learns its peaks.
    """
    found = [candidate_entries(kind, runs.by_rows()) for kind in runs.kinds.values()]
    near, kept = (reduce(np.union1d, (pair[side] for pair in found), np.zeros(1, int)) for side in (0, 1))
    spread = np.linspace(0, len(runs.live) - 1, SPREAD_ENTRIES).astype(int)
    modes = Modes.of(runs.by_entries(np.union1d(near, spread)))
    overall = ModeProcess.fit(inputs, drivers.true, modes.bands(BANDS, SKETCH_MODES), robust)
    sketch, rough = _sketch(runs, modes, overall, near)
    few, (means, variance) = spread[::4], overall.left_out(drivers.left_out)
    basis = modes.basis(values := runs.at(few), SKETCH_MODES)
    sketch = replace(sketch, reach=_whole_reach(expand(means, basis) - values, deviations(overall, basis, variance)))
    if runs.kinds:
        kept = np.union1d(kept, _winners(runs, near, rough, overall.predict(*probes)))
    values = runs.at(kept)
    entries = values.reshape(len(values), len(kept), -1)
    bands, basis, groups = _localised(modes, entries, inputs, drivers.true)
    peaks, kinds = None, list({*runs.kinds.values()})
    if robust and len(kinds) == 1:
        peaks, own = _peaks(standing(kinds[0], entries), runs.sheets(kept) * MOST_GROUPS + groups)
        bands += own
    process = ModeProcess.fit(inputs, drivers.true, bands, robust)
    field = _field(runs, process, unit_denominator(inputs), kept, basis, sketch)
    fit = _calibrated(field, values, inputs, drivers)
    if peaks is None:
        return fit
    true, said = (peaks.heights(standing(kinds[0], one.reshape(entries.shape))) for one in (values, fit.left_out))
    peaks = replace(peaks, gain=np.median(true / said, axis=0))
    return _calibrated(replace(field, peaks=peaks), values, inputs, drivers)


def _sketch(runs: Snapshots, modes: Modes, process: ModeProcess, near: np.ndarray) -> tuple[Sketch, np.ndarray]:
    """Also its basis at the entries `near` the extreme, in single precision."""
    basis, done = np.empty((len(process.spread) + 1, len(runs.live) * runs.components), np.float32), 0
    for block in runs.by_entries(np.arange(len(runs.live))):
        basis[:, done : (done := done + block.shape[1])] = modes.basis(block, SKETCH_MODES)
    rough = basis.reshape(len(basis), -1, runs.components).take(near, axis=1).reshape(len(basis), -1)
    scale = np.maximum(basis.max(axis=1), -basis.min(axis=1)).clip(np.finfo(np.float32).tiny)
    basis /= scale[:, None]
    return Sketch(process, basis.astype(np.float16), scale), rough


def _peaks(sizes: np.ndarray, regions: np.ndarray) -> tuple[Peaks, list[Band]]:
    """For `sizes`, (rows, kept entries), and each entry's region."""
    order = np.argsort(regions, kind="stable")
    peaks = Peaks(order, np.unique(regions[order], return_index=True)[1], np.empty(0), np.empty(0))
    heights = peaks.heights(sizes)
    logs = np.log(np.maximum(heights, LEAST_PEAK * heights.max(axis=1, keepdims=True)))
    modes = Modes.of([logs])
    return replace(peaks, basis=modes.basis(logs)), modes.bands(BANDS)


def _winners(runs: Snapshots, entries: np.ndarray, basis: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Those of `entries`, whose `basis` it is, that are an extreme for some row of `coefficients`."""
    found = []
    step = max(32, 500_000 // basis.shape[1])
    for some in np.array_split(coefficients, 1 + len(coefficients) // step):
        values = expand(some, basis).reshape(len(some), len(entries), runs.components)
        found += [extreme(kind, values)[1] for kind in runs.kinds.values()]
    return entries[np.concatenate(found)]


def _localised(
    modes: Modes, values: np.ndarray, inputs: np.ndarray, drivers: np.ndarray
) -> tuple[list[Band], np.ndarray, np.ndarray]:
    """The bands and basis of (rows, entries, components): the field's leading modes, then each local group's own.

    Also each entry's group.
    """
    groups = np.zeros(values.shape[1], int)
    bands, parts = modes.bands(BANDS[:1], BANDS[1]), [modes.basis(values.reshape(len(values), -1), BANDS[1])]
    if len(modes.energy) <= BANDS[1]:
        return bands, parts[0], groups
    residuals = values - expand(modes.coefficients, parts[0]).reshape(values.shape)
    for number, group in enumerate(local_groups(inputs, drivers, residuals)):
        groups[group] = number
        columns = residuals[:, group].reshape(len(values), -1)
        local = Modes.of([columns])
        part = np.zeros((len(local.projection), *values.shape[1:]))
        part[:, group] = local.basis(columns).reshape(len(part), len(group), -1)
        parts[0][0] += part[0].ravel()
        parts.append(part[1:].reshape(len(part) - 1, -1))
        bands += local.bands(BANDS[:1])
    return bands, np.vstack(parts), groups


def _field(
    runs: Snapshots,
    process: ModeProcess,
    denominator: np.ndarray,
    kept: np.ndarray,
    basis: np.ndarray,
    sketch: Sketch | None,
) -> Field:
    count, variance = len(basis) - 1, np.zeros((len(process.spread), len(kept)))  # any later modes are the peaks'
    variance[:count] = np.square(basis[1:] * process.spread[:count, None]).reshape(count, len(kept), -1).mean(axis=2)
    weights = np.add.reduceat(variance, process.edges[:-1]).T
    weights += 0.25 * weights.mean(axis=0)  # the extreme may lie at another entry than the predicted one
    live = np.zeros(runs.array.shape[1], bool)
    live[runs.live] = True
    return Field(
        runs.name, np.array(runs.shape), live, runs.kinds, process, denominator, kept, basis, weights, sketch, {}
    )


def _calibrated(field: Field, values: np.ndarray, inputs: np.ndarray, drivers: Drivers) -> Fitted:
    coefficients, variance = field.process.left_out(drivers.left_out)
    below, reach = divisor(field.denominator, inputs), {}
    responses = field.responses(coefficients, below, variance)
    for name, (predicted, deviation) in responses.items():
        true = extreme(field.kinds[name], values.reshape(len(values), len(field.kept), -1))[0]
        errors = np.abs(true - predicted) / np.maximum(deviation, 1e-300) * (deviation > 0)
        reach[name] = _reach(errors, tailed=field.process.extra is not None)
    left_out = field.values(coefficients, below).reshape(values.shape)
    few = slice(None, None, 1 + values.shape[1] // SPREAD_ENTRIES)
    deviation = deviations(field.process, field.basis[:, few], variance) / np.abs(below)
    field = replace(field, reach=reach, whole_reach=_whole_reach(left_out[:, few] - values[:, few], deviation))
    return Fitted(field, values, left_out, {name: both[0] for name, both in responses.items()})


def _whole_reach(errors: np.ndarray, deviation: np.ndarray) -> float:
    ratios = np.abs(errors[deviation > 0]) / deviation[deviation > 0]
    return float(np.quantile(ratios, 0.95) * (1 + 8 / len(errors))) if len(ratios) else 0.0


def _reach(errors: np.ndarray, tailed: bool) -> float:
    """How many standard deviations cover 95 % of new errors, given the leave-one-out `errors` in that unit.

    The kernels' weights have seen every row, so these errors are on the low side, the more so with few rows.
    Those of a robust fit are `tailed`, so their root mean square says nothing.
    """
    quantile = np.quantile(errors, 0.95, method="weibull")
    if tailed:
        return float(quantile)
    normal = stdtrit(len(errors), 0.975) * np.sqrt(np.mean(np.square(errors)))
    return float((normal + quantile) / 2 * (1 + 8 / len(errors)))


def local_groups(inputs: np.ndarray, drivers: np.ndarray, residuals: np.ndarray) -> list[np.ndarray]:
    """The entries of each group. `residuals`, (rows, entries, components), are what the leading modes leave.

    One factor moves a group sharply, as a clamp's position moves the nodes on its own edge. With a kernel of its own,
    the group resolves that factor as finely as all the runs together sample it.
    """
    inputs, drivers, residuals = inputs[:JUDGING_ROWS], drivers[:JUDGING_ROWS], residuals[:JUDGING_ROWS]
    joint, rough = split(between(inputs, inputs), inputs.shape[1])[:2]
    rest, size = OTHERS * (joint[3] + np.eye(len(inputs))), (1 + 0.15 * drivers @ drivers.T) ** 2
    costs = np.empty((len(rough), residuals.shape[1]))
    for cost, kernel in zip(costs, rough, strict=True):
        root = inverse_root((kernel + rest) * size)
        misfit = np.square(np.tensordot(root, residuals, 1)).sum(axis=(0, 2))
        cost[:] = len(root) * np.log(misfit + 1e-300) - 2 * np.log(np.diag(root)).sum()
    favourites = np.argsort(-np.bincount(costs.argmin(axis=0)), kind="stable")[:MOST_GROUPS]
    choice = costs[favourites].argmin(axis=0)
    return [np.flatnonzero(choice == one) for one in np.unique(choice)]

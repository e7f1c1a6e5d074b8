"""A calibration's runs through the campaign, its verdict and its files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from surrofem.campaign.campaign import Campaign
from surrofem.core.errors import InputError, SurrofemError
from surrofem.core.files import check_replaceable, output
from surrofem.core.protocols import Outcome, random_stream
from surrofem.core.tables import write_table
from surrofem.core.wording import count, some
from surrofem.optimize.calibration.fitting import Fit, Search, first_points
from surrofem.optimize.calibration.intervals import Spread, spread
from surrofem.report.calibration import Calibration
from surrofem.study.calibration.measurements import Measurements
from surrofem.study.file.study_file import StudyFile
from surrofem.study.summary import plain

FILES = ("calibration.json", "fit.csv", "fit.png")
MOST_FACTORS = 20
_POINTS_PER_FACTOR = 25  # the default budget
_LOOSE = 0.25  # a half width, as a share of the range, past which a linear interval is not trusted
_TIED = 0.9  # a correlation


class _Runs:
    """Points of the free factors' unit cube, each solved once under every test's conditions."""

    def __init__(self, file: StudyFile, campaign: Campaign, measured: Measurements) -> None:
        self._file, self._campaign, self._measured = file, campaign, measured
        self.values: dict[bytes, np.ndarray] = {}
        self._tried: set[bytes] = set()
        self.count, self.failures = 0, list[str]()

    def solve(self, units: np.ndarray) -> None:
        measured, tests = self._measured, len(self._measured.tests)
        units = units[[one.tobytes() not in self._tried for one in units]]
        self._tried.update(one.tobytes() for one in units)
        points = measured.free.from_unit(units).merge(measured.tests, how="cross").assign(**measured.fixed)
        allowed = np.ones(len(points), bool)
        for constraint in self._file.constraints:
            if constraint.names <= set(points):
                allowed &= constraint.margin(points) >= 0
        allowed = np.asarray(allowed.reshape(-1, tests).all(axis=1))
        if not allowed.any():
            return
        points = points.loc[allowed.repeat(tests), list(self._file.space)]
        outcome = self._campaign.evaluate(points, measured.needs_fields(self._campaign.simulator.responses))
        table, self.count = outcome.table, self.count + len(points)
        good = (table["status"].eq("ok") & table.get("holds", pd.Series(True, table.index)).ne(False)).to_numpy(bool)
        self.failures += [
            reason if isinstance(reason, str) and reason else "it does not hold." for reason in table["reason"][~good]
        ]
        runs = {row: self._alone(outcome, row) for row in np.flatnonzero(good).tolist()}
        if runs and not measured.outputs:
            measured.match([(row % tests, run) for row, run in runs.items()], self._file.space)
        for index, unit in enumerate(units[allowed]):
            if good[index * tests : (index + 1) * tests].all():
                values = measured.solved([runs[index * tests + test] for test in range(tests)])
                if np.isnan(values[measured.rows[measured.outputs].notna().to_numpy().T]).any():
                    self.failures.append("its curve does not span the measured rows.")
                self.values[unit.tobytes()] = values

    def _alone(self, outcome: Outcome, row: int) -> Outcome:
        """One run of a batch. Curves are read again from the store, so as to have their own steps."""
        if outcome.layout and (outcome.layout.axes or outcome.layout.notes):
            return self._campaign.evaluate(outcome.table.loc[[row], list(self._file.space)], fields=True)
        return Outcome(outcome.table.loc[[row]], {name: one[[row]] for name, one in outcome.fields.items()})

    def nothing_works(self) -> SurrofemError:
        cause = f"The last: {self.failures[-1]}" if self.failures else "No point that was tried meets the constraints."
        return SurrofemError(f"none of {count(self.count, 'run')} could be set against the measurements. {cause}")


def calibrate(
    file: StudyFile, campaign: Campaign, measured: Measurements, budget: int | None, seed: int, force: bool
) -> Calibration:
    """Search, judge the fit and, if the campaign has a folder, write `FILES` there."""
    factors, tests, random = len(measured.free), len(measured.tests), random_stream(seed, "calibration")
    if factors > MOST_FACTORS:
        raise InputError(f"at most {MOST_FACTORS} factors can be calibrated, not {factors}; give values to the rest.")
    if campaign.simulator.noisy:
        raise InputError(f"{file.path}: a noisy solver cannot be calibrated; fix its seed, and leave out `noisy`.")
    points = _POINTS_PER_FACTOR * (factors + 1) if budget is None else budget // tests
    if points < factors + 2:
        raise InputError(f"the budget must be at least {(factors + 2) * tests} runs; about three times that is usual.")
    for name in FILES if campaign.folder else ():
        check_replaceable(Path(campaign.folder or "", name), force)

    runs, starts = _Runs(file, campaign, measured), first_points(factors)
    runs.solve(starts)
    if not runs.values and points >= 4 * len(starts):  # the middle of the ranges may be all that fails
        runs.solve(starts := random.random((2 * len(starts), factors)).round(6))
        points -= factors + 1
    if not runs.values:
        raise runs.nothing_works()
    target = measured.rows[measured.outputs].to_numpy().T
    used = np.isfinite(target)
    if used.sum() < factors:
        raise InputError(
            f"{measured.source}: {count(int(used.sum()), 'value')} cannot determine {count(factors, 'factor')}; "
            "measure more, or hold some fixed as NAME=VALUE."
        )
    first = next(iter(runs.values.values()))
    sizes = [np.sqrt(np.nanmean(one**2)) or np.nanmax(np.abs(own)) or 1 for one, own in zip(target, first, strict=True)]

    def residuals(units: np.ndarray) -> np.ndarray:
        runs.solve(units)
        values = np.array([runs.values.get(one.tobytes(), target * np.nan) for one in units])
        return ((values - target) / np.array(sizes)[:, None])[:, used]

    places = np.cumsum(used).reshape(used.shape) - 1
    columns = [own[mask] for own, mask in zip(places, used, strict=True)]
    series = [own[rows] for own, name in zip(places, measured.outputs, strict=True) for rows in measured.series(name)]
    if (fit := Search(residuals, factors, points, columns, series).run(random, starts)) is None:
        raise runs.nothing_works()
    found = _findings(measured, runs, fit, tuple(campaign.reuse_notes()))
    if campaign.folder is not None:
        _write(found, campaign.folder, force)
    return found


def _findings(measured: Measurements, runs: _Runs, fit: Fit, reuse: tuple[str, ...]) -> Calibration:
    names, widths = list(measured.free), spread(fit.residuals, fit.jacobian)
    half = np.where((widths.half_widths < _LOOSE) & fit.settled & (not fit.pattern), widths.half_widths, np.nan)
    estimates = measured.free.from_unit(fit.point[None]).T.set_axis(["value"], axis=1)
    half *= [np.ptp(factor.bounds) for factor in measured.free.values()]
    estimates = estimates.assign(low=estimates["value"] - half, high=estimates["value"] + half)
    solver = dict(zip(measured.outputs, runs.values[fit.point.tobytes()], strict=True))
    notes = [*_verdict(names, fit, widths), *measured.notes]
    if runs.failures:
        notes.append(f"{count(len(runs.failures), 'run')} could not be used. The last: {runs.failures[-1]}")
    return Calibration(
        best={**estimates["value"].to_dict(), **measured.fixed},
        estimates=estimates,
        correlation=pd.DataFrame(widths.correlation, names, names),
        fit=measured.rows.assign(**{f"{name}_solver": values for name, values in solver.items()}),
        rms={name: float(np.sqrt(((measured.rows[name] - values) ** 2).mean())) for name, values in solver.items()},
        conditions=tuple(measured.tests),
        abscissa=measured.abscissa,
        curves=tuple(measured.curves),
        units=measured.units,
        solver_runs=runs.count,
        settled=fit.settled,
        patterned=fit.pattern,
        notes=tuple(notes),
        reuse=reuse,
    )


def _verdict(names: list[str], fit: Fit, widths: Spread) -> list[str]:
    """Sentences on what keeps the estimates from being taken as they stand."""
    if not fit.settled:
        return [
            "The search did not settle, so this is only the best run so far, and has no intervals. "
            "The budget ran out, better runs failed or broke a constraint, or the solver's results are too rough."
        ]
    notes = [
        f"{name} ended on its {'upper' if unit > 0.5 else 'lower'} bound; widen its range if it may lie beyond."
        for name, unit in zip(names, fit.point, strict=True)
        if min(unit, 1 - unit) < 1e-6
    ]
    if np.isnan(widths.half_widths).any():
        return [
            *notes,
            "There are no more measurements than factors, so there are no intervals and no check of the fit.",
        ]
    if fit.pattern:
        return [
            *notes,
            "The solver does not fit the data: the residuals follow a pattern, which is not noise. "
            "Intervals would be too narrow, so there are none. Look at the model, the ranges and the fixed values.",
        ]
    loose = widths.half_widths >= _LOOSE
    groups = []
    for index in np.flatnonzero(loose):
        tied = np.abs(widths.correlation[index]) > _TIED
        if (group := [name for name, one in zip(names, tied, strict=True) if one]) not in groups:
            groups.append(group)
    for group in (one for one in groups if not any(set(one) < set(other) for other in groups)):
        notes.append(
            f"The data cannot tell {some(group[:-1], 9)} and {group[-1]} apart: a change in one is made up by another. "
            "Hold one fixed, or add another kind of test."
            if len(group) > 1
            else f"The data do not determine {group[0]} within its range."
        )
    return notes


def _write(found: Calibration, folder: Path, force: bool) -> None:
    from surrofem.report.style import save_figure

    summary, table, picture = (folder / name for name in FILES)
    with output(summary, force) as scratch:
        scratch.write_text(json.dumps(plain(found.summary()), indent=2) + "\n", encoding="utf-8")
    write_table(found.fit, table, force)
    save_figure(found.figure(), picture, force)

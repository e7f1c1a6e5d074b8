"""The model of a whole field or curve: every entry alike, with its 95 % interval."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from tempfile import SpooledTemporaryFile
from typing import IO, Self

import numpy as np
from scipy.special import erfcx

from surrofem.core.errors import InputError
from surrofem.surrogate.fields.metric import MetricProcess, likeliest
from surrofem.surrogate.fields.modes import Modes
from surrofem.surrogate.learner import Stored
from surrofem.surrogate.scaling import Encoder

BANDS = (0, 1, 2, 4, 8, 16)  # the first mode of each
MEMBERS, TUNING_ROWS, TUNING_MODES = 5, 100, 32
BLOCK_VALUES, SPOOLED_BYTES, BASIS_BYTES = 2_000_000, 2**26, 400_000_000
NEGLIGIBLE = 0.01  # of the squared error, for the last modes to be dropped
NOTHING = 1e-8  # of the largest run; a smaller one is round-off, as a permanent set is before yielding
LEAST_BEGUN = 4  # runs on each side of an onset, for there to be no doubt about it
ONSET_ROUNDS, MOST_CENSORED = 2, 40
POWER = 1.5  # of the distance from its onset, with which a field grows: between a kink and a smooth start
CLEARLY = 1.5  # times better, for runs to be learnt as they are rather than as a size and a shape
HONEST = 0.6  # the share, in a run's held-out prediction, of the member that was tuned without it
CALIBRATING_VALUES = 200_000
ROUGH = 0.3  # of the error of the mean alone


@dataclass(frozen=True, eq=False)
class WholeField(Stored):
    """A run is its size times a sum of modes. The members' first column is the size's logarithm, the rest the modes'.

    Each member's kernel was tuned without a fifth of the runs, whose errors then set the intervals.
    """

    shape: np.ndarray  # of one run's field
    encoder: Encoder
    members: tuple[MetricProcess, ...]
    onsets: tuple[MetricProcess, ...]  # if some runs are nothing: the size's root, where it is positive
    log_size: float  # the mean
    energy: np.ndarray  # (modes + 1,) the squared lengths of the rows of `basis`
    basis: np.ndarray  # (modes + 1, values): the mean shape, then the modes
    offset: np.ndarray  # (values,), added last
    half_width: np.ndarray  # (values,), for a unit standard deviation of the whole
    relative_error: float | None = None  # RMS over the held-out runs, as a share of the RMS value
    mean_only_error: float | None = None  # the same of the other runs' mean
    mode_numbers: np.ndarray = field(default_factory=lambda: np.empty(0))  # of mode shapes, whose signs are arbitrary

    @property
    def rough(self) -> bool:
        """Whether it misses much of what changes from run to run."""
        if self.relative_error is None or self.mean_only_error is None:
            return False
        return self.relative_error > max(ROUGH * self.mean_only_error, NOTHING)

    def interval(self, points: np.ndarray) -> np.ndarray:
        """The prediction and the ends of its 95 % interval, (3, points, *shape)."""
        inputs = self.encoder(points)
        means, variances = np.stack([member.predict(inputs) for member in self.members], axis=1)
        if self.onsets:
            means[..., :1], variances[..., :1] = np.stack([onset.predict(inputs) for onset in self.onsets], axis=1)
        weights, deviation = self._weights(means.mean(axis=0), variances.mean(axis=0))
        ends = np.empty((3, len(points), len(self.offset)))
        step = max(1, BLOCK_VALUES // len(self.basis))
        for start in range(0, len(self.offset), step):
            ends[0, :, start : start + step] = weights[:, : len(self.basis)] @ self.basis[:, start : start + step]
        ends[0] += self.offset
        half = np.outer(deviation, self.half_width)
        ends[1], ends[2] = ends[0] - half, ends[0] + half
        return ends.reshape(3, len(points), *self.shape)

    def _weights(self, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the basis's rows, and the standard deviation of the whole field."""
        if self.onsets:
            roots = means[:, 0] + np.outer([0, -3, 3], np.sqrt(variances[:, 0]))
            size, low, high = np.exp(self.log_size) * roots.clip(0) ** POWER
            deviation = np.hypot((high - low) / 6, size * np.sqrt(variances[:, 1:] @ self.energy[1:]))
            deviation += 1e-3 * np.exp(self.log_size)
        else:
            size = np.exp((self.log_size + means[:, 0]).clip(-300, 300))
            deviation = size * np.sqrt(variances @ self.energy) + 1e-150
        return np.column_stack([size, size[:, None] * means[:, 1:]]), deviation


@dataclass(frozen=True)
class Spool:
    """Runs in a scratch file, written run by run and read a block of entries at a time."""

    file: IO[bytes]
    shape: tuple[int, ...]
    norms: np.ndarray  # (runs,)

    @classmethod
    def of(cls, file: IO[bytes], runs: Iterable[np.ndarray]) -> Self:
        shapes, norms = set(), []
        for run in runs:
            shapes.add(run.shape)
            if len(shapes) > 1 or not run.size or not np.isfinite(run).all():
                raise InputError("its length differs from run to run, or some runs lack it")
            file.write(run.astype(float).tobytes())
            norms.append(np.linalg.norm(run.ravel()))
        return cls(file, shapes.pop(), np.array(norms))

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Some entries, and their values in every run."""
        values, step = int(np.prod(self.shape)), max(1, BLOCK_VALUES // len(self.norms))
        for start in range(0, values, step):
            block = np.empty((len(self.norms), min(step, values - start)))
            for number, row in enumerate(block):
                self.file.seek(8 * (number * values + start))
                row[:] = np.frombuffer(self.file.read(row.nbytes))
            yield slice(start, start + step), block


def fit_whole(runs: Iterable[np.ndarray], points: np.ndarray, encoder: Encoder, rng: np.random.Generator) -> WholeField:
    """From one field of each run, which are never all in memory."""
    with SpooledTemporaryFile(SPOOLED_BYTES) as file:
        spool = Spool.of(file, runs)
        norms, sizes = spool.norms, [np.ones(len(points))]
        begun = np.where(norms > NOTHING * norms.max(), norms, 0)
        if np.count_nonzero(begun) >= LEAST_BEGUN and np.ptp(norms) > 1e-3 * norms.max():
            sizes = [begun] if np.count_nonzero(begun == 0) >= LEAST_BEGUN else [*sizes, begun]
        trials = [_Trial.of(spool, size, encoder(points), encoder, rng) for size in sizes]
        return (trials[0] if CLEARLY * trials[0].error < trials[-1].error else trials[-1]).finished(spool)


def _shapes(block: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The runs that have a size, divided by it."""
    return block[sizes > 0] / sizes[sizes > 0, None]


def _onset(inputs: np.ndarray, roots: np.ndarray, rng: np.random.Generator) -> MetricProcess:
    """A process that is `roots` where those are positive, and somewhere below zero in the other runs.

    Each of those that it might otherwise put above zero is given its expected value, the most doubtful first.
    """
    edges, begun = np.arange(2), np.flatnonzero(roots > 0)
    rows, values = begun, roots[begun]
    for _ in range(ONSET_ROUNDS):
        few = rng.permutation(len(rows))[:TUNING_ROWS]
        vector = likeliest(inputs[rows[few]], values[few, None], edges, rng)
        rows, values = begun, roots[begun]
        for _ in range(min(MOST_CENSORED, len(roots) - len(begun))):
            rest = np.setdiff1d(np.arange(len(roots)), rows)
            mean, variance = MetricProcess(vector, edges, inputs[rows], values[:, None]).predict(inputs[rest])[..., 0]
            if (scores := mean / np.sqrt(variance))[at := scores.argmax()] < -2:
                break
            expected = mean[at] - np.sqrt(2 / np.pi * variance[at]) / erfcx(scores[at] / 2**0.5)
            rows, values = np.append(rows, rest[at]), np.append(values, expected)
    return MetricProcess(vector, edges, inputs[rows], values[:, None])


@dataclass(frozen=True)
class _Trial:
    """A model that still lacks its arrays of the field's size."""

    model: WholeField
    modes: Modes
    sizes: np.ndarray
    weights: np.ndarray  # (runs, modes + 1), each run predicted from the others
    deviation: np.ndarray  # (runs,) likewise
    misses: np.ndarray  # (runs,) the length of each one's error

    @property
    def error(self) -> float:
        return float(self.misses.mean())

    @classmethod
    def of(
        cls, spool: Spool, sizes: np.ndarray, inputs: np.ndarray, encoder: Encoder, rng: np.random.Generator
    ) -> Self:
        modes, begun = Modes.of(_shapes(block, sizes) for _, block in spool.blocks()), sizes > 0
        logs, count = np.log(sizes[begun]), len(modes.energy)
        columns = np.column_stack([(logs - logs.mean()) * begun.all(), modes.coefficients])
        edges = np.array([0, *(start + 1 for start in BANDS if start < count), count + 1])
        folds, members, onsets = np.empty(len(inputs), int), [], []
        folds[np.lexsort([rng.random(len(inputs)), begun])] = np.arange(len(inputs)) % MEMBERS
        held_out = np.zeros((2, len(inputs), count + 1))
        for fold in range(MEMBERS):
            rows = rng.permutation(np.flatnonzero(folds[begun] != fold))[:TUNING_ROWS]
            vector = likeliest(inputs[begun][rows], columns[rows, : TUNING_MODES + 1], edges, rng)
            members.append(MetricProcess(vector, edges, inputs[begun], columns))
            found = members[-1].predict(inputs)
            found[:, begun] = members[-1].left_out()
            # Alone, the member that has not seen a run errs more than the average will, and the others less.
            held_out += found * np.where(folds == fold, HONEST, (1 - HONEST) / (MEMBERS - 1))[:, None]
        for fold in range(0 if begun.all() else MEMBERS):
            roots, seen = (sizes / np.exp(logs.mean())) ** (1 / POWER), folds != fold
            held_out[:, ~seen, :1] = _onset(inputs[seen], roots[seen], rng).predict(inputs[~seen])
            onsets.append(_onset(inputs, roots, rng))
        energy = np.array([np.mean(np.square(spool.norms[begun] / sizes[begun])), *modes.energy])
        shape, none = np.array(spool.shape), np.empty(0)
        model = WholeField(shape, encoder, tuple(members), tuple(onsets), logs.mean(), energy, none, none, none)
        weights, deviation = model._weights(*held_out)
        squares = np.zeros(len(inputs))
        for _, block in spool.blocks():
            squares += np.square(weights @ modes.basis(_shapes(block, sizes)) - block).sum(axis=1)
        return cls(model, modes, sizes, weights, deviation, np.sqrt(squares))

    def finished(self, spool: Spool) -> WholeField:
        """With as many modes as matter beside the error, and intervals that cover 95 % of the held-out errors."""
        runs, values = len(self.sizes), int(np.prod(spool.shape))
        tail = np.cumsum(self.modes.energy[::-1]) / runs
        needed = np.count_nonzero(tail > NEGLIGIBLE * np.median(_shapes(self.misses[:, None], self.sizes)) ** 2)
        count = int(np.clip(needed, 1, max(1, BASIS_BYTES // (4 * values))))
        basis = np.zeros((count + 1, values), float if count * values <= BLOCK_VALUES else np.float32)
        telling = (self.sizes > 0) | (self.weights[:, 0] > 0)  # not the runs that are nothing, as predicted
        offset, spread, ratios = np.zeros(values), np.empty(values), []
        missed = scattered = 0.0
        for entries, block in spool.blocks():
            basis[:, entries] = self.modes.basis(_shapes(block, self.sizes), count)
            fixed = np.ptp(block, axis=0) == 0  # such as a support's displacement, or a prescribed one
            plain = fixed | (np.ptp(self.sizes) == 0)
            offset[entries] = np.where(fixed, block[0], plain * (self.modes.projection[0] @ block[self.sizes > 0]))
            basis[0, entries] *= ~plain
            basis[1:, entries] *= ~fixed
            errors = self.weights[:, : count + 1] @ basis[:, entries] + offset[entries] - block
            missed += np.square(errors).sum()
            scattered += runs * block.var(axis=0).sum() * (runs / (runs - 1)) ** 2
            squares = np.square(errors[telling] / self.deviation[telling, None])
            spread[entries] = np.sqrt(squares.mean(axis=0))
            some = squares[:, ~fixed][:, :: 1 + runs * values // CALIBRATING_VALUES]
            ratios.append((some / np.maximum((some.sum(axis=0) - some) / (len(some) - 1), 1e-300)).ravel())
        ratio = np.concatenate(ratios)
        reach = np.sqrt(np.quantile(ratio, 0.95)) if len(ratio) else 0.0
        error, mean_only = np.sqrt(np.array([missed, scattered]) / (np.square(spool.norms).sum() or 1)).tolist()
        model = replace(self.model, relative_error=error, mean_only_error=mean_only)
        return replace(model, basis=basis, offset=offset, half_width=reach * spread)

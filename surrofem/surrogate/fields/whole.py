"""The model of a whole field or curve: every entry alike, with its 95 % interval."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from tempfile import SpooledTemporaryFile
from typing import IO, Self

import numpy as np

from surrofem.core.errors import InputError
from surrofem.surrogate.fields.metric import MetricProcess, likeliest
from surrofem.surrogate.fields.modes import Modes
from surrofem.surrogate.learner import Stored
from surrofem.surrogate.scaling import Encoder

BANDS = (0, 1, 2, 4, 8, 16)  # the first mode of each
MEMBERS, TUNING_ROWS, TUNING_MODES = 5, 100, 32
BLOCK_VALUES, SPOOLED_BYTES, BASIS_BYTES = 2_000_000, 2**26, 400_000_000
NEGLIGIBLE = 0.01  # of the squared error, for the last modes to be dropped
SIZE_RATIO = 1e3  # between runs, beyond which their shapes are not comparable
CALIBRATING_VALUES = 200_000


@dataclass(frozen=True, eq=False)
class WholeField(Stored):
    """A run is its size times a sum of modes. The members' first column is the size's logarithm, the rest the modes'.

    Each member's kernel was tuned without a fifth of the runs, whose errors then set the intervals.
    """

    shape: np.ndarray  # of one run's field
    encoder: Encoder
    members: tuple[MetricProcess, ...]
    log_size: float  # the mean
    energy: np.ndarray  # (modes + 1,) the squared lengths of the rows of `basis`
    basis: np.ndarray  # (modes + 1, values): the mean shape, then the modes
    offset: np.ndarray  # (values,), added last
    half_width: np.ndarray  # (values,), for a unit standard deviation of the whole

    def interval(self, points: np.ndarray) -> np.ndarray:
        """The prediction and the ends of its 95 % interval, (3, points, *shape)."""
        inputs = self.encoder(points)
        means, variances = np.stack([member.predict(inputs) for member in self.members], axis=1)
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
        size = np.exp((self.log_size + means[:, 0]).clip(-300, 300))
        weights = np.column_stack([size, size[:, None] * means[:, 1:]])
        return weights, size * np.sqrt(variances @ self.energy) + 1e-150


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
        sizes = [np.ones(len(points))]
        if spool.norms.max() < SIZE_RATIO * spool.norms.min() and np.ptp(spool.norms) > 1e-3 * spool.norms.max():
            sizes.append(spool.norms)
        trials = [_Trial.of(spool, size, encoder(points), encoder, rng) for size in sizes]
        return min(trials, key=lambda trial: trial.error).finished(spool)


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
        modes = Modes.of(block / sizes[:, None] for _, block in spool.blocks())
        logs, count = np.log(sizes), len(modes.energy)
        columns = np.column_stack([logs - logs.mean(), modes.coefficients])
        edges = np.array([0, *(start + 1 for start in BANDS if start < count), count + 1])
        folds, members = rng.permutation(len(inputs)) % MEMBERS, []
        held_out = np.empty((2, *columns.shape))
        for fold in range(MEMBERS):
            rows = rng.permutation(np.flatnonzero(folds != fold))[:TUNING_ROWS]
            vector = likeliest(inputs[rows], columns[rows, : TUNING_MODES + 1], edges, rng)
            members.append(MetricProcess(vector, edges, inputs, columns))
            held_out[:, folds == fold] = replace(members[-1]).left_out()[:, folds == fold]
        energy, nothing = np.array([np.mean(np.square(spool.norms / sizes)), *modes.energy]), np.empty(0)
        model = WholeField(np.array(spool.shape), encoder, tuple(members), logs.mean(), energy, *[nothing] * 3)
        weights, deviation = model._weights(*held_out)
        squares = np.zeros(len(inputs))
        for _, block in spool.blocks():
            squares += np.square(weights @ modes.basis(block / sizes[:, None]) - block).sum(axis=1)
        return cls(model, modes, sizes, weights, deviation, np.sqrt(squares))

    def finished(self, spool: Spool) -> WholeField:
        """With as many modes as matter beside the error, and intervals that cover 95 % of the held-out errors."""
        runs, values = len(self.sizes), int(np.prod(spool.shape))
        tail = np.cumsum(self.modes.energy[::-1]) / runs
        count = np.count_nonzero(tail > NEGLIGIBLE * np.median(self.misses / self.sizes) ** 2)
        count = int(np.clip(count, 1, max(1, BASIS_BYTES // (4 * values))))
        basis = np.zeros((count + 1, values), float if count * values <= BLOCK_VALUES else np.float32)
        offset, spread, ratios = np.zeros(values), np.empty(values), []
        for entries, block in spool.blocks():
            basis[:, entries] = self.modes.basis(block / self.sizes[:, None], count)
            fixed = np.ptp(block, axis=0) == 0  # such as a support's displacement, or a prescribed one
            plain = fixed | (np.ptp(self.sizes) == 0)
            offset[entries] = np.where(fixed, block[0], plain * (self.modes.projection[0] @ block))
            basis[0, entries] *= ~plain
            basis[1:, entries] *= ~fixed
            errors = self.weights[:, : count + 1] @ basis[:, entries] + offset[entries] - block
            squares = np.square(errors / self.deviation[:, None])
            spread[entries] = np.sqrt(squares.mean(axis=0))
            some = squares[:, ~fixed][:, :: 1 + runs * values // CALIBRATING_VALUES]
            ratios.append((some / np.maximum((some.sum(axis=0) - some) / (runs - 1), 1e-300)).ravel())
        ratio = np.concatenate(ratios)
        reach = np.sqrt(np.quantile(ratio, 0.95)) if len(ratio) else 0.0
        return replace(self.model, basis=basis, offset=offset, half_width=reach * spread)

"""Tables too long for an exact process: inducing points, boosted trees on what they miss, and held-out intervals."""

from dataclasses import replace

import numpy as np
from scipy.linalg import blas, eigh

from surrofem.surrogate.bayes.evidence import PooledRuns, inverse_factors
from surrofem.surrogate.bayes.kernel import Kernel
from surrofem.surrogate.bayes.process import Process
from surrofem.surrogate.bayes.warp import Warp
from surrofem.surrogate.blocks import slices
from surrofem.surrogate.learner import Learner, Training
from surrofem.surrogate.scaling import Encoder

WORK = 5e10  # settings times inducing points squared
INDUCING = (400, 1200)
HELD_OUT = (200, 5000)
BLOCK_ROWS = 256
SIGNIFICANT = 2.0  # standard errors by which trees must cut the held-out squared error
TREE_ROWS = 250_000
FREEDOM = 1000


def fit_large(
    data: Training,
    encoder: Encoder,
    warp: Warp,
    runs: PooledRuns,
    parameters: np.ndarray,
    trees: Learner | None,
    rng: np.random.Generator,
) -> Process:
    """`runs` are `data` by setting on the scale of `warp`, and `parameters` those of one member."""
    order = rng.permutation(len(runs))
    held, kept = np.split(order, [np.clip(len(runs) // 20, *HELD_OUT)])
    process = _induced(encoder, warp, runs.rows(kept), parameters)
    is_held = np.isin(data.settings, held)
    modelled = replace(data, targets=warp(data.targets))
    check = modelled.rows(rng.permutation(np.flatnonzero(is_held))[: HELD_OUT[1]])
    if trees is not None:
        taught = modelled.rows(rng.permutation(np.flatnonzero(~is_held))[:TREE_ROWS])
        process = _with_trees(process, trees, taught, check, rng)
    centre, deviation = process.moments(check.points)
    widen = np.quantile(np.abs(check.targets[:, 0] - centre) / deviation, 0.95) / 1.96
    return replace(process, variance=process.variance * widen**2)


def _induced(encoder: Encoder, warp: Warp, runs: PooledRuns, parameters: np.ndarray) -> Process:
    """Regress every setting, a block at a time, on the kernel at the first few, which are in random order."""
    count = min(int(np.clip(np.sqrt(WORK / len(runs)), *INDUCING)), len(runs))
    kernel, inducing = Kernel(parameters), runs.inputs[:count]
    floor = 10 * kernel.jitter[:, None]
    whiten = np.asfortranarray(inverse_factors(kernel(inducing, inducing), floor)[0])
    scatter = (kernel.scatter(runs.counts) + floor)[0]
    gram, moment = np.zeros((count + 1, count + 1), order="F"), np.zeros(count + 1)
    for rows in slices(len(runs), BLOCK_ROWS):
        basis = blas.dtrmm(1.0, whiten, kernel(runs.inputs[rows], inducing)[0].T, lower=True, overwrite_b=True)
        basis = np.column_stack([basis.T, np.ones(basis.shape[1])]) / np.sqrt(scatter[rows, None])
        gram = blas.dsyrk(1.0, basis.T, beta=1.0, c=gram, lower=True, overwrite_c=True)
        moment += runs.means[rows] / np.sqrt(scatter[rows]) @ basis
    gram[np.diag_indices(count)] += 1
    sizes, axes = eigh(gram, lower=True)  # without noise, the matrix is singular to rounding
    solved = axes @ (moment @ axes / np.maximum(sizes, 1e-15 * sizes[-1]))
    # For the intervals' shape, each inducing point stands for its share of the settings.
    pooled = np.full((1, count), count / (1 / scatter).sum()) + floor
    weights = (solved[:-1] @ whiten)[None]
    return Process(
        encoder,
        warp,
        inducing.copy(),
        parameters,
        solved[-1:],
        weights,
        pooled,
        kernel.noise + floor[0],
        np.ones(1),
        FREEDOM,
    )


def _with_trees(
    process: Process, trees: Learner, taught: Training, check: Training, rng: np.random.Generator
) -> Process:
    """The process alone, with trees on its residuals, or trees alone: whichever predicts `check` best."""

    def errors(candidate: Process) -> np.ndarray:
        return (candidate.centre(check.points) - check.targets[:, 0]) ** 2

    best = process
    for base in (process, replace(process, weights=np.zeros_like(process.weights), mean=np.zeros(1))):
        known = base.centre(taught.points)[:, None] if base is process else 0.0
        candidate = replace(base, trees=trees.fit(replace(taught, targets=taught.targets - known), rng))
        gains = errors(best) - errors(candidate)
        if gains.mean() <= SIGNIFICANT * gains.std() / np.sqrt(len(gains)):
            break
        best = candidate
    return best

"""The shift of each day, batch or machine, which a surrogate must take neither for noise nor for a factor's effect."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg

from surrofem.surrogate.learner import Training

MOST_BLOCKS, MOST_CELLS = 1000, 20_000_000  # cells are rows times blocks
_MOST_CROSSED = 24  # columns whose products are formed
_WAVES, _WAVY_ROWS, _WAVY_SPARE = 200, 10_000, 8
_WEIGHTS = np.r_[0, np.logspace(-3, 10, 27)]  # the variance of a further term's coefficient, over that of the noise
_LEAST_F = 2  # below this, an estimated shift adds more error than it removes
_ZERO = 1e-7


def levelled(data: Training, labels: pd.Series) -> Training:
    """`data` as if every run had been made in the average block, with a note of what was done."""
    blocks, names = pd.factorize(labels)
    if len(names) < 2:
        return data
    left = f"The differences between blocks ({labels.name}) stay in the surrogate's data"
    if len(names) > min(MOST_BLOCKS, MOST_CELLS // len(data)):
        return replace(data, notes=(f"{left}, as noise: there are too many blocks to estimate.",))
    shifts, known, clear = _shifts(data, blocks, np.ones(len(data), bool))
    if not known.all():
        counts = pd.DataFrame(data.points, columns=list(data.space))
        whole = counts.columns[(counts.groupby(blocks).nunique().max() == 1) & (counts.nunique() > 1)]
        what = ", ".join(whole) or "the factors"
        note = f"{left}: these runs cannot tell them from the effect of {what}, which may therefore be the blocks'."
        return replace(data, notes=(note,))
    if not clear.any():
        return data
    shifts = shifts * clear
    notes = tuple(
        f"{name} is learnt, scored and predicted for the average block ({labels.name}); "
        f"the blocks lie from {shift.min():+.3g} to {shift.max():+.3g} about it."
        for name, shift in zip(data.responses, shifts.T, strict=True)
        if shift.any()
    )
    return replace(data, targets=data.targets - shifts[blocks], blocks=blocks, notes=notes)


def fold_of(data: Training, train: np.ndarray) -> tuple[Training, np.ndarray]:
    """The `train` rows with the shifts estimated anew, and what to add to each row's prediction, (rows, responses).

    So a held-out run has no say in its own correction. NaN where it alone would decide that, and cannot be scored.
    """
    part = data.rows(train)
    if data.blocks is None:
        return part, np.broadcast_to(0.0, data.targets.shape)
    shifts, known, _ = _shifts(data, data.blocks, np.isin(np.arange(len(data)), train))
    part = replace(part, targets=part.targets - shifts[data.blocks[train]], blocks=None)
    return part, np.where(known[:, None], shifts, np.nan)[data.blocks]


def _shifts(data: Training, blocks: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shifts, (blocks, responses); which blocks have an estimate; and which responses shift beyond their noise.

    They are fitted beside the main effects and squares, and as much of the further terms as restricted likelihood
    asks for. Rows not `seen` tell only how their replicates differ from block to block, not what a setting gives.
    """
    marks, values = np.eye(blocks.max() + 1)[blocks], data.targets - data.targets[seen].mean(axis=0)
    for array in (marks, values):
        array[~seen] -= pd.DataFrame(array[~seen]).groupby(data.settings[~seen]).transform("mean").to_numpy()
    columns = _columns(data)
    main = linalg.orth(np.column_stack([np.ones(len(data)), columns, columns**2]) * seen[:, None], _ZERO)
    left, sizes, right = np.linalg.svd(_beyond(main, marks), full_matrices=False)
    apart = sizes > _ZERO
    free = right[~apart].T  # combinations of shifts that the runs leave open; adding one number to all is harmless
    known = np.abs(free - free[blocks[seen][0]]).max(axis=1) < 1e-5
    known &= known[blocks[seen]].all()
    both = np.column_stack([main, left[:, apart]])
    spare = int(seen.sum() + (~seen).sum() - len(np.unique(data.settings[~seen])) - both.shape[1])
    clear = np.ones(len(data.responses), bool)
    if spare > 0:
        further = [terms * seen[:, None] for terms in _further(columns, spare)]
        fits = [_Ridge(both, terms, values) for terms in further]
        # The waves must be clearly more likely than the interactions alone, which come first.
        costs = np.array([spare * np.log(fit.squares) + fit.size[:, None] + 6 * (fit is not fits[0]) for fit in fits])
        rest = values.copy()
        for response in range(len(clear)):
            which, weight = np.unravel_index(costs[..., response].argmin(), costs.shape[:2])
            rest[:, response] -= further[which] @ fits[which].coefficients(int(weight), response)
            if seen.all():
                error = fits[which].squares[weight, response]
                gain = _Ridge(main, further[which], values).squares[weight, response] - error
                clear[response] = gain * spare > _LEAST_F * error * apart.sum()
        values = rest
    return (right[apart].T / sizes[apart]) @ (left[:, apart].T @ values), known, clear


class _Ridge:
    """Ridge regressions at each of `_WEIGHTS`, beside an orthonormal `basis` that is not penalised."""

    def __init__(self, basis: np.ndarray, terms: np.ndarray, values: np.ndarray) -> None:
        floor = 1e-18 * (values**2).sum(axis=0) + 1e-300
        values = _beyond(basis, values)
        left, sizes, self.right = np.linalg.svd(_beyond(basis, terms), full_matrices=False)
        self.sizes, self.along = np.where(sizes > _ZERO, sizes, 0), left.T @ values
        self.spread = 1 + _WEIGHTS[:, None] * self.sizes**2
        self.squares = (_beyond(left, values) ** 2).sum(axis=0) + (1 / self.spread) @ self.along**2 + floor
        self.size = np.log(self.spread).sum(axis=1)

    def coefficients(self, weight: int, response: int) -> np.ndarray:
        return self.right.T @ (_WEIGHTS[weight] * self.sizes / self.spread[weight] * self.along[:, response])


def _beyond(basis: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.asarray(columns - basis @ (basis.T @ columns))


def _columns(data: Training) -> np.ndarray:
    """Each numeric factor from -1 to 1, and each level of a category as 0 or 1."""
    return np.column_stack(
        [
            values[:, None] == np.unique(values)
            if factor.categorical
            else 2 * (values - values.min()) / (np.ptp(values) or 1) - 1
            for values, factor in zip(data.points.T, data.space.values(), strict=True)
        ]
    ).astype(float)


def _further(columns: np.ndarray, spare: int) -> list[np.ndarray]:
    """The interactions; then random waves of several lengths, lest what a quadratic misses pass for a shift."""
    first, second = np.triu_indices(min(columns.shape[1], _MOST_CROSSED))
    products = columns[:, first] * columns[:, second]
    if spare < _WAVY_SPARE or len(columns) > _WAVY_ROWS:
        return [products]
    angles = columns @ np.random.default_rng(0).standard_normal((columns.shape[1], _WAVES // 2))
    waves = (np.hstack([np.sin(rate * angles), np.cos(rate * angles)]) / _WAVES**0.5 for rate in (0.4, 1, 2.5))
    return [products, *(np.hstack([products, wave]) for wave in waves)]

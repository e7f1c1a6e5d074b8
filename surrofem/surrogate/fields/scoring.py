"""Predicted fields and curves against the solver's: the error of the whole, where it is worst, and the coverage."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrofem.core.errors import InputError
from surrofem.core.fields import FieldLayout

NEAR_ZERO = 1e-3  # of a curve's largest value; smaller ones have no relative error
ROUND_OFF = 1e-12  # of a run's largest value


@dataclass(frozen=True)
class FieldScore:
    """`solved` and `predicted` are the run with the worst error, which is at the `entry` with these indices.

    `predicted` has the interval's ends after the prediction, (3, ...). Relative errors are ratios of RMS values.
    """

    figures: dict[str, Any]
    entry: tuple[int, ...]
    solved: np.ndarray
    predicted: np.ndarray
    mesh: Mapping[str, np.ndarray] | None
    axis: np.ndarray | None


def score_field(
    name: str,
    layout: FieldLayout,
    solved: np.ndarray,
    rows: np.ndarray,
    predicted: Iterable[np.ndarray],
    modes: np.ndarray | None = None,
) -> FieldScore | None:
    """Over these `rows` of `solved`, each with its `predicted`. Values that the solver did not give do not count.

    Steps that are `modes` are right with either sign.
    """
    seen, total, squares, misses = np.zeros((4, *solved.shape[1:]))
    inside, judged, runs, worst = 0, 0, 0, None
    for row, ends in zip(rows, predicted, strict=True):
        if ends.shape[1:] != solved.shape[1:]:
            raise InputError(f"the model's {name} has the shape {ends.shape[1:]}, and the solver's {solved.shape[1:]}.")
        known = np.isfinite(solved[row])
        if (mask := layout.masks.get(name)) is not None:
            known &= mask.reshape(*mask.shape, *[1] * (known.ndim - mask.ndim))
        if not known.any():
            continue
        if not np.isfinite(ends[0][known]).all():
            raise InputError(f"the model gives no finite {name} for run {row + 1}.")
        true = np.where(known, solved[row], 0)
        if modes is not None and modes.any():
            steps, guess = true.reshape(len(modes), -1), ends[0].reshape(len(modes), -1)
            opposed = (modes != 0) & (np.nansum(steps * guess, axis=1) < 0)
            true = np.where(opposed[:, None], -steps, steps).reshape(true.shape)
        miss = np.where(known, np.abs(ends[0] - true), 0)
        seen, total, squares, misses, runs = seen + known, total + true, squares + true**2, misses + miss**2, runs + 1
        slack = ROUND_OFF * np.abs(true).max()
        counted = known & np.isfinite(ends[1:]).all(axis=0) & ((ends[2] > ends[1]) | (miss > slack))  # not the fixed
        inside += int(np.sum(counted & (ends[1] - slack <= true) & (true <= ends[2] + slack)))
        judged += int(counted.sum())
        if worst is None or miss.max() > worst[0]:
            worst = miss.max(), int(row), miss.argmax(), np.where(known, true, np.nan), ends
    if worst is None:
        return None
    entry, size = tuple(map(int, np.unravel_index(worst[2], seen.shape))), squares.sum() or np.nan
    mesh, axis = layout.meshes.get(name), layout.axes.get(name)
    figures = {
        "runs": runs,
        "relative_error": np.sqrt(misses.sum() / size),
        "mean_only_relative_error": np.sqrt(max((squares - total**2 / np.maximum(seen, 1)).sum(), 0) / size),
        "rmse": np.sqrt(misses.sum() / seen.sum()),
        "coverage": inside / judged if judged else np.nan,
        "worst_error": worst[0],
        "worst_run": worst[1] + 1,
        "worst_at": _place(entry, mesh, axis),
    }
    if seen.ndim == 1 and mesh is None and squares.any():
        shares = np.sqrt(misses / np.where(squares > NEAR_ZERO**2 * squares.max(), squares, np.inf))
        figures["worst_step_relative_error"] = shares.max()
        figures["worst_step"] = _place((int(shares.argmax()),), None, axis)
    return FieldScore(figures, entry, worst[3], worst[4], mesh, axis)


def _place(entry: tuple[int, ...], mesh: Mapping[str, np.ndarray] | None, axis: np.ndarray | None) -> str:
    """In words, counting from 1."""
    words, rest = [], list(entry)
    if axis is not None:
        words.append(f"step {rest[0] + 1} (at {axis[rest.pop(0)]:.4g})")
    elif mesh is not None and len(rest) == 3:
        words.append(f"step {rest.pop(0) + 1}")
    if mesh is None:
        return ", ".join(words + [f"entry {', '.join(str(index + 1) for index in rest)}"] * bool(rest))
    place = ", ".join(f"{value:.4g}" for value in mesh["nodes"][rest[0]])
    words.append(f"node {mesh['numbers'][rest[0]]} at ({place})")
    return ", ".join(words + [f"component {index + 1}" for index in rest[1:]])

"""Fields: the arrays under a simulator's responses, and the reductions that make responses of them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any, Literal, Self

import numpy as np

ReductionKind = Literal["max", "min", "max_abs", "max_norm"]


@dataclass(frozen=True)
class Reduction:
    """How one response follows from one field. It is data, so that a model file can hold it.

    `max_norm` takes the length along the field's last axis first.
    """

    field: str
    kind: ReductionKind

    def __call__(self, values: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """Reduce `values`, shaped (runs, ...), to (runs,), over the entries where `mask` is true."""
        if self.kind == "max_norm":
            values = np.sqrt(np.einsum("...i,...i->...", values, values))
        elif self.kind == "max_abs":
            values = np.abs(values)
        chosen = values if mask is None else values[:, mask]
        flat = chosen.reshape(len(values), np.prod(chosen.shape[1:], dtype=int))
        return flat.min(axis=1) if self.kind == "min" else flat.max(axis=1)


@dataclass(frozen=True)
class FieldLayout:
    """What is the same for every run of a simulator that offers fields.

    `masks` says which entries of a field are live; a mask has the field's shape without the run axis, and
    without the component axis of a vector field. `mesh` holds arrays that place the entries in space.

    An outside solver's fields each have their own entry in `meshes`, with `nodes`, their `numbers`, and `cells_TYPE`
    by meshio's names. `axes` has the values along the first axis of each field that has steps.
    """

    reductions: Mapping[str, Reduction] = field(default_factory=dict)
    masks: Mapping[str, np.ndarray] = field(default_factory=dict)
    mesh: Mapping[str, np.ndarray] = field(default_factory=dict)
    meshes: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
    axes: Mapping[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def to_arrays(self) -> dict[str, Any]:
        reductions = json.dumps({name: astuple(reduction) for name, reduction in self.reductions.items()})
        arrays = {f"mask_{name}": mask for name, mask in self.masks.items()}
        arrays |= {f"mesh_{name}": array for name, array in self.mesh.items()}
        arrays |= {f"axis_{name}": axis for name, axis in self.axes.items()}
        arrays |= {f"on_{name}.{key}": array for name, mesh in self.meshes.items() for key, array in mesh.items()}
        return arrays | {"reductions": np.array(reductions)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        reductions = {name: Reduction(*parts) for name, parts in json.loads(arrays["reductions"].item()).items()}
        masks, mesh, axes, placed = (
            {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
            for prefix in ("mask_", "mesh_", "axis_", "on_")
        )
        meshes: dict[str, dict[str, np.ndarray]] = {}
        for key, array in placed.items():
            name, _, part = key.rpartition(".")
            meshes.setdefault(name, {})[part] = array
        return cls(reductions, masks, mesh, meshes, axes)


def place_padded(whole: np.ndarray, rows: Sequence[int] | np.ndarray, values: np.ndarray) -> None:
    """Put `values`, (runs, ...), into some rows of `whole`, whose other axes may be longer."""
    whole[(rows, *map(slice, values.shape[1:]))] = values


def stack_padded(arrays: Mapping[int, np.ndarray], rows: int) -> np.ndarray:
    """Arrays of unlike shapes, by their rows, as one that is NaN elsewhere. Those of unlike rank are flattened."""
    if len({array.ndim for array in arrays.values()}) > 1:
        arrays = {row: array.ravel() for row, array in arrays.items()}
    whole = np.full((rows, *np.max([array.shape for array in arrays.values()], axis=0)), np.nan)
    for row, array in arrays.items():
        place_padded(whole, [row], array[None])
    return whole

"""Predicted fields as files: an array for each field and end of its interval, and a VTU for each row and mesh."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO
from urllib.parse import quote

import numpy as np

from surrofem.core.fields import FieldLayout
from surrofem.core.files import check_replaceable, discard, output, written_here
from surrofem.surrogate.model import FIELD_ENDS, NODES, Surrogate


class FieldFiles:
    """Making one checks that none of its files would replace another."""

    def __init__(self, model: Surrogate, points: np.ndarray, folder: Path, force: bool) -> None:
        self.model, self.points, self.folder, self.force = model, points, folder, force
        self.layout = model.field_layout
        self.shapes = model.require_fields()
        self.arrays = {(name, end): self._path(name + end, "npy") for name in self.shapes for end in FIELD_ENDS}
        self.axes = {name: self._path(f"{name}_axis", "npy") for name in self.layout.axes if name in self.shapes}
        self.groups: dict[str, list[str]] = {}  # the fields that share a mesh, by the first of them
        meshes = {name: mesh for name, mesh in self.layout.meshes.items() if name in self.shapes}
        for name, mesh in meshes.items():
            first = next(one for one, other in meshes.items() if np.array_equal(other["nodes"], mesh["nodes"]))
            self.groups.setdefault(first, []).append(name)
        grids = (self._grid(name, row) for name in self.groups for row in range(len(points)))
        for path in (*self.arrays.values(), *self.axes.values(), *grids):
            check_replaceable(path, force)

    def write(self) -> None:
        with ExitStack() as stack:

            def opened(path: Path) -> IO[bytes]:
                return stack.enter_context(stack.enter_context(output(path, self.force)).open("wb"))

            for name, path in self.axes.items():
                np.save(opened(path), self.layout.axes[name])
            files, row = {key: opened(path) for key, path in self.arrays.items()}, 0
            for (name, _), file in files.items():
                shape = (len(self.points), *self.shapes[name])
                np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
            for block in self.model.field_blocks(self.points):
                for (name, end), file in files.items():
                    file.write(block[name][FIELD_ENDS.index(end)].astype("<f8").tobytes())
                for place in range(next(iter(block.values())).shape[1]):
                    for first, names in self.groups.items():
                        with output(self._grid(first, row), self.force) as scratch:
                            _write_grid(scratch, self.layout, names, {key: one[:, place] for key, one in block.items()})
                    row += 1
        self._discard_outdated()

    def _discard_outdated(self) -> None:
        """An earlier, longer table's last rows, which ParaView would show as part of the same series."""
        series = {self._grid(name, 0).name.removesuffix("0001.vtu") for name in self.groups}
        for name in written_here(self.folder):
            if (
                (match := re.fullmatch(r"(.*row-)(\d+)\.vtu", name))
                and match[1] in series
                and int(match[2]) > len(self.points)
            ):
                discard(self.folder / name)

    def _path(self, name: str, suffix: str) -> Path:
        return self.folder / f"{quote(name, safe='')}.{suffix}"

    def _grid(self, name: str, row: int) -> Path:
        return self._path(f"{name}-" * (len(self.groups) > 1) + f"row-{row + 1:04}", "vtu")


def _write_grid(path: Path, layout: FieldLayout, names: list[str], ends: Mapping[str, np.ndarray]) -> None:
    """A field with steps has the last under its own name, and every step under a number. Removed nodes are NaN."""
    import meshio

    mesh, data = layout.meshes[names[0]], {}
    nodes = ends[names[0] + NODES][0] if names[0] + NODES in ends else mesh["nodes"]
    for name in names:
        for end, values in zip(FIELD_ENDS, ends[name], strict=True):
            label, stepped = quote(name + end, safe=" "), name in layout.axes or values.ndim == 3
            if values.ndim > 1 + stepped and values.shape[-1] == 2:  # VTK's vectors have three components
                values = np.concatenate([values, np.zeros_like(values[..., :1])], axis=-1)
            if name in layout.masks:
                values = np.where(layout.masks[name][..., None], values, np.nan)
            data[label] = values[-1] if stepped else values
            data |= {f"{label}_step_{step:04}": one for step, one in enumerate(values if stepped else (), 1)}
    cells = [(key.removeprefix("cells_"), one) for key, one in mesh.items() if key.startswith("cells_")]
    cells = cells or [("vertex", np.arange(len(nodes))[:, None])]
    meshio.write(path, meshio.Mesh(np.pad(nodes, ((0, 0), (0, 3 - nodes.shape[1]))), cells, data), "vtu")

"""Results in any format that meshio reads, and ParaView's `.pvd` lists of them."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from surrofem.campaign.readers.series import Series
from surrofem.core.errors import InputError, suggest


def read_mesh_file(path: Path, name: str, every: bool) -> Series:
    """Values at the points, or at the cells' centres. Rows are numbered from 1, in the file's order."""
    if path.suffix.lower() != ".pvd":
        if every:
            raise InputError('steps = "all" needs a .frd, .dat or .pvd file')
        files = [(0.0, path)]
    else:
        entries = ElementTree.parse(path).iter("DataSet")
        files = sorted((float(one.get("timestep", 0)), path.parent / one.attrib["file"]) for one in entries)
        if not files or len(dict(files)) < len(files):
            raise InputError("it must list one file for each time")
    files = files if every else files[-1:]
    steps = [_step(file, name) for _, file in files]
    return Series.of([values for values, _ in steps], [time for time, _ in files], [mesh for _, mesh in steps])


def _step(path: Path, name: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    mesh = _read(path)
    nodes = np.pad(np.asarray(mesh.points, dtype=float), ((0, 0), (0, 3 - mesh.points.shape[1])))
    cells = {f"cells_{kind}": rows.astype(np.int64) for kind, rows in mesh.cells_dict.items()}
    if name in mesh.point_data:
        values = mesh.point_data[name]
    elif name in mesh.cell_data:
        values = np.concatenate(mesh.cell_data[name])
        nodes = np.concatenate([nodes[block.data].mean(axis=1) for block in mesh.cells])
        corners = np.concatenate([block.data.ravel() for block in mesh.cells]).astype(np.int64)
        cells = {"cells_vertex": np.arange(len(nodes))[:, None], "connectivity": corners}
    else:
        known = [*mesh.point_data, *mesh.cell_data]
        raise InputError(f"it has no '{name}'; {suggest(name, known) if known else 'it has no results'}")
    numbers = np.arange(1, len(nodes) + 1)
    return np.asarray(values, dtype=float).reshape(len(nodes), -1), {"numbers": numbers, "nodes": nodes, **cells}


def _read(path: Path) -> Any:
    """`meshio.read` prints and exits on a bad file, so each format's own reader is called."""
    from meshio import extension_to_filetypes
    from meshio._helpers import reader_map

    path.stat()
    cause = "meshio reads no files with this ending"
    for ending, kinds in extension_to_filetypes.items():
        for kind in kinds if path.name.lower().endswith(ending) else ():
            try:
                return reader_map[kind](str(path))
            except (Exception, SystemExit) as error:  # a damaged file can fail anywhere in meshio, in any way
                cause = f"meshio cannot read it as {kind}: {error}".rstrip(": ")
    raise InputError(cause)

"""A solved layout as a series of VTU files that ParaView steps through."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from surrofem.core.errors import InputError
from surrofem.core.files import check_replaceable, output
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.solution import Solution


def write_vtu_series(solution: Solution, folder: Path | str, force: bool = False) -> Path:
    """Write one file per state, and return `states.pvd`, which lists them with the state's number as the time."""
    if solution.reason:
        raise InputError(f"the layout is invalid, so it has no displacements to write: {solution.reason}.")
    model, index = solution.layout.model, Path(folder) / "states.pvd"
    paths = [index.with_name(f"state-{number:04}.vtu") for number in range(len(model.states))]
    for path in (index, *paths):  # all before any, so that a refusal leaves no mix of two layouts
        check_replaceable(path, force)

    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    for number, (state, path) in enumerate(zip(model.states, paths, strict=True)):
        with output(path, force) as scratch:
            _write_state(scratch, model.mesh, model.machining.live(state.stage), solution.displacements[number])
        ElementTree.SubElement(collection, "DataSet", timestep=str(number), part="0", file=path.name)
    ElementTree.indent(root)
    with output(index, force) as scratch:
        ElementTree.ElementTree(root).write(scratch, encoding="utf-8", xml_declaration=True)
    return index


def _write_state(path: Path, mesh: Mesh, live: np.ndarray, displacements_um: np.ndarray) -> None:
    """The live cells and their nodes. In the plane, points and vectors get a zero z, because VTK's have three
    components.
    """
    import meshio

    nodes, cells = np.unique(mesh.cells[live], return_inverse=True)
    points, moved = (
        np.pad(array[nodes], ((0, 0), (0, 3 - mesh.dimension))) for array in (mesh.nodes, displacements_um)
    )
    blocks = [(mesh.element.meshio_name, cells.reshape(-1, mesh.cells.shape[1]))]
    fields = {"displacement_mm": moved / 1000, "displacement_um": moved}
    meshio.Mesh(points, blocks, point_data=fields).write(path, file_format="vtu")

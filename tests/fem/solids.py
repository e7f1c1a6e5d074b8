"""A small solid block on a 3-2-1 fixture, to vary; and meshes of boxes."""

from copy import deepcopy

import numpy as np

from surrofem.fem.mesh.extrusion import extruded
from surrofem.fem.mesh.mesh import Mesh
from tests.fem.studies import RESPONSES, simulator, square_mesh

SOLID_ELEMENTS = ["hex20", "tet10"]
PADS = {
    "A1": {"at": [11, 9, 0], "size": [8, 6]},
    "A2": {"at": [12, 31, 0], "diameter": 8},
    "A3": {"at": [52, 19, 0], "size": [8, 10]},
    "B1": {"at": [10, 0, 8], "size": [8, 6]},
    "B2": {"at": [50, 0, 8], "diameter": 6},
    "C": {"at": [0, 20, 8], "size": [8, 6]},
    "top": {"at": [24, 19, 20], "diameter": 10, "force": 1500},
    "side": {"at": [30, 40, 5], "size": [8, 6], "force": 500},
    "end": {"at": [60, 20, 7], "size": [8, 6], "force": 400},
}
CUT = {"front": [[20, 30], [20, 40]], "feed": [20, 0], "depth": 10, "steps": 2, "force": [-40, 60, 20]}


def solid(element="hex20", cut=CUT, **changes):
    """A 60 x 40 x 20 block with a notch milled in its back edge. A change replaces a pad, or adds to the part."""
    pads = PADS | {name: changes.pop(name) for name in [*PADS, "D"] if name in changes}
    named = [{"name": name, **pad} for name, pad in pads.items() if pad]
    part = {"outline": [[0, 0], [60, 0], [60, 40], [0, 40]], "thickness": 20}
    part |= {"youngs_modulus": 70000, "poisson_ratio": 0.3} | changes.pop("part", {})
    study = {
        "kind": "fixture",
        "part": {key: value for key, value in part.items() if value is not None},
        "mesh": {"element": element, "size": 20},
        "cuts": [cut] if cut else [],
        "locators": [pad for pad in named if "force" not in pad],
        "clamps": [pad for pad in named if "force" in pad],
    }
    return deepcopy(study | changes)


def solved(study):
    solution = simulator(study).solve({})
    assert solution.reason == ""
    return solution


def answers(study):
    responses = solved(study).responses
    return [responses[name] for name in RESPONSES]


def box_mesh(element, counts, mapping=lambda *place: place):
    """A grid on the unit cube, with all its nodes moved by `mapping`."""
    plan = square_mesh("tri6" if element == "tet10" else "quad8", *counts[:2])
    cube = extruded(plan, np.linspace(0, 1, counts[2] + 1), np.ones(len(plan.cells)), element)
    return cube, Mesh(np.array(mapping(*cube.nodes.T)).T, cube.cells, element)


def deck(nodes, cells, kind=None):
    lines = ["*NODE", *(f"{number},{x!r},{y!r},{z!r}" for number, (x, y, z) in enumerate(nodes.tolist(), 1))]
    lines.append(f"*ELEMENT, TYPE={kind or f'C3D{cells.shape[1]}'}")
    for number, cell in enumerate((cells + 1).tolist(), 1):
        lines.append(",\n".join(",".join(map(str, row)) for row in ([number, *cell[:15]], cell[15:]) if row))
    return "\n".join(lines) + "\n"


def on(path, mesh=(), **changes):
    return solid(part={"outline": None, "thickness": None}, mesh={"file": str(path), **dict(mesh)}, **changes)

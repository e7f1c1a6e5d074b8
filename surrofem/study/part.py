"""The picture of a study's solid, which needs none of its pads or cuts to be right."""

import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from surrofem.core.errors import InputError
from surrofem.core.factors import Factor, Space
from surrofem.core.files import read_text
from surrofem.core.schema import parse
from surrofem.fem.mesh.build import build_mesh
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.mesh.mesh_file import with_cells
from surrofem.fem.spec.fixture import FixtureSpec
from surrofem.fem.spec.geometry import geometry_at
from surrofem.report.part_figures import faces_of, part_figure
from surrofem.report.style import save_figure
from surrofem.study.cases import STUDY_FILE, find_study
from surrofem.study.file.reading import MAX_BYTES
from surrofem.study.file.simulators import parse_simulator

_STAND_IN = {"name": "pad", "at": [0, 0, 0], "diameter": 1}


def write_part(study: str | Path, folder: Path | None, force: bool) -> tuple[list[Path], list[dict[str, Any]]]:
    """The picture and the faces. Nothing if there is no solid to draw; opening the study then names any mistake."""
    path = find_study(study)
    try:
        mesh = _bare_solid(path)
    except (InputError, tomllib.TOMLDecodeError, RecursionError):
        return [], []
    if mesh is None:
        return [], []
    name = path.resolve().parent.name if path.name == STUDY_FILE else path.stem
    faces, picture = faces_of(mesh), (folder or Path(f"{name}-results")) / "part.png"
    save_figure(part_figure(mesh, faces), picture, force)
    return [picture], faces


def _bare_solid(path: Path) -> Mesh | None:
    """With every factor mid-range."""
    keys = tomllib.loads(read_text(path, MAX_BYTES))
    simulator, factors = keys.get("simulator"), keys.get("factors", {})
    if not isinstance(simulator, dict) or not isinstance(factors, dict):
        return None
    if isinstance(pads := simulator.get("locators"), list) and any(map(_in_plane, pads)):
        return None
    space = Space({name: parse(Factor, factor, name) for name, factor in factors.items()})
    bare = {name: simulator[name] for name in ("kind", "part", "mesh") if name in simulator}
    spec = parse_simulator(bare | {"locators": [_STAND_IN]}, space, path.parent)
    if not isinstance(spec, FixtureSpec):
        return None
    middle = space.from_unit(np.full((1, len(space)), 0.5))
    return build_mesh(geometry_at(with_cells(spec), {name: middle[name][0] for name in space}))


def _in_plane(pad: Any) -> bool:
    centre = pad.get("centre") if isinstance(pad, dict) else None
    return (isinstance(pad, dict) and "edge" in pad) or (isinstance(centre, list) and len(centre) == 2)

"""A solid on its own, with its faces: where a pad can go."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from surrofem.fem.contact.faces import skin_of
from surrofem.fem.mesh.mesh import Mesh
from surrofem.report.drawing.solid_drawing import SolidDrawing
from surrofem.report.drawing.surface import Surface
from surrofem.report.style import BLUE, GREY, STEEL

MOST_FACES, _MOST_WITH_POINTS = 40, 16


def faces_of(mesh: Mesh) -> list[dict[str, Any]]:
    """The smooth faces, largest first: each with a point well inside it, the outward normal there, and its area."""
    facets, element = mesh.facets[mesh.boundary], mesh.element.facet
    skin = skin_of(mesh, facets, np.ones(len(facets), dtype=bool))
    centres = (element.places.mean(axis=0) ** skin.powers).prod(axis=1) @ skin.polynomials
    rims = skin.outlines - centres[:, None]
    areas = np.linalg.norm(np.cross(rims, np.roll(rims, 1, axis=1)), axis=2).sum(axis=1) / 2
    digits = max(0, 5 - int(np.ceil(np.log10(mesh.extent))))
    faces: list[dict[str, Any]] = []
    for face in np.argsort(-np.bincount(skin.face, areas).round(6), kind="stable"):
        own = np.flatnonzero(skin.face == face)
        sides, uses = np.unique(facets[own, element.corners :], return_counts=True)
        inset = KDTree(mesh.nodes[sides[uses == uses.min()]]).query(centres[own])[0]
        deep = own[inset >= 0.8 * inset.max()]
        middle = np.average(centres[own], axis=0, weights=areas[own])
        facet = deep[np.linalg.norm(centres[deep] - middle, axis=1).argmin()]
        faces.append(
            {
                "face": len(faces) + 1,
                "at": (centres[facet].round(digits) + 0.0).tolist(),
                "outward": (0.0 - skin.normal[facet].round(3)).tolist(),
                "shape": "flat" if np.ptp(skin.normal[own], axis=0).max() < 1e-6 and skin.flat[own].all() else "curved",
                "area_mm2": float(areas[own].sum()),
            }
        )
    return faces


def part_figure(mesh: Mesh, faces: list[dict[str, Any]]) -> Figure:
    """Four views. A face is labelled in one that shows its point, or else in grey where that point is hidden."""
    drawing = SolidDrawing(mesh.nodes, all_round=True)
    drawing.paint(Surface(mesh, np.ones(len(mesh.cells), dtype=bool)), mesh.nodes, STEEL, np.zeros(len(mesh.nodes)))
    labels = dict.fromkeys((view.name for view in drawing.views), 0)
    for face in faces[:MOST_FACES]:
        at, outward = np.array(face["at"]), np.array(face["outward"])
        facing = [view for view in drawing.views if view.axes[2] @ outward > 0] or drawing.views
        seen = [view for view in facing if drawing.shows(view, at)]
        view, colour = min(seen or facing, key=lambda one: labels[one.name]), BLUE if seen else GREY
        labels[view.name] += 1
        drawing.axes.plot(*view(at)[:2], "o", ms=4, color=colour, mfc=colour if seen else "white", zorder=7)
        point = f": {', '.join(f'{one:g}' for one in at)}" * (len(faces) <= _MOST_WITH_POINTS)
        drawing.label(f"{face['face']}{point}", view(at)[:2], np.array([0.0, 1.0]), colour)
    ends = zip("xyz", mesh.nodes.min(axis=0).round(3) + 0.0, mesh.nodes.max(axis=0).round(3) + 0.0, strict=True)
    spans = ", ".join(f"{axis} from {low:g} to {high:g}" for axis, low, high in ends)
    drawing.finish(f"The faces, with a point on each. In mm, {spans}", below=0)
    return drawing.figure

"""The section on whole fields and curves: their errors, and solver, surrogate and error side by side."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from surrofem.report.blocks import MOST_PICTURES, Block, Content, bullets, picture, section, table
from surrofem.report.findings import Findings
from surrofem.report.style import BLUE, FONT, INK, VERMILION, key, label_axes, new_figure, plain
from surrofem.report.text.models import worst_places
from surrofem.report.words import number, percent
from surrofem.surrogate.fields.scoring import FieldScore

_MOST_CELLS = 20_000  # a larger mesh is drawn by its nodes
_OBLIQUE = np.array([[0.866, -0.25, -0.433], [0.5, 0.433, 0.75], [0.0, 0.866, -0.5]])  # to right, up and depth
_FACES = {  # by their corners, in VTK's order
    "triangle": [[0, 1, 2]],
    "quad": [[0, 1, 2, 3]],
    "tetra": [[0, 1, 2], [0, 1, 3], [1, 2, 3], [0, 2, 3]],
    "wedge": [[0, 1, 2], [3, 4, 5], [0, 1, 4, 3], [1, 2, 5, 4], [2, 0, 3, 5]],
    "hexahedron": [[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]],
}


def fields(findings: Findings) -> Content:
    scores = {} if findings.validation is None else findings.validation.fields
    return section("Fields and curves", _blocks(scores) if scores else ())


def _blocks(scores: Mapping[str, FieldScore]) -> Iterator[Block | str]:
    shares = ("relative_error", "mean_only_relative_error", "coverage")
    rows = ([name, *(percent(score.figures[one]) for one in shares)] for name, score in scores.items())
    caption = "RMS error over every value of the fresh runs, as a share of the RMS value."
    yield table(["", "Error", "Mean alone", "Inside the 95 % interval"], rows, caption)
    yield bullets(worst_places(scores))
    drawn = [name for name, score in scores.items() if score.mesh is not None or score.axis is not None]
    for name in (drawn or [name for name, score in scores.items() if score.solved.ndim == 1])[:MOST_PICTURES]:
        caption = f"{name} in fresh run {scores[name].figures['worst_run']}, which has the worst error (ringed)."
        yield picture(field_figure(name, scores[name]), f"{name}: solver, surrogate and error", caption)


def field_figure(name: str, score: FieldScore) -> Figure:
    """The run with the worst error: on its mesh at the worst step, or as a curve."""
    return _curve_figure(name, score) if score.mesh is None else _mesh_figure(name, score, score.mesh)


def _curve_figure(name: str, score: FieldScore) -> Figure:
    figure = new_figure(2.9)
    true, predicted, low, high = (np.moveaxis(one, 0, -1)[score.entry[1:]] for one in (score.solved, *score.predicted))
    x, label = (np.arange(1, len(true) + 1), "Entry") if score.axis is None else (score.axis, "Along the curve")
    curves, errors = figure.subplots(1, 2)
    entries: list[tuple[object, str]] = [
        (curves.plot(x, true, color=INK, linewidth=1.6)[0], "solver"),
        (curves.plot(x, predicted, "--", color=BLUE, linewidth=1.6)[0], "surrogate"),
        (curves.fill_between(x, low, high, color=BLUE, alpha=0.2, linewidth=0), "95 % interval"),
    ]
    errors.fill_between(x, low - predicted, high - predicted, color=BLUE, alpha=0.2, linewidth=0)
    errors.plot(x, true - predicted, color=INK, linewidth=1.2)
    errors.plot(x[score.entry[0]], (true - predicted)[score.entry[0]], "o", mfc="none", mec=VERMILION, ms=9)
    errors.yaxis.set_major_formatter(lambda value, _: number(value))
    label_axes(curves, label, "", plain(name, 26))
    label_axes(errors, label, "", "Solver \N{MINUS SIGN} surrogate")
    key(figure, entries)
    return figure


def _mesh_figure(name: str, score: FieldScore, mesh: Mapping[str, np.ndarray]) -> Figure:
    """Vectors by their length; of more than three components, the one with the worst error."""
    step = score.entry[: int(score.axis is not None or score.solved.ndim == 3)]
    true, predicted = (one[step].reshape(len(mesh["nodes"]), -1) for one in (score.solved, score.predicted[0]))
    shown, label = np.array([true, predicted + 0 * true, np.abs(true - predicted)]), plain(name, 26)
    if true.shape[1] in (2, 3):
        shown, label = np.linalg.norm(shown, axis=2), f"{label}, length"
    else:
        component = score.entry[-1] * (true.shape[1] > 1)
        shown, label = shown[..., component], label + f", component {component + 1}" * (true.shape[1] > 1)
    places = _seen(mesh["nodes"])
    outlines = _outlines(mesh, places)
    width, height = np.ptp(places[:, :2], axis=0)
    figure = new_figure(1.2 + 1.9 * float(np.clip(height / (width or 1), 0.25, 2)))
    panels = figure.subplots(1, 3)
    scale = ScalarMappable(Normalize(np.nanmin(shown[:2]), np.nanmax(shown[:2])), "viridis")
    scales = scale, scale, ScalarMappable(Normalize(0, np.nanmax(shown[2]) or 1), "magma_r")
    for axes, title, values, colours in zip(panels, ("Solver", "Surrogate", "Error"), shown, scales, strict=True):
        if outlines:
            faces = colours.to_rgba(np.array([values[corners].mean() for corners in outlines]))
            shapes = [places[corners, :2] for corners in outlines]
            axes.add_collection(PolyCollection(shapes, facecolors=faces, edgecolors="face", lw=0.2, rasterized=True))
        else:
            order = np.argsort(-places[:, 2])
            axes.scatter(*places[order, :2].T, 4, colours.to_rgba(values[order]), linewidths=0, rasterized=True)
        axes.autoscale_view()
        axes.set_aspect("equal")
        axes.set_axis_off()
        axes.set_title(title, fontsize=FONT, color=INK)
    panels[2].plot(*places[score.entry[len(step)], :2], "o", mfc="none", mec=BLUE, ms=9, clip_on=False)
    for colours, under, text in ((scale, panels[:2], label), (scales[2], panels[2:], "Size of the error")):
        bar = figure.colorbar(colours, ax=list(under), location="bottom", aspect=14 * len(under), shrink=0.9)
        bar.set_label(text, fontsize=FONT, color=INK)
        bar.ax.tick_params(labelsize=FONT - 1)
        bar.ax.locator_params(nbins=2 * len(under))
    return figure


def _seen(nodes: np.ndarray) -> np.ndarray:
    """To the right, up and away: a flat or thin part face on, and any other from a corner."""
    nodes = np.pad(nodes, ((0, 0), (0, 3 - nodes.shape[1])))
    spans = np.ptp(nodes, axis=0)
    thin = int(2 - spans[::-1].argmin())
    flat = spans[thin] <= 0.1 * spans.max()
    return nodes[:, [*np.delete(range(3), thin), thin]] if flat else nodes @ _OBLIQUE


def _outlines(mesh: Mapping[str, np.ndarray], places: np.ndarray) -> list[list[int]]:
    """The corners of each face on the surface, the furthest face first."""
    blocks = {name.removeprefix("cells_").rstrip("0123456789"): one for name, one in mesh.items() if "cells_" in name}
    if sum(map(len, blocks.values())) > _MOST_CELLS:
        return []
    faces = [one for kind, cells in blocks.items() for face in _FACES.get(kind, ()) for one in cells[:, face].tolist()]
    shared = Counter(map(frozenset, faces))
    outer = (face for face in faces if shared[frozenset(face)] == 1)
    return sorted(outer, key=lambda face: (-places[face, 2].mean(), *face))

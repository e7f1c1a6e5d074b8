"""The cut step by step: one drawing of what stands still, and a small picture of the part at each position."""

import io
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from surrofem.fem.solution import Solution, weakest_place
from surrofem.report.drawing.drawing import Sheet
from surrofem.report.drawing.symbols import draw_contact, seats_of
from surrofem.report.margins import margins, positions
from surrofem.report.solution_figures import (
    DISPLACEMENT,
    band_levels,
    colour_key,
    draw_state,
    largest_displacements,
    magnification,
)
from surrofem.report.style import render

MOST_FRAMES, _FEWEST_FRAMES = 25, 6
_MOST_CELLS_DRAWN = 400_000  # over all frames, unless that leaves too few
_DOTS_PER_INCH = 150


class Frame(NamedTuple):
    state: int
    largest: float  # displacement, um
    png: bytes


class Steps(NamedTuple):
    """`overlay` is a transparent SVG file of the same shape as the frames, which share one scale."""

    overlay: bytes
    frames: list[Frame]
    worst: int  # the place among the frames of the state that moves most
    magnification: float


def steps(solution: Solution) -> Steps:
    """Frames spread evenly over the cutter's positions, each at the angle that moves the part most.

    The positions of the largest displacement and of each kind's least margin are always among them.
    """
    mesh, largest = solution.layout.model.mesh, largest_displacements(solution)
    worst, by_position = int(largest.argmax()), pd.Series(largest).groupby(positions(solution), sort=False).idxmax()
    telling = [worst, *(int(by_position.iloc[weakest_place(margin.least)[0]]) for margin in margins(solution))]
    most = int(np.clip(_MOST_CELLS_DRAWN // len(mesh.cells), _FEWEST_FRAMES, MOST_FRAMES))
    spread = np.linspace(0, len(by_position) - 1, most if len(by_position) <= most else most - len(telling))
    states = sorted({*by_position.iloc[spread.round().astype(int)].tolist(), *telling})
    times, levels = magnification(largest.max(), mesh.extent), band_levels(largest.max())

    sheet = Sheet(mesh.nodes)
    figure, axes = sheet.figure, sheet.axes
    for seat in seats_of(solution.layout):
        draw_contact(sheet, seat)
    still, drawn = set(axes.get_children()), []
    for state in states:  # all before the first is rendered, so that the axes have room for each
        before = set(axes.get_children())
        bands = draw_state(sheet, solution, state, times, levels)
        drawn.append([artist for artist in axes.get_children() if artist not in before])
    sheet.finish("", below=0.6)
    colour_key(figure, bands, DISPLACEMENT)
    for artist in set(axes.get_children()) - still:
        artist.remove()
    figure.patch.set_visible(False)
    axes.patch.set_visible(False)
    overlay = render(figure, "svg")

    figure.set_dpi(_DOTS_PER_INCH)
    axes.apply_aspect()
    canvas, frames = FigureCanvasAgg(figure), []
    for state, artists in zip(states, drawn, strict=True):
        np.asarray(canvas.get_renderer().buffer_rgba())[:] = 255
        for artist in sorted(artists, key=lambda one: one.zorder):
            axes.draw_artist(axes.add_artist(artist))
        frames.append(Frame(state, float(largest[state]), _png(np.asarray(canvas.get_renderer().buffer_rgba()))))
    return Steps(overlay, frames, states.index(worst), times)


def _png(pixels: np.ndarray) -> bytes:
    """Few colours make a small file. The corner's colour, which stands for white, is left clear."""
    picture, buffer = Image.fromarray(pixels).convert("RGB").quantize(96, Image.Quantize.FASTOCTREE), io.BytesIO()
    picture.save(buffer, "png", compress_level=4, transparency=picture.getpixel((0, 0)))
    return buffer.getvalue()

"""The look that all figures share, and how they are saved."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure

from surrofem.core.errors import InputError
from surrofem.core.files import check_replaceable, discard, output
from surrofem.core.names import file_stems
from surrofem.report.words import shortened

# The hues are Okabe and Ito's, which readers with any common colour blindness tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
SERIES = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY)
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
INK, GREY, RULE, STEEL = "#1b2733", "#5b6875", "#dfe4e9", "#e6ebf0"
WIDTH = 6.0  # inches; narrow, so that the text can still be read on a phone
FONT = 9.5  # points
FORMATS = ("png", "svg", "pdf")
_DOTS_PER_INCH = 200
_LONGEST_LABEL = 32
_SAVING: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "surrofem",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}


def new_figure(height: float, width: float = WIDTH) -> Figure:
    """An empty figure that pyplot knows nothing of. Sizes are in inches."""
    return Figure(figsize=(width, height), layout="constrained", facecolor="white")


def plain(text: object, longest: int = _LONGEST_LABEL) -> str:
    """A user's text for a figure: one line of bounded length, never read as mathematics."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return shortened(line, longest).replace("$", r"\$")


def label_axes(axes: Axes, x_label: str, y_label: str, title: str = "") -> None:
    """Label the axes and quieten their frame."""
    axes.set_xlabel(x_label, fontsize=FONT, color=GREY)
    axes.set_ylabel(y_label, fontsize=FONT, color=GREY)
    axes.set_title(title, fontsize=FONT + 0.5, color=INK, loc="left", y=1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#a9b3bd")
    axes.tick_params(which="both", color="#a9b3bd", labelcolor=GREY, labelsize=FONT - 0.5)
    axes.set_axisbelow(True)


def key(figure: Figure, entries: list[tuple[object, str]], columns: int = 4) -> None:
    """A legend under the figure, from pairs of an artist and its label."""
    handles, labels = zip(*entries, strict=True)
    figure.legend(
        handles,
        [f" {label}" for label in labels],  # matplotlib 3.9 drops a label that starts with an underscore
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=FONT - 0.5,
        labelcolor=INK,
        handletextpad=0.3,
        columnspacing=1.0,
    )


def figure_title(figure: Figure, text: str) -> None:
    lines = (textwrap.fill(line, 72, break_long_words=False) for line in text.splitlines())
    figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=FONT + 0.5, color=INK)


def colour_bar(axes: Axes, colours: ScalarMappable, label: str, below: bool = False) -> Colorbar:
    place: dict[str, Any] = {"location": "bottom", "shrink": 0.6} if below else {}
    bar = axes.figure.colorbar(colours, ax=axes, aspect=36, pad=0.03, **place)
    bar.set_label(label, fontsize=FONT, color=GREY)
    bar.ax.tick_params(which="both", length=0, labelsize=FONT - 0.5, labelcolor=GREY)
    bar.ax.spines[:].set_visible(False)
    return bar


def render(figure: Figure, kind: str) -> bytes:
    """The figure as a file of one of the `FORMATS`, the same each time. Text in an SVG file stays text."""
    buffer = io.BytesIO()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    with mpl.rc_context(_SAVING), warnings.catch_warnings():
        if kind == "svg":  # the reader's own fonts draw the letters
            warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from")
        if (engine := figure.get_layout_engine()) is not None:  # left to it, savefig draws everything twice
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(buffer, format=kind, dpi=_DOTS_PER_INCH, metadata=undated)
        figure.set_layout_engine(engine)
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path | str, force: bool = False) -> None:
    """Write a figure as PNG, SVG or PDF, by the path's ending."""
    path = Path(path)
    kind = path.suffix.lower().lstrip(".")
    if kind not in FORMATS:
        raise InputError(f"{path}: a picture's name must end in .png, .svg or .pdf.")
    with output(path, force) as scratch:
        scratch.write_bytes(render(figure, kind))


def save_plots(
    figures: Mapping[str, Iterable[tuple[str, Figure]]], plots: Sequence[str], folder: Path, force: bool
) -> list[Path]:
    """Write each response's named figures as RESPONSE-PLOT.png, and remove our other `plots`, which no longer apply."""
    stems, written = file_stems(figures), []
    paths = [folder / f"{stem}-{plot}.png" for stem in stems for plot in plots]
    for path in paths:
        check_replaceable(path, force)
    for stem, own in zip(stems, figures.values(), strict=True):
        for plot, figure in own:
            written.append(folder / f"{stem}-{plot}.png")
            save_figure(figure, written[-1], force)
    for path in set(paths) - set(written):
        discard(path)
    return written

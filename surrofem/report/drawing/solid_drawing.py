"""Several views of a solid on one sheet."""

from itertools import product

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgb
from matplotlib.image import AxesImage
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from surrofem.report.drawing.scale_drawing import ScaleDrawing
from surrofem.report.drawing.surface import Raster, Surface, View
from surrofem.report.drawing.symbols import ARROW, Seat, draw_contact
from surrofem.report.style import FONT, GREY, INK, plain
from surrofem.report.words import number

_WIDTH = 8.0  # inches
_GAP = np.array([140.0, 130.0])  # points between views, for symbols and labels
_PIXELS_PER_POINT = 3.0
_SQUARE_ON = {"Top": (0, 1), "Front": (0, 2), "Right side": (1, 2)}  # the part's axes that run right and up
_ABOVE, _BELOW = (0.45, -0.8, 0.7), (-0.45, 0.8, -0.55)  # where the eye is; between them they see all six sides


def box_corners(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.array(list(product(*zip(low, high, strict=True))))


class SolidDrawing(ScaleDrawing):
    """With `projections`: top, front and side in third angle, and an oblique view. Without: two oblique views,
    or four if `all_round`.

    The sheet's coordinates are those of the top view.
    """

    def __init__(self, nodes: np.ndarray, projections: bool = False, all_round: bool = False) -> None:
        super().__init__(nodes[:, :2].min(axis=0, keepdims=True), _WIDTH)
        self._box = box_corners(nodes.min(axis=0), nodes.max(axis=0))
        self._rasters: dict[str, Raster] = {}
        self.views = self._project() if projections else self._turn(all_round)
        for view in self.views:
            self.axes.update_datalim(view(self._box)[:, :2])

    def _project(self) -> list[View]:
        (x, y, z), corner = self._box[-1] - self._box[0], self._box[0, :2]
        beside, above = max(y, 0.45 * x), max(y, 0.3 * x, 0.5 * z)
        self.point = max((x + beside) / 300, (above + z) / 220)
        gap = _GAP * self.point
        shifts = [0, 0], [0, -z - gap[1]], [x + gap[0], -z - gap[1]]
        views = []
        for (name, pair), shift in zip(_SQUARE_ON.items(), shifts, strict=True):
            right, up = np.eye(3)[list(pair)]
            views.append(self._placed(name, np.array([right, up, np.cross(right, up)]), corner + shift))
        room, axes = np.array([beside + 70 * self.point, above + 50 * self.point]), _seen_from(_ABOVE)
        scale = min((room / np.ptp(self._box @ axes[:2].T, axis=0)).min(), 1)
        return [*views, self._placed("Oblique", axes, corner + np.array([x + 0.7 * gap[0], -15 * self.point]), scale)]

    def _turn(self, all_round: bool) -> list[View]:
        above, below = _seen_from(_ABOVE), _seen_from(_BELOW)
        width, height = np.ptp(self._box @ above[:2].T, axis=0)
        self.point = max(width / 250, height / 260)
        eyes = {"From above and in front": above, "From below and behind": below}
        if all_round:
            eyes["From above and behind"] = _seen_from((-0.45, 0.8, 0.7))
            eyes["From below and in front"] = _seen_from((0.45, -0.8, -0.55))
        step = np.array([width + 45 * self.point, -height - 75 * self.point])
        return [
            self._placed(name, axes, self._box[0, :2] + step * divmod(place, 2)[::-1])
            for place, (name, axes) in enumerate(eyes.items())
        ]

    def _placed(self, name: str, axes: np.ndarray, corner: np.ndarray, scale: float = 1.0) -> View:
        return View(name, axes, np.append(corner, 0) - scale * (self._box @ axes.T).min(axis=0), scale)

    def paint(self, surface: Surface, nodes: np.ndarray, colours: str | ScalarMappable, values: np.ndarray) -> None:
        """The part, in one colour or by its nodes' `values`. It hides what is drawn on it later."""
        if isinstance(colours, str):
            palette, steps, shade = np.array([to_rgb(colours)]), np.zeros(0), 0.4
        else:
            levels = colours.norm.boundaries  # type: ignore[attr-defined]
            palette, steps, shade = colours.to_rgba(levels + 1e-6 * levels[1])[:, :3], levels[1:], 0.25
        for view in self.views:
            raster = self._rasters[view.name] = Raster(surface, view, nodes, self.point / _PIXELS_PER_POINT, values)
            pixels, covered = np.full((*raster.covered.shape, 4), (255, 255, 255, 0), dtype=np.uint8), raster.covered
            light = 1 - shade * (1 - raster.light[covered, None]) * (1 if view.oblique else 0.25)
            pixels[covered, :3] = 255 * light * palette[np.searchsorted(steps, raster.values[covered])]
            pixels[covered, 3] = 255
            seen, hidden = raster.edges()
            if not view.oblique:
                _stroke(pixels, hidden, GREY, 2)
            _stroke(pixels, seen, INK, 2 if view.oblique else 3)
            self._show(pixels, raster)

    def tint(self, surface: Surface, nodes: np.ndarray, colour: str) -> None:
        """A body that the part shows through."""
        for view in self.views:
            raster = Raster(surface, view, nodes, self.point / _PIXELS_PER_POINT, np.zeros(len(nodes)))
            pixels = np.zeros((*raster.covered.shape, 4), dtype=np.uint8)
            pixels[..., :3], pixels[raster.covered, 3] = 255 * np.array(to_rgb(colour)), 95
            _stroke(pixels, raster.edges()[0], colour, 2)
            self._show(pixels, raster)

    def _show(self, pixels: np.ndarray, raster: Raster) -> None:
        image = AxesImage(self.axes, origin="lower", extent=raster.extent, interpolation="bilinear", zorder=1)
        image.set_data(pixels)
        self.axes.add_image(image)
        self.axes.update_datalim(np.reshape(raster.extent, (2, 2)).T)

    def showing(self, point: np.ndarray) -> list[View]:
        """The views in which to mark a point: all but the oblique ones that hide it, or else the first."""
        return [view for view in self.views if not view.oblique or self.shows(view, point)] or self.views[:1]

    def shows(self, view: View, point: np.ndarray) -> bool:
        """Whether a point is in sight of the part as last painted."""
        return bool(self._rasters[view.name].shows(view(point[None]))[0])

    def force(self, view: View, place: np.ndarray, force: np.ndarray, colour: str, length: float) -> np.ndarray:
        """An arrow that arrives at `place`, foreshortened, unless it is seen end on. Returns its tail on the sheet."""
        seen, tip = view.axes[:2] @ force / (np.linalg.norm(force) or 1), view(place)[:2]
        share = float(np.hypot(*seen))
        return self.arrow(tip, seen / share, length * max(share, 0.6), colour) if share > 0.2 else tip

    def contact(self, seat: Seat, note: str = "", shift: np.ndarray | float = 0.0) -> None:
        """A pad at its true size: by its symbol where seen edge on, and dashed where hidden.

        An oblique view has only the pads in sight. `note` is written once.
        """
        assert seat.rim is not None
        centre, name = seat.start + shift, plain(seat.name, 20)
        if seat.pads:
            for view in self.views:
                for rim in (pad.rim + shift for pad in seat.pads if pad.rim is not None):
                    self.axes.fill(*view(rim)[:, :2].T, fc=f"{seat.colour}40", ec=seat.colour, lw=1, zorder=5)
                top = view(seat.rim + shift)[:, 1].max()
                self.label(name, np.array([view(centre)[0], top]), np.array([0.0, 1.0]), seat.colour)
            return
        for view in self.views:
            rim, middle, inward = view(seat.rim + shift)[:, :2], view(centre)[:2], view.axes @ seat.inward
            seen = inward[2] < 0 and self.shows(view, centre - 2 * self.point * seat.inward)
            if not seat.inward.any():  # it lies on no face
                self.axes.plot(*middle, "x", color=seat.colour, zorder=5)
                self.label(name, middle, np.array([0.0, 1.0]), seat.colour)
            elif not view.oblique and abs(inward[2]) < 0.3:
                inward = inward[:2] / np.hypot(*inward[:2])
                along = np.array([inward[1], -inward[0]])
                edge_on = seat._replace(start=middle, along=along, inward=inward, width=np.ptp(rim @ along))
                draw_contact(self, edge_on, note)
                note = ""
            elif seen or not view.oblique:
                fill, dashes = (f"{seat.colour}b0", "-") if seen else (f"{seat.colour}18", "--")
                edge = "white" if view.oblique else seat.colour
                self.axes.add_patch(Polygon(rim, fc=fill, ec=edge, ls=dashes, lw=0.8, zorder=3 + seen / 2))
                if view.oblique:
                    tail = self.force(view, centre, seat.inward, seat.colour, ARROW)
                    away = (tail - middle) / np.hypot(*(tail - middle)) if (tail != middle).any() else np.eye(2)[1]
                    self.label(f"{name}\n{note}".rstrip("\n"), tail, away, seat.colour)
                    note = ""
                elif view.name == "Top":
                    away = np.array([1.0 if middle[0] < view(self._box)[:, 0].mean() else -1.0, 0.0])
                    beside = away * np.ptp(rim, axis=0) / 2
                    if seat.element == "flat":  # it has room for its name
                        beside, away = 0 * beside, np.array([0.0, -1.0])
                    self.label(name, middle + beside, away, seat.colour)

    def finish(self, title: str, below: float) -> None:
        """Name the views, and give each oblique view its three axes and the others their scales."""
        bounds = self.axes.dataLim.frozen()
        for view in self.views:
            placed = view(self._box)[:, :2]
            lower = not view.oblique and view.name != "Top"
            top = placed[:, 1].max() + 62 * self.point if lower else bounds.y1 + 8 * self.point
            if self.views[0].oblique and view.name in [one.name for one in self.views[2:]]:
                top = placed[:, 1].max() + 25 * self.point
            self.axes.text(placed[:, 0].min(), top, view.name, fontsize=FONT, color=GREY, style="italic", va="center")
            self.axes.update_datalim([[placed[:, 0].min(), top + 4 * self.point]])
            if view.oblique:
                self._triad(view, placed.min(axis=0) + np.array([8, -14]) * self.point)
        super().finish(title, below)
        self.axes.set(xlabel="", ylabel="", xticks=[], yticks=[])
        self.axes.spines[:].set_visible(False)
        if not self.views[0].oblique:
            top, front, side = self.views[:3]
            self._scales(0, [front, side])
            self._scales(1, [top, front])

    def _triad(self, view: View, origin: np.ndarray) -> None:
        for name, direction in zip("xyz", view.axes[:2].T * self.point, strict=True):
            self.axes.plot(*np.transpose([origin, origin + 15 * direction]), color=GREY, linewidth=0.9)
            place = origin + 15 * direction + 5 * self.point * direction / np.hypot(*direction)
            self.axes.text(place[0], place[1], name, fontsize=FONT - 1.5, color=GREY, ha="center", va="center")
            self.axes.update_datalim([place])

    def _scales(self, way: int, views: list[View]) -> None:
        """Along the sheet's lower edge (`way` 0) or its left edge (1), the coordinates of each view."""
        axes, places, names = self.axes, [], []
        edge, order = (axes.get_yaxis_transform(), -1) if way else (axes.get_xaxis_transform(), 1)
        for view in views:
            axis = _SQUARE_ON[view.name][way]
            (low, high), shift = self._box[[0, -1], axis], view.shift[way]
            most = max(int((high - low) / self.point / (12 if way else 28)), 1)
            ticks = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
            ticks = [tick for tick in ticks if low - self.point / 2 <= tick <= high + self.point / 2]
            places += [tick + shift for tick in ticks]
            names += [number(round(tick, 9), 6) for tick in ticks]
            axes.plot(*([low + shift, high + shift], [0, 0])[::order], transform=edge, color=GREY, lw=1, clip_on=False)
            place, offset = ((low + high) / 2 + shift, 0)[::order], (0, -34 if way else -24)[::order]
            name = f"{'xyz'[axis]} (mm)"
            label = axes.annotate(
                name, (place[0], place[1]), (offset[0], offset[1]), xycoords=edge, textcoords="offset points"
            )
            label.set(rotation=90 * way, ha="center", va="center", fontsize=FONT, color=GREY)
        (axes.yaxis if way else axes.xaxis).set_ticks(places, names)


def _seen_from(eye: tuple[float, float, float]) -> np.ndarray:
    right = np.cross([0, 0, 1], eye)
    axes = np.array([right, np.cross(eye, right), eye])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def _stroke(pixels: np.ndarray, line: tuple[np.ndarray, ...], colour: str, width: int) -> None:
    for up, right in product(range(-1, width - 1), repeat=2):
        pixels[line[0] + up, line[1] + right] = 255 * np.array([*to_rgb(colour), 1])

"""A second solver that shares no code with the first: its own elements, dense matrices and Lagrange multipliers."""

from itertools import pairwise, product

import numpy as np
from matplotlib.path import Path as Polygon

from tests.fem.studies import RESPONSES, SOURCES, simulator, substituted

PLACES = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (0, -1), (1, 0), (0, 1), (-1, 0)], dtype=float)
POWERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2), (2, 1), (1, 2)])
GAUSS = list(zip(*np.polynomial.legendre.leggauss(3), strict=True))


class Plate:
    """Rectangles on a study's grid lines, with shape functions fitted as polynomials."""

    def __init__(self, study):
        self.lines, part = (study["mesh"]["x"], study["mesh"]["y"]), study["part"]
        count = int(study["mesh"]["element"][-1])
        self.powers = POWERS[:count]
        self.coefficients = np.linalg.inv((PLACES[:count, None] ** self.powers).prod(axis=2))
        self.polygon = Polygon(part["outline"])
        boxes = np.array(list(product(*map(pairwise, self.lines))), dtype=float)
        boxes = boxes[self.polygon.contains_points(boxes.mean(axis=2))]
        self.centres, self.halves = boxes.mean(axis=2), np.diff(boxes)[:, :, 0] / 2
        points = (self.centres[:, None] + self.halves[:, None] * PLACES[:count]).reshape(-1, 2)
        _, first, cells = np.unique(points.round(6) + 0.0, axis=0, return_index=True, return_inverse=True)
        self.nodes, self.cells = points[first], cells.reshape(-1, count)

        nu = part["poisson_ratio"]
        law = np.array([[1, nu, 0], [nu, 1, 0], [0, 0, (1 - nu) / 2]]) * part["youngs_modulus"] / (1 - nu**2)
        self.matrices = 0
        for (u, first_weight), (v, second_weight) in product(GAUSS, GAUSS):
            strain = np.zeros((len(boxes), 3, 2 * count))
            for axis in (0, 1):  # derivatives by a complex step
                slope = self.shapes(np.array([u, v]) + 1e-30j * np.eye(2)[axis]).imag * 1e30 / self.halves[:, [axis]]
                strain[:, axis, axis::2] = strain[:, 2, 1 - axis :: 2] = slope
            volumes = first_weight * second_weight * self.halves.prod(axis=1) * part["thickness"]
            self.matrices += strain.mT @ law @ strain * volumes[:, None, None]

    def shapes(self, local):
        return (local**self.powers).prod(axis=1) @ self.coefficients

    def mean_along(self, start, end):
        """Nodal weights that give a field's mean over a segment, or its value at a point."""
        crossings = {0.0, 1.0}
        for axis in np.flatnonzero(start != end):
            crossings |= set(((self.lines[axis] - start[axis]) / (end - start)[axis]).clip(0, 1))
        weights = np.zeros(len(self.nodes))
        for (low, high), (place, weight) in product(pairwise(sorted(crossings)), GAUSS):
            local = (start + (end - start) * (low + (high - low) * (place + 1) / 2) - self.centres) / self.halves
            cell = np.abs(local).max(axis=1).argmin()
            weights[self.cells[cell]] += self.shapes(local[cell]) * weight * (high - low) / 2
        return weights

    def pad(self, contact):
        start, end = np.array(contact["edge"], dtype=float)
        tangent = (end - start) / np.linalg.norm(end - start)
        normal = np.array([-tangent[1], tangent[0]])
        centre, half = start + contact["at"] * tangent, contact["width"] / 2 * tangent
        inward = self.polygon.contains_points([centre + 1e-3 * (normal + side * tangent) for side in (-1, 1)]).any()
        return np.outer(self.mean_along(centre - half, centre + half), normal if inward else -normal).ravel()

    def solve(self, live, pads, gives, load):
        """Displacements in um and reactions in N."""
        unknowns = (2 * self.cells[live, :, None] + [0, 1]).reshape(live.sum(), -1)
        stiffness = np.zeros((len(load), len(load)))
        np.add.at(stiffness, (unknowns[:, :, None], unknowns[:, None]), self.matrices[live] / 1000)
        kept, moved = np.unique(unknowns), np.zeros(len(load))
        system = np.block([[stiffness[np.ix_(kept, kept)], -pads[:, kept].T], [pads[:, kept], np.diag(gives)]])
        moved[kept], reactions = np.split(np.linalg.solve(system, np.append(load[kept], 0 * gives)), [len(kept)])
        return moved.reshape(-1, 2), reactions


def pushing_only(plate, live, pads, gives, load):
    """By trying each set of closed locators: none of them pulls, and no open one is entered. None if no set does."""
    rigid = [
        np.tile([1, 0], len(plate.nodes)),
        np.tile([0, 1], len(plate.nodes)),
        (plate.nodes[:, ::-1] * [-1, 1]).ravel(),
    ]
    for closed in map(np.array, product([True, False], repeat=len(pads))):
        if closed.sum() >= 3 and np.linalg.matrix_rank(pads[closed] @ np.transpose(rigid), tol=1e-8) == 3:
            reactions = np.zeros(len(pads))
            moved, reactions[closed] = plate.solve(live, pads[closed], gives[closed], load)
            if reactions.min() > -1e-8 and (pads[~closed] @ moved.ravel() > -1e-9).all():
                return moved, reactions
    return None


def solve(study):
    """For a study of plain numbers: the nodes, each state's displacements and reactions, and the three responses.

    The least reaction is that of locators that may pull, and so is everything else if the part lets go.
    """
    stuck = _states(study, Plate.solve)
    if stuck[-1][-1] >= 0 or (lawful := _states(study, pushing_only)) is None:
        return stuck
    return *lawful[:-1], [*lawful[-1][:-1], stuck[-1][-1]]


def _states(study, balance):
    plate = Plate(study)
    pads = np.array([plate.pad(locator) for locator in study["locators"]])
    gives = np.array([1 / locator.get("stiffness", np.inf) for locator in study["locators"]])
    clamping = sum((clamp["force"] * plate.pad(clamp) for clamp in study["clamps"]), np.zeros(plate.nodes.size))
    live = np.ones(len(plate.cells), dtype=bool)
    states, surface = [balance(plate, live, pads, gives, clamping)], 0
    if states[0] is None:
        return None
    for cut in study["cuts"]:
        front, feed, steps = np.array(cut["front"], dtype=float), np.array(cut["feed"]), int(cut["steps"])
        for step in range(steps + 1):
            ends = front + feed * step / steps
            swept = Polygon([*front, *ends[::-1]]).contains_points(plate.centres)
            load = clamping + np.outer(plate.mean_along(*ends), cut["force"]).ravel()
            states.append(balance(plate, live & ~swept if step < steps else live, pads, gives, load))
            if states[-1] is None:
                return None
            live = live & ~swept
            x, y = plate.mean_along(ends[0], ends[0]) @ states[-1][0]
            surface = max(surface, abs(x * feed[1] - y * feed[0]) / np.linalg.norm(feed))
    moved, reactions = map(np.array, zip(*states, strict=True))
    return plate.nodes, moved, reactions, [np.linalg.norm(moved, axis=2).max(), surface, reactions.min()]


def assert_agrees(study, points):
    """Both sources of influence fields give the oracle's responses for every row."""
    expected = [solve(substituted(study, row))[-1] for row in points.to_dict("records")]
    for source in SOURCES:
        table = simulator(study, influence=source).simulate(points).table
        assert set(table.reason) == {""}
        np.testing.assert_allclose(table[RESPONSES], expected, rtol=1e-7, atol=1e-8, err_msg=source)

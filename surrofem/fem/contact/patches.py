"""Integrating a uniform pressure over a patch of a solid's boundary, which need not line up with the mesh.

Each facet under the patch is seen along the patch's normal and clipped to its outline, and the shape functions are
integrated over what is left.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from surrofem.core.compiling import compiler
from surrofem.fem.contact.problems import NO_FACE, OFF_EDGE, OK, ON_CUT
from surrofem.fem.mesh.elements import ELEMENTS

compiled = compiler()
RIM = np.exp(2j * np.pi * np.arange(32) / 32).view(float).reshape(-1, 2)
"""A unit circle as a polygon."""
_DISC = RIM * np.sqrt(2 * np.pi / len(RIM) / np.sin(2 * np.pi / len(RIM)))  # with the circle's area
_SQUARE = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])
_PLACES, _WEIGHTS = ELEMENTS["tri3"].gauss(3)  # exact for the shape functions of an undistorted facet


class Skin(NamedTuple):
    """Facets of a solid's boundary."""

    nodes: int  # of the mesh
    facets: np.ndarray  # (facets, nodes of a facet)
    polynomials: np.ndarray  # (facets, monomials, 3): each one's place in mm, from its own two coordinates
    outlines: np.ndarray  # (facets, nodes of a facet, 3), mm, in order round it
    box: np.ndarray  # (facets, 2, 3), mm
    normal: np.ndarray  # (facets, 3), inward at the centre
    face: np.ndarray  # (facets,)
    flat: np.ndarray  # (facets,)
    usable: np.ndarray  # (facets,) false where a cut removes it
    powers: np.ndarray  # see `Element`
    coefficients: np.ndarray
    tolerance: float  # mm
    near: float  # mm: how far a point may be from the face that it means


def spread(
    skin: Skin, at: np.ndarray, size: np.ndarray, is_round: np.ndarray, guides: np.ndarray | None = None
) -> tuple[sp.csc_array, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each patch's weights, (nodes, patches); its centre; its normal and axes; its face; and its kind of problem.

    A row of `guides` has a shift along the face's axes in mm, then nine numbers: the true normal and axes, or zeros.
    """
    guides = np.zeros((len(at), 11)) if guides is None else guides
    described = np.column_stack([at, size, is_round, guides])
    _, first, again = np.unique(described, axis=0, return_index=True, return_inverse=True)
    count = len(first)
    centre, axes, (face, kinds) = at[first].astype(float), np.zeros((count, 3, 3)), np.zeros((2, count), dtype=np.int64)
    nodes, values, weights = [], [], np.zeros(skin.nodes)
    for patch, row in enumerate(first):
        facet = _locate(skin, centre[patch], axes[patch])
        if facet >= 0 and guides[row].any():
            centre[patch] += guides[row, :2] @ axes[patch, 1:]
            if (frame := guides[row, 2:].reshape(3, 3)).any():
                aligned = frame[0] @ axes[patch, 0]
                centre[patch], axes[patch] = at[row], frame * [[np.sign(aligned)], [1], [1]]
                facet = facet if abs(aligned) > 0.99 else -1
        outline = (_DISC if is_round[row] else _SQUARE) * size[row] / 2
        face[patch] = skin.face[facet]
        kinds[patch] = NO_FACE if facet < 0 else _integrate(skin, facet, centre[patch], axes[patch], outline, weights)
        nodes.append(np.flatnonzero(weights != 0))
        values.append(weights[nodes[-1]])
        weights[nodes[-1]] = 0
    starts = np.cumsum([0, *map(len, nodes)])
    matrix = sp.csc_array((np.concatenate(values), np.concatenate(nodes), starts), shape=(skin.nodes, count))
    return matrix[:, again], centre[again], axes[again], face[again], kinds[again]


@compiled
def _monomial(power: int, value: float) -> tuple[float, float]:
    """And its derivative."""
    return (1.0, 0.0) if power == 0 else (value, 1.0) if power == 1 else (value * value, 2 * value)


@compiled
def _invert(powers: np.ndarray, polynomial: np.ndarray, target: np.ndarray, found: np.ndarray) -> tuple[float, float]:
    """The facet's coordinates nearest to `target`, by Gauss and Newton. `found` gets the miss and the two tangents."""
    s = t = 0.4
    for _ in range(12):
        for axis in range(len(target)):
            found[0, axis], found[1, axis], found[2, axis] = target[axis], 0.0, 0.0
        for term in range(len(powers)):
            (a, by_s), (b, by_t) = _monomial(powers[term, 0], s), _monomial(powers[term, 1], t)
            for axis in range(len(target)):
                found[0, axis] -= polynomial[term, axis] * a * b
                found[1, axis] += polynomial[term, axis] * by_s * b
                found[2, axis] += polynomial[term, axis] * a * by_t
        ss = st = tt = miss_s = miss_t = 0.0
        for axis in range(len(target)):
            miss, along_s, along_t = found[0, axis], found[1, axis], found[2, axis]
            ss, st, tt = ss + along_s**2, st + along_s * along_t, tt + along_t**2
            miss_s, miss_t = miss_s + miss * along_s, miss_t + miss * along_t
        step_s, step_t = (
            (tt * miss_s - st * miss_t) / (ss * tt - st * st),
            (ss * miss_t - st * miss_s) / (ss * tt - st * st),
        )
        s, t = s + step_s, t + step_t
        if abs(step_s) + abs(step_t) < 1e-11:
            break
    return s, t


@compiled
def _dot(one: np.ndarray, other: np.ndarray) -> float:
    return one[0] * other[0] + one[1] * other[1] + one[2] * other[2]


@compiled
def _cross(one: np.ndarray, other: np.ndarray, out: np.ndarray, sign: float) -> None:
    """Scaled to the length `sign`. Round-off is dropped, so that a face normal to an axis loads along that alone."""
    for axis in range(3):
        out[axis] = one[axis - 2] * other[axis - 1] - one[axis - 1] * other[axis - 2]
    scale = sign / np.sqrt(_dot(out, out))
    for axis in range(3):
        out[axis] = out[axis] * scale if abs(out[axis] * scale) > 1e-11 else 0.0


@compiled
def _near(box: np.ndarray, point: np.ndarray, reach: float) -> np.ndarray:
    """The facets whose boxes come within `reach` of a point along every axis."""
    found, count = np.empty(len(box), dtype=np.int64), 0
    for facet in range(len(box)):
        inside = True
        for axis in range(3):
            inside &= (box[facet, 0, axis] - reach <= point[axis]) & (point[axis] <= box[facet, 1, axis] + reach)
        found[count] = facet
        count += inside
    return found[:count]


@compiled
def _locate(skin: Skin, centre: np.ndarray, axes: np.ndarray) -> int:
    """The facet that holds a point, or -1. Moves the point onto it, and sets the axes."""
    best, least, found, kept = -1, skin.near**2, np.empty((3, 3)), np.empty((3, 3))
    for facet in _near(skin.box, centre, skin.near):
        s, t = _invert(skin.powers, skin.polynomials[facet], centre, found)
        beyond = max(-s, -t, s + t - 1 if len(skin.powers) == 6 else max(s, t) - 1)
        if beyond < (1e-6 if skin.flat[facet] else 1e-2) and _dot(found[0], found[0]) < least:
            best, least, found, kept = facet, _dot(found[0], found[0]), kept, found
    if best >= 0:
        _cross(kept[2], kept[1], axes[0], 1.0)
        # The face's axes follow those of x, y and z that are furthest from its normal, in that order.
        nearest = (
            2 if abs(axes[0, 2]) >= max(abs(axes[0, 0]), abs(axes[0, 1])) else int(abs(axes[0, 1]) > abs(axes[0, 0]))
        )
        for axis in range(3):
            centre[axis] -= kept[0, axis]
            found[0, axis] = axis == (1 if nearest == 2 else 2)
        _cross(found[0], axes[0], axes[1], 1.0)
        sign = 1.0 if axes[1, 1 if nearest == 0 else 0] > 0 else -1.0
        _cross(found[0], axes[0], axes[1], sign)
        _cross(axes[0], axes[1], axes[2], sign)
    return best


@compiled
def _clip(polygon: np.ndarray, count: int, start: np.ndarray, end: np.ndarray, out: np.ndarray) -> int:
    """Keep what lies to the left of a line (Sutherland and Hodgman). Returns the number of corners in `out`."""
    kept, x, y = 0, end[0] - start[0], end[1] - start[1]
    for corner in range(count):
        here, following = polygon[corner], polygon[(corner + 1) % count]
        height = x * (here[1] - start[1]) - y * (here[0] - start[0])
        next_height = x * (following[1] - start[1]) - y * (following[0] - start[0])
        for crossing in range(2):
            if (height >= 0) != (next_height >= 0) if crossing else height >= 0:
                share = height / (height - next_height) if crossing else 0.0
                out[kept, 0], out[kept, 1] = (
                    here[0] + share * (following[0] - here[0]),
                    here[1] + share * (following[1] - here[1]),
                )
                kept += 1
    return kept


@compiled
def _integrate(
    skin: Skin, seat: int, centre: np.ndarray, axes: np.ndarray, outline: np.ndarray, weights: np.ndarray
) -> int:
    """Add the weights of the patch whose centre is on the facet `seat`. A pad on a flat face must lie wholly on it."""
    nodes, reach, whole, covered, lost = len(skin.powers), 0.0, 0.0, 0.0, 0.0
    for corner in range(len(outline)):
        reach = max(reach, np.sqrt(outline[corner, 0] ** 2 + outline[corner, 1] ** 2))
        whole += (outline[corner - 1, 0] * outline[corner, 1] - outline[corner - 1, 1] * outline[corner, 0]) / 2
    polygon, spare, polynomial = np.empty((128, 2)), np.empty((128, 2)), np.empty((nodes, 2))
    moments, target, found = np.empty(nodes), np.empty(2), np.empty((3, 3))
    for facet in _near(skin.box, centre, reach):
        if skin.face[facet] != skin.face[seat] or _dot(skin.normal[facet], axes[0]) < (
            1 - 1e-5 if skin.flat[seat] else 0.2
        ):
            continue
        for node in range(nodes):
            moments[node] = 0.0
            for axis in range(2):
                offset = _dot(centre, axes[axis + 1])
                polygon[node, axis] = _dot(skin.outlines[facet, node], axes[axis + 1]) - offset
                polynomial[node, axis] = _dot(skin.polynomials[facet, node], axes[axis + 1]) - offset * (node == 0)
        count, area = nodes, 0.0
        for corner in range(len(outline)):
            count = _clip(polygon, count, outline[corner - 1], outline[corner], spare)
            polygon, spare = spare, polygon
        for corner in range(2, count):
            x1, y1 = polygon[corner - 1, 0] - polygon[0, 0], polygon[corner - 1, 1] - polygon[0, 1]
            x2, y2 = polygon[corner, 0] - polygon[0, 0], polygon[corner, 1] - polygon[0, 1]
            doubled = x1 * y2 - x2 * y1
            for point in range(len(_WEIGHTS) if abs(doubled) > 1e-14 * whole else 0):
                target[0] = polygon[0, 0] + _PLACES[point, 0] * x1 + _PLACES[point, 1] * x2
                target[1] = polygon[0, 1] + _PLACES[point, 0] * y1 + _PLACES[point, 1] * y2
                s, t = _invert(skin.powers, polynomial, target, found)
                area += doubled * _WEIGHTS[point]
                for term in range(nodes):
                    moments[term] += (
                        doubled
                        * _WEIGHTS[point]
                        * _monomial(skin.powers[term, 0], s)[0]
                        * _monomial(skin.powers[term, 1], t)[0]
                    )
        if not skin.usable[facet]:
            lost += abs(area)
        elif area != 0:
            covered += abs(area)
            for node in range(nodes):
                for term in range(nodes):
                    weights[skin.facets[facet, node]] += np.sign(area) * moments[term] * skin.coefficients[term, node]
    for node in range(len(weights)):
        weights[node] *= 1 / covered if covered else 0.0
    slack = 1e-9 * whole + 8 * reach * skin.tolerance
    return ON_CUT if lost > slack else OFF_EDGE if abs(covered - whole) > slack else OK

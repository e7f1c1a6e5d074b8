"""Simulators from plain dictionaries: the reference studies, a small block to vary, and random fixtures."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

from surrofem.core.schema import parse
from surrofem.fem.mesh.mesh import Mesh
from surrofem.fem.simulator import FixtureSimulator
from surrofem.fem.spec.fixture import RESPONSES as UNITS
from surrofem.fem.spec.fixture import FixtureSpec

REFERENCE = Path(__file__).parents[1] / "reference"
RESPONSES = list(UNITS)
PLANE_ELEMENTS = ["quad4", "quad8", "tri3", "tri6"]
SOURCES = ["table", "back-substitution"]

BOTTOM, TOP, LEFT, RIGHT = [[0, 0], [100, 0]], [[0, 40], [100, 40]], [[0, 0], [0, 40]], [[100, 0], [100, 40]]
L_SHAPE = [[0, 0], [100, 0], [100, 40], [40, 40], [40, 60], [0, 60]]
U_SHAPE = [[0, 0], [40, 0], [40, 10], [60, 10], [60, 0], [100, 0], [100, 40], [0, 40]]  # a notch in the bottom


def simulator(study, **changes):
    return FixtureSimulator(parse(FixtureSpec, study | changes, "simulator"))


def responses(study, **columns):
    """The table of results for one row per value in `columns`."""
    return simulator(study).simulate(pd.DataFrame(columns or {"unused": [0]})).table


def reference(name):
    """A reference study's simulator section, and its table of layouts and responses."""
    study = tomllib.loads((REFERENCE / f"{name}.toml").read_text(encoding="utf-8"))
    return study["simulator"], pd.read_csv(REFERENCE / f"{name}.csv")


def block(**changes):
    """A 100 x 40 block with a step milled off its top right. A change is to a contact, the cut, the part or a key."""
    contacts = {
        "A": {"edge": BOTTOM, "at": 15, "width": 8},
        "B": {"edge": BOTTOM, "at": 85, "width": 8},
        "C": {"edge": LEFT, "at": 20, "width": 8},
        "push": {"edge": RIGHT, "at": 15, "width": 6, "force": 300},
        "hold": {"edge": TOP, "at": 30, "width": 6, "force": 500},
    }
    part = {"outline": [*BOTTOM, *TOP[::-1]], "thickness": 8, "youngs_modulus": 70000, "poisson_ratio": 0.33}
    cut = {"front": [[100, 30], [100, 40]], "feed": [-40, 0], "steps": 2, "force": [-80, -150]}
    for name in [*contacts, "D"]:
        if name in changes:
            contacts[name] = contacts.get(name, {}) | changes.pop(name)
    named = [{"name": name, **contact} for name, contact in contacts.items()]
    return {
        "kind": "fixture",
        "part": part | changes.pop("part", {}),
        "cuts": [cut | changes.pop("cut", {})],
        "mesh": {"element": "quad4", "x": list(range(0, 101, 10)), "y": list(range(0, 41, 10))},
        "locators": [contact for contact in named if "force" not in contact],
        "clamps": [contact for contact in named if "force" in contact],
    } | changes


def substituted(study, values):
    """The study with each factor's name replaced by its value."""
    if isinstance(study, dict):
        return {key: value if key == "name" else substituted(value, values) for key, value in study.items()}
    if isinstance(study, list):
        return [substituted(value, values) for value in study]
    return float(values[study]) if isinstance(study, str) and study in values else study


def random_fixture(seed, element, locators, rows):
    """An unevenly meshed part, stepped for odd seeds, with two cuts; and valid layouts that vary all of its loading."""
    random = np.random.default_rng(seed)
    steps = int(random.integers(1, 4))
    x = np.cumsum([0, *random.uniform(8, 30, 4), *[random.uniform(8, 20)] * steps]).tolist()
    y = np.cumsum([0, *random.uniform(6, 20, 4)]).tolist()
    right, top, shoulder = x[-1], y[-1], y[3] if seed % 2 else y[-1]
    step = [[x[1], top], [x[1], shoulder]] if seed % 2 else []
    sides = {"bottom": [[0, 0], [right, 0]], "left": [[0, shoulder], [0, 0]]}
    sides |= {"right": [[right, 0], [right, y[2]]], "top": [[x[1], top], [x[4], top]]}
    order = [*["bottom", "left", "bottom", "bottom", "left", "top", "right"][:locators], "right", "top"]
    contacts, points = [], {"E": random.uniform(5e4, 3e5, rows), "t": random.uniform(2, 20, rows)}
    for number, side in enumerate(order):  # each has a stretch of its side to itself
        room = np.linalg.norm(np.subtract(*sides[side])) / order.count(side)
        points[f"w{number}"] = random.uniform(0, 0.6 * room, rows) * (random.random(rows) < 0.8)
        points[f"at{number}"] = room * (order[:number].count(side) + random.uniform(0.3, 0.7, rows))
        points[f"k{number}"] = 10 ** random.uniform(1, 3.5, rows)
        contact = {"name": f"c{number}", "edge": sides[side], "at": f"at{number}", "width": f"w{number}"}
        if number >= locators or random.random() < 0.5:
            contact["force" if number >= locators else "stiffness"] = f"k{number}"
        contacts.append(contact)
    points |= {name: random.uniform(-300, 300, rows) for name in ("fx", "fy", "gx", "gy")}
    feed = [x[4] - right, 0]
    study = {
        "kind": "fixture",
        "part": {
            "outline": [[0, 0], [right, 0], [right, top], *step, [0, shoulder]],
            "thickness": "t",
            "youngs_modulus": "E",
            "poisson_ratio": random.uniform(-0.2, 0.5),
        },
        "mesh": {"element": element, "x": x, "y": y},
        "locators": contacts[:locators],
        "clamps": contacts[locators:],
        "cuts": [
            {"front": [[right, y[3]], [right, top]], "feed": feed, "steps": steps, "force": ["fx", "fy"]},
            {"front": [[right, y[2]], [right, y[3]]], "feed": feed, "steps": 1, "force": ["gx", "gy"]},
        ],
    }
    return study, pd.DataFrame(points)


def square_mesh(element, columns, rows, mapping=lambda x, y: (x, y)):
    """A grid on the unit square, with its corner nodes moved by `mapping`."""
    places = np.array(mapping(*np.mgrid[: columns + 1, : rows + 1].reshape(2, -1) / [[columns], [rows]])).T
    cells = (np.arange(columns)[:, None] * (rows + 1) + np.arange(rows)).reshape(-1, 1) + np.array(
        [0, rows + 1, rows + 2, 1]
    )
    cells = np.vstack([cells[:, :3], cells[:, [0, 2, 3]]]) if element.startswith("tri") else cells
    return Mesh.joining(cells, places[cells], element)

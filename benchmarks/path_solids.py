"""The solid of the `paths` benchmark, which no other benchmark uses: a steel cover with one pocket."""

from pathlib import Path

import numpy as np

import surrofem
from surrofem.fem.calculix import calculix_deck

COVER = """
[factors]
A = {{ low = 12, high = 30 }}
B = {{ low = 20, high = 60 }}
F = {{ low = 3000, high = 6000 }}

[design]
kind = "sobol"
runs = {runs}

[simulator]
kind = "fixture"
locators = [
  {{ name = "R1", at = ["A", 12, 0], diameter = 12, stiffness = 900, friction = 0.2 }},
  {{ name = "R2", at = ["A", 68, 0], diameter = 12, stiffness = 900, friction = 0.2 }},
  {{ name = "R3", at = [108, "B", 0], diameter = 12, stiffness = 900, friction = 0.2 }},
  {{ name = "S1", at = [20, 0, 8], diameter = 10, stiffness = 300 }},
  {{ name = "S2", at = [100, 0, 8], diameter = 10, stiffness = 300 }},
  {{ name = "E", at = [0, 40, 8], diameter = 10, stiffness = 300 }},
]
clamps = [
  {{ name = "C1", at = [15, 40, 20], size = [12, 16], force = "F", friction = 0.15, stiffness = 50 }},
  {{ name = "C2", at = [108, "B", 20], size = [12, 16], force = "F" }},
]
cuts = [{cut}]
mesh = {{ size = {size} }}

[simulator.part]
youngs_modulus = 205000
poisson_ratio = 0.29
{shape}
"""
BLOCK = "outline = [[0, 0], [120, 0], [120, 80], [0, 80]]\nthickness = 20"
POCKET = "\npockets = [{ outline = [[30, 10], [90, 10], [90, 70], [30, 70]], floor = 5 }]"
STRESSED = BLOCK + "\nresidual_stress = { z = [0, 10, 20], xx = [-50, 50, -50] }"
SLOT = "{ front = [[30, 50], [30, 30]], feed = [60, 0], depth = 10, steps = 2, force = [200, 150, 50] }"
FINISH = (
    "{{ path = [[35, 15], [85, 15], [85, 65], [35, 65]], diameter = 10, depth = 10, finishing = true, steps = {}, "
    "force = [60, 120, 20] }}"
)
VALUES = {"A": 15, "B": 40, "F": 4000}


def cover(folder: Path, cells: int = 200, runs: int = 32, shape: str = BLOCK, cut: str = SLOT) -> None:
    """Write `study.toml`, with about so many cells, and CalculiX's deck of one layout."""
    size = f"{np.cbrt(120 * 80 * 20 / cells):.3f}"
    (folder / "study.toml").write_text(COVER.format(runs=runs, cut=cut, size=size, shape=shape), encoding="utf-8")
    write_deck(folder, VALUES)


def cover_from_cad(folder: Path, cells: int) -> None:
    import gmsh

    gmsh.initialize(interruptible=False)
    gmsh.option.setNumber("General.Terminal", 0)
    cad = gmsh.model.occ
    cad.cut([(3, cad.addBox(0, 0, 0, 120, 80, 20))], [(3, cad.addBox(30, 10, 5, 60, 60, 15))])
    cad.synchronize()
    gmsh.write(str(folder / "cover.step"))
    gmsh.finalize()
    cover(folder, cells // 3, shape='file = "cover.step"', cut=FINISH.format(3))


def write_deck(folder: Path, values: dict[str, float]) -> None:
    layout = surrofem.load(folder / "study.toml").simulator.layout(values)
    (folder / "job.inp").write_text(calculix_deck(layout, frd=False), encoding="ascii")

"""Two solid parts on rough 3-2-1 fixtures under straps, meshed to any size."""

_FACTORS = """
[factors]
Ax = { low = 10, high = 35 }
Ay = { low = 10, high = 35 }
Bx = { low = 10, high = 35 }
By = { low = 85, high = 110 }
Cy = { low = 45, high = 75 }
Dx = { low = 15, high = 50 }
Ex = { low = 150, high = 185 }
Gy = { low = 40, high = 80 }
Sy = { low = 40, high = 80 }
F = { low = 2500, high = 5000 }

[simulator]
kind = "fixture"
locators = [
  { name = "A", at = ["Ax", "Ay", 0], diameter = 12, stiffness = 600, friction = 0.2, shear_stiffness = 400 },
  { name = "B", at = ["Bx", "By", 0], diameter = 12, stiffness = 600, friction = 0.2, shear_stiffness = 400 },
  { name = "C", at = [188, "Cy", 0], diameter = 12, stiffness = 600, friction = 0.2, shear_stiffness = 400 },
  { name = "D", at = ["Dx", 0, 12], size = [12, 8], stiffness = 300 },
  { name = "E", at = ["Ex", 0, 12], size = [12, 8], stiffness = 300 },
  { name = "G", at = [0, "Gy", 12], size = [12, 8], stiffness = 300 },
]
clamps = [
  { name = "S1", at = [12, "Sy", 40], size = [12, 20], force = "F", stiffness = 40, friction = 0.15 },
  { name = "S2", at = [188, "Cy", 40], size = [12, 20], force = "F" },
  { name = "side", at = [100, 120, 8], size = [20, 8], force = 900 },
]
"""
_PART = """
[simulator.part]
outline = [[0, 0], [200, 0], [200, 120], [0, 120]]
thickness = 40
youngs_modulus = 71000
poisson_ratio = 0.33
"""
PARTS = {  # each with the element size that gives about 100,000 unknowns
    "bulky": (
        "cuts = [{ front = [[40, 80], [40, 40]], feed = [112.2, 0], depth = 20, steps = 17, force = [300, 200, 80] }]"
        + _PART,
        "tet10",
        6.7,
    ),
    "thin-walled": (
        "cuts = [{ front = [[32, 117], [32, 114]], feed = [136, 0], depth = 24, steps = 17, force = [-80, 160, 40] }]"
        + _PART
        + "pockets = [\n  { outline = [[24, 3], [176, 3], [176, 58], [24, 58]], floor = 3 },\n"
        "  { outline = [[24, 61], [176, 61], [176, 114], [24, 114]], floor = 3 },\n]",
        "hex20",
        4.4,
    ),
}


def solid_text(part: str, finer: float = 1.0) -> str:
    text, element, size = PARTS[part]
    return f'{_FACTORS}{text}\n[simulator.mesh]\nelement = "{element}"\nsize = {size / finer:.4g}\n'

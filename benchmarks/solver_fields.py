"""Whole fields of two nonlinear CalculiX models against POD with Kriging, and the memory that a large field takes."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import surrofem
from benchmarks.kriging_peers import sklearn_process
from benchmarks.measure import ROOT
from benchmarks.page import table, verdict
from surrofem.campaign.results import Results
from surrofem.study.study import Study

FRESH, MOST_MODES, LEFT_OVER = 180, 12, 1e-8
TEXT = """
## An outside solver's fields

The displacements `U` of two CalculiX models, read from the `.frd` file: `calculix-bracket`, which yields, after
unloading, and a tapered leaf spring that a slanting force bends far over. The error is the RMS error over every value
of {fresh} fresh runs, as a share of the RMS value. The peer is POD of the same runs, with up to {modes} modes, and
scikit-learn's Gaussian process for each mode.

{accuracy}

{memory}
"""
SPRING = """
[factors]
force = { low = 10, high = 60 }
slant = { low = 0, high = 1 }
root = { low = 0.9, high = 1.2 }
tip = { low = 0.6, high = 1.0 }
[design]
kind = "lhs"
runs = 32
[simulator]
kind = "command"
command = ["ccx", "-i", "spring"]
templates = ["spring.inp"]
outputs = { U = { file = "spring.frd", field = "DISP" } }
"""
LARGE = """
[factors]
a = { low = 0, high = 1 }
b = { low = 0, high = 1 }
c = { low = 0, high = 1 }
[design]
kind = "lhs"
runs = 200
[simulator]
kind = "python"
function = "peak.py:solve"
"""
WAVE = """
import numpy as np
X = np.linspace(0, 1, 1_000_000)
def solve(a, b, c):
    return {"u": (1 + c) / (1 + ((X - a) / (0.1 + 0.1 * b)) ** 2)}
"""
FIT = """
import resource, sys, surrofem
model = surrofem.fit(sys.argv[1])
assert model.field_shapes == {"u": (1_000_000,)}
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def spring(folder: Path, cells: int = 10) -> Study:
    """A steel strip, 100 mm long and 10 mm wide, in one row of quadratic plane elements."""
    lines = ["*NODE, NSET=NALL"]
    for column, share in enumerate(np.linspace(0, 1, 2 * cells + 1)):
        for row in (-1, 1) if column % 2 else (-1, 0, 1):
            height = f"{row / 2} * ({1 - share:g} * root + {share:g} * tip)"
            lines.append(f"{3 * column + row + 2}, {100 * share:g}, {{{{ {height}:.12g }}}}")
    lines.append("*ELEMENT, TYPE=CPS8R, ELSET=STRIP")
    lines += [", ".join(map(str, [i + 1, *(6 * i + n for n in (1, 7, 9, 3, 4, 8, 6, 2))])) for i in range(cells)]
    lines += ["*MATERIAL, NAME=STEEL", "*ELASTIC", "210000, 0.3", "*SOLID SECTION, ELSET=STRIP, MATERIAL=STEEL", "10"]
    lines += ["*BOUNDARY", "1, 1, 2", "2, 1, 2", "3, 1, 2", "*STEP, NLGEOM", "*STATIC", "0.25, 1, 0.001, 0.5", "*CLOAD"]
    lines += [f"{6 * cells + 2}, 1, {{{{ -force * slant:.12g }}}}", f"{6 * cells + 2}, 2, {{{{ force:.12g }}}}"]
    (folder / "spring.inp").write_text("\n".join([*lines, "*NODE FILE", "U", "*END STEP", ""]), encoding="utf-8")
    (folder / "spring.toml").write_text(SPRING, encoding="utf-8")
    return surrofem.load(folder / "spring.toml")


def pod_kriging(x: np.ndarray, fields: np.ndarray, x_new: np.ndarray) -> np.ndarray:
    flat = fields.reshape(len(fields), -1)
    weights, sizes, modes = np.linalg.svd(flat - flat.mean(axis=0), full_matrices=False)
    count = min(MOST_MODES, np.count_nonzero(sizes**2 > LEFT_OVER * np.sum(sizes**2)))
    predicted = np.column_stack([sklearn_process(x, column, x_new)[0] for column in weights.T[:count]])
    return (flat.mean(axis=0) + predicted * sizes[:count] @ modes[:count]).reshape(len(x_new), *fields.shape[1:])


def compare(name: str, study: Study, folder: Path) -> list[str]:
    study.simulate(folder=folder)
    model, (trained,) = surrofem.fit(folder), Results.open(folder).blocks(["U"])
    low, high = np.array([factor.bounds for factor in study.space.values()]).T
    ok = (trained.table["status"] == "ok").to_numpy()

    def peer(points):
        x, x_new = ((one[list(study.space)].to_numpy() - low) / (high - low) for one in (trained.table[ok], points))
        return {"U": pod_kriging(x, trained.fields["U"][ok], x_new)}

    ours, theirs = (study.validate(one, runs=FRESH, folder=folder).fields["U"].figures for one in (model, peer))
    ratio, coverage = ours["relative_error"] / theirs["relative_error"], 100 * ours["coverage"]
    errors = [f"{100 * one['relative_error']:.2f} %" for one in (ours, theirs)]
    verdicts = verdict("half", ratio <= 0.5), verdict("90 to 98 %", 90 <= coverage <= 98)
    return [name, str(ok.sum()), *errors, f"{ratio:.2f}", verdicts[0], f"{coverage:.1f} %", verdicts[1]]


def memory(folder: Path) -> str:
    (folder / "peak.py").write_text(WAVE, encoding="utf-8")
    (folder / "large.toml").write_text(LARGE, encoding="utf-8")
    surrofem.load(folder / "large.toml").simulate(folder=folder / "large", fields=True, workers=1)
    command = [sys.executable, "-c", FIT, str(folder / "large")]
    peak = int(subprocess.run(command, stdout=subprocess.PIPE, check=True, cwd=ROOT).stdout) / 1e9
    target = verdict("Under 2 GB", peak < 2)
    return f"Fitting a million values from each of 200 stored runs (a moving peak) takes {peak:.2f} GB. {target}."


def run() -> str:
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        folder = Path(scratch)
        studies = {"bracket": surrofem.load("calculix-bracket"), "spring": spring(folder)}
        rows = [compare(name, study, folder / name) for name, study in studies.items()]
        header = ["Model", "Runs", "Our error", "POD with Kriging", "Ratio", "Target", "Coverage", "Target"]
        return TEXT.format(fresh=FRESH, modes=MOST_MODES, accuracy=table(header, rows), memory=memory(folder))

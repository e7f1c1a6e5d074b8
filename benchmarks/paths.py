"""Every command and its Python call, at a usual size and at ten times that.

`python -m benchmarks.paths WORD ...` prints only the rows whose names contain a word, and leaves the page alone.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import surrofem
from benchmarks.measure import Measured, measure_command
from benchmarks.page import figure, table, verdict
from benchmarks.path_inputs import (
    POISSON,
    RECESSED,
    ROUGH,
    SCATTERED,
    VARIED,
    many_responses,
    measured,
    plan_study,
    rail,
    supports,
)
from benchmarks.path_solids import BLOCK, FINISH, POCKET, STRESSED, VALUES, cover, cover_from_cad, write_deck
from benchmarks.path_solvers import LEAST_SQUARES, POD, cooling, cooling_model, cooling_runs, stack

TEXT = """
## Every path

Seconds at a usual size, then at ten times that size, on parts and tables that no other benchmark uses: a titanium rail
of 1,500 elements, a steel cover with friction, and outside solvers that cost next to nothing. Each figure is a fresh
process on two cores, with no cached factors. A command's time includes starting Python; that of a Python call or a peer
begins once NumPy and pandas are imported. CalculiX solves one layout's linear deck, where we also mesh it, find the
contacts' state and, in the command, draw it. Memory is our larger peak, in GB.

{rows}

No time should grow faster than the size, or than its square where the size is a solid's mesh. {growth}.
"""
TIMED = "import time, numpy, pandas as pd, surrofem as s\nt = time.perf_counter()\n{}\nprint(time.perf_counter() - t)"
STUDY, MODEL = "s.load('study.toml')", "s.load_model('model.sfm')"
SIMULATE = f"assert ({STUDY}.simulate().status == 'ok').all()"
LAYOUT = {"A": 50, "B": 350, "S": 30, "P": 20, "Q": 100}
CCX = "CalculiX", "import subprocess; subprocess.run(['ccx', 'job'], check=True, capture_output=True)"
SAMPLING = (
    "import tomllib; from solver import solve; names = tomllib.load(open('study.toml', 'rb'))['factors']\n"
    "solve(dict(zip(names, numpy.random.default_rng(0).normal(1, 0.02, (len(names), 4_000_000)))))"
)
ANOVA = (
    "import statsmodels.api as sm; formula = 'y ~ (x0 + x1 + x2 + x3)**2' + ''.join(f'+ I(x{i}**2)' for i in range(4))"
    "\nsm.stats.anova_lm(sm.OLS.from_formula(formula, pd.read_csv('runs.csv')).fit(), typ=2)"
)
SUMMARY = "pd.read_csv('out/results.csv').status.value_counts()"


class Row(NamedTuple):
    """`prepare` writes the inputs of a size into a folder. In `command` and `call`, {n} is that size."""

    name: str
    size: int = 0  # 0 if there is nothing to grow
    unit: str = ""
    prepare: Callable[[Path, int], object] = lambda folder, _: rail(folder)
    command: str = ""
    call: str = ""
    peer: tuple[str, str] | None = None
    cold: bool = False  # with no compiled kernels yet
    power: int = 1  # of the size, as which the work must grow


def _plan(folder: Path, runs: int) -> None:
    rail(folder, runs=runs)


def _table(folder: Path, rows: int, factors: int = 4) -> None:
    measured(rows, factors).to_csv(folder / "runs.csv", index=False)


def _model(folder: Path, rows: int, name: str = "gp") -> None:
    _table(folder, rows)
    surrofem.fit(measured(60), response="y", model=name).save(folder / "model.sfm")


def _campaign(folder: Path, runs: int) -> None:
    _plan(folder, runs)
    surrofem.load(folder / "study.toml").simulate(folder=folder / "out")


def _weights(folder: Path, _: int) -> None:
    bundled = Path(surrofem.__file__).parent / "cases" / "spif-pillow" / "networks.json"
    shutil.copy(bundled, folder)


def _rail(folder: Path, **changes: object) -> None:
    rail(folder, **changes)
    write_deck(folder, LAYOUT)


def _solving(values: dict[str, float]) -> tuple[str, str, tuple[str, str]]:
    words = " ".join(f"{name}={value}" for name, value in values.items())
    return f"solve study.toml {words}", f"assert {STUDY}.solve({words.replace(' ', ',')}).holds", CCX


# fmt: off
ROWS = [
    Row("--help", command="--help"),
    Row("init", command="init fixture copy"),
    Row("solve, first use", command=_solving(LAYOUT)[0], cold=True),
    Row("solve", 1500, "elements", lambda at, n: _rail(at, size=(400 * 60 / n) ** 0.5), *_solving(LAYOUT)),
    Row("solve, sliding", 1500, "elements", lambda at, n: _rail(at, size=(400 * 60 / n) ** 0.5, **ROUGH),
        *_solving(LAYOUT)),
    Row("solve, solid", 200, "cells", cover, *_solving(VALUES), power=2),
    Row("solve, STEP", 1000, "cells", cover_from_cad, *_solving(VALUES), power=2),
    Row("solve, residual stress", 200, "cells", lambda at, n: cover(at, n, shape=STRESSED), *_solving(VALUES), power=2),
    Row("solve, tool path", 9, "steps", lambda at, n: cover(at, shape=BLOCK + POCKET, cut=FINISH.format(n)),
        *_solving(VALUES)),
    Row("design", 200, "runs", lambda at, n: plan_study(at, 20, "lhs", n),
        "design study.toml -o plan.csv", f"{STUDY}.design()"),
    Row("simulate", 10_000, "runs", _plan, "simulate study.toml -o out", SIMULATE),
    Row("simulate, loads vary", 10_000, "runs", lambda at, n: rail(at, runs=n, **VARIED),
        call=SIMULATE),
    Row("simulate, material varies", 6, "runs", lambda at, n: rail(at, runs=n, **POISSON), call=SIMULATE),
    Row("simulate, geometry varies", 6, "runs", lambda at, n: rail(at, runs=n, **RECESSED), call=SIMULATE),
    Row("simulate", 3, "supports", lambda at, n: rail(at, runs=10_000, supports=supports(n)),
        call=SIMULATE),
    Row("simulate", 6, "steps", lambda at, n: rail(at, runs=10_000, steps=n), call=SIMULATE),
    Row("simulate", 3, "cuts", lambda at, n: _rail(at, runs=10_000, steps=2, passes=n), call=SIMULATE, peer=CCX),
    Row("simulate, sliding and scatter", 1000, "runs", lambda at, n: _rail(at, runs=n, **SCATTERED), call=SIMULATE,
        peer=CCX),
    Row("simulate, solid", 200, "runs", lambda at, n: cover(at, runs=n), "simulate study.toml -o out", SIMULATE, CCX),
    Row("status", 10_000, "runs", _campaign, "status out", peer=("pandas", SUMMARY)),
    Row("export", 10_000, "runs", _campaign, "export out -o data.npz"),
    Row("analyze", 100, "rows", _table, "analyze runs.csv --response y --model quadratic",
        "s.analyze('runs.csv', 'y', model='quadratic')", ("statsmodels", ANOVA)),
    Row("fit", 40, "rows", _table, "fit runs.csv --response y -o model.sfm", "s.fit('runs.csv', 'y')"),
    Row("fit, 20 factors", 40, "rows", lambda at, n: _table(at, n, 20), call="s.fit('runs.csv', 'y')"),
    Row("fit, fields", 10_000, "values", cooling_runs, "fit out -o model.sfm", "s.fit('out')", ("scikit-learn", POD)),
    Row("predict, fields", 1000, "rows", cooling_model, "predict model.sfm runs.csv -o out.csv --fields fields",
        f"{MODEL}.predict_fields('runs.csv')",
        ("NumPy's save", "numpy.save('copy', numpy.ones((3, len(pd.read_csv('runs.csv')), 2000)))")),
    Row("predict", 10_000, "rows", _model, "predict model.sfm runs.csv -o out.csv", f"{MODEL}.predict('runs.csv')",
        ("pandas' copy", "pd.read_csv('runs.csv').to_csv('copy.csv')")),
    Row("validate", 1000, "rows", _model, "validate model.sfm runs.csv", f"s.validate({MODEL}, 'runs.csv')"),
    Row("explain", 50, "rows", _model, "explain model.sfm --table runs.csv", f"s.explain({MODEL}, table='runs.csv')"),
    Row("equation", prepare=lambda at, _: _model(at, 10, "polynomial"), command="equation model.sfm"),
    Row("import-weights", prepare=_weights, command="import-weights networks.json -o model.sfm"),
    Row("optimize", 4000, "runs", command="optimize study.toml --budget {n}", call=f"{STUDY}.optimize(budget={{n}})"),
    Row("risk", 3, "factors", stack, "risk study.toml {ones}",
        f"(study := {STUDY}).risk(dict.fromkeys(study.space, 1))", ("Monte Carlo", SAMPLING)),
    Row("calibrate", 500, "points", cooling, "calibrate study.toml test.csv", f"{STUDY}.calibrate('test.csv')",
        ("SciPy", LEAST_SQUARES)),
    Row("run", 3, "responses", many_responses, "run study.toml -o out", f"{STUDY}.run('other')"),
    Row("run", 32, "runs", _plan, "run study.toml -o out", f"{STUDY}.run('other')"),
]
# fmt: on


def run(words: Sequence[str] = ()) -> str:
    lines, growths = [], {}
    for row in ROWS:
        if not words or any(word in f"{row.name} {row.unit}" for word in words):
            by_size = [_measure(row, size) for size in sorted({row.size, 10 * row.size})]
            times = {way: ", ".join(figure(one[way].seconds) for one in by_size) for way in by_size[0]}
            ours = [way for way in times if way != "peer"]
            memory = ", ".join(f"{max(one[way].peak_gb for way in ours):.1f}" for one in by_size)
            name = f"`{row.name.partition(',')[0]}`{row.name.partition(',')[2]}" + f", {row.size:,} {row.unit}" * bool(
                row.size
            )
            peer = f"{row.peer[0]} {times['peer']}" if row.peer else ""
            lines.append([name, times.get("command", ""), times.get("Python", ""), memory, peer])
            growths[name] = max(by_size[-1][way].seconds / by_size[0][way].seconds for way in ours), 10**row.power
            print(*lines[-1], sep="  |  ", file=sys.stderr)
    name, (growth, _) = max(growths.items(), key=lambda item: item[1][0] / item[1][1])
    met = all(growth <= most for growth, most in growths.values())
    return TEXT.format(
        rows=table(["Path", "Command", "Python", "Memory", "Peer"], lines),
        growth=verdict(f"The nearest to that is {name}, with {growth:.1f} times", met),
    )


def _measure(row: Row, size: int) -> dict[str, Measured]:
    found = {}
    with tempfile.TemporaryDirectory() as scratch:
        row.prepare(folder := Path(scratch), size)
        env = {"NUMBA_CACHE_DIR": str(folder / "kernels")} if row.cold else {}
        if row.command:
            ones = " ".join(f"x{at}=1" for at in range(size * ("{ones}" in row.command)))
            command = [sys.executable, "-m", "surrofem", *row.command.format(n=size, ones=ones).split()]
            found["command"] = measure_command(command, 2, folder, env | {"SURROFEM_CACHE": str(folder / "command")})
        for way, code in [("Python", row.call.format(n=size)), ("peer", row.peer[1] if row.peer else "")]:
            if code:
                command = [sys.executable, "-c", TIMED.format(code)]
                whole = measure_command(command, 2, folder, env | {"SURROFEM_CACHE": str(folder / way)})
                found[way] = whole._replace(seconds=float(whole.output))
    return found


if __name__ == "__main__":
    print(run(sys.argv[1:]))

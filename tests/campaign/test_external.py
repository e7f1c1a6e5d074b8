"""Simulators that users bring, with real processes."""

import json
import pickle
import subprocess
import sys
import time
import venv
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surrofem.campaign.external.outputs import WINDOW, explain, read_outputs
from surrofem.campaign.external.simulator import ExternalSimulator
from surrofem.campaign.external.spec import CommandSpec, Output, PythonSpec
from surrofem.campaign.external.templates import Template
from surrofem.core.errors import InputError

Y = {"y": r"y = (\S+)"}
HANG = """
import os, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], start_new_session=True)
print(os.getppid(), os.getpid(), child.pid, "hung", flush=True)
time.sleep(60)
"""


@pytest.fixture
def make(tmp_path):
    made = []

    def make(sources, required=(), **keys):
        for name, text in sources.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        spec = CommandSpec(**keys) if "command" in keys else PythonSpec(function="model.py:f", **keys)
        made.append(ExternalSimulator(spec, tmp_path, ["x"], required))
        return made[-1]

    yield make
    for simulator in made:
        simulator.close()


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def hung_pids(folder):
    log = folder / "attempt-1" / "log.txt"
    wait_for(lambda: log.exists() and "hung" in log.read_text(encoding="utf-8"))
    return [int(word) for word in log.read_text(encoding="utf-8").split()[:3]]


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("ending", ["timeout", "close", "host killed"])
def test_a_hung_solver_goes_with_its_detached_child(make, tmp_path, ending):
    simulator = make({"s.py": HANG}, command=["python", "s.py"], timeout=1 if ending == "timeout" else None)
    with ThreadPoolExecutor() as pool:
        future = pool.submit(simulator.solve, {"x": 1}, tmp_path / "run", 0)
        pids = hung_pids(tmp_path / "run")
        if ending == "close":
            simulator.close()
        elif ending == "host killed":
            psutil.Process(pids[0]).kill()
        run = future.result(20)
    assert run.status == ("timeout" if ending == "timeout" else "failed")
    assert run.reason.endswith("hung")
    wait_for(lambda: all(map(gone, pids)))


def test_no_solver_outlives_a_killed_campaign(make, tmp_path):
    (tmp_path / "job").write_bytes(pickle.dumps(make({"s.py": HANG}, command=["python", "s.py"])))
    script = "import pickle, pathlib; pickle.load(open('job', 'rb')).solve({'x': 1}, pathlib.Path('run'), 0)"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as campaign:
        try:
            pids = hung_pids(tmp_path / "run")
        finally:
            campaign.kill()
    wait_for(lambda: all(map(gone, pids)))


def test_each_failure_of_a_function_has_its_reason_and_the_next_run_works(make, tmp_path):
    cases = {
        "1 / 0": "ZeroDivisionError",
        "os._exit(3)": "exited with code 3",
        "sys.exit(0)": "SystemExit",
        "{'y': float('nan')}": "'y' is not finite",
        "{'y': 'big'}": "'y' is not a number",
        "{'Y2': 1}": "'y' is missing",
        "None": "expected outputs",
        "print('stuck') or time.sleep(60)": "time-out of 1 s; the log ends: stuck",
    }
    source = f"import os, sys, time\ndef f(x): return eval({list(cases)}[x]) if x >= 0 else 7"
    simulator = make({"model.py": source}, ["y"], timeout=1)
    for x, reason in enumerate(cases.values()):
        assert reason in simulator.solve({"x": x}, tmp_path / f"bad{x}", 0).reason
        assert simulator.solve({"x": -1}, tmp_path / f"good{x}", 0).values == {"y": 7}
    simulator.close()
    assert simulator.solve({"x": -1}, tmp_path / "again", 0).status == "ok"


def test_a_function_leaves_a_folder_only_if_it_writes_and_never_sees_another_runs_files(make, tmp_path):
    source = """
import json, os
def f(point, seed):
    assert not os.path.exists("out") and json.load(open("inputs.json")) == point
    if point["x"] == 3:
        open("out", "w").write("three")
        print("hello")
    return {"x": -1, "y": int(open("data").read()) + seed, "holds": True, "curve": [1, 2]}
"""
    simulator = make({"model.py": source, "data": "10"}, files=["data"])
    runs = [simulator.solve({"x": x}, tmp_path / "runs" / str(x), x) for x in (1, 1000, 2, 3, 4, 5, 6)]
    assert [run.values for run in runs] == [{"y": 10 + x, "holds": 1} for x in (1, 1000, 2, 3, 4, 5, 6)]
    assert runs[0].vectors["curve"].tolist() == [1, 2]
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["3"]
    assert (tmp_path / "runs/3/attempt-1/log.txt").read_text(encoding="utf-8") == "hello\n"
    assert json.loads((tmp_path / "runs/3/attempt-1/inputs.json").read_text(encoding="utf-8")) == {"x": 3}


def test_a_vectorized_function_is_called_once_unless_it_raises(make, tmp_path):
    source = "def f(x):\n    assert x.min() > 0\n    return {'y': x * len(x)}"
    simulator = make({"model.py": source}, vectorized=True)
    folders = [tmp_path / "a", tmp_path / "b"]
    assert [run.values["y"] for run in simulator.solve_many([{"x": 1}, {"x": 2}], folders, [0, 1])] == [2, 4]
    assert [run.values for run in simulator.solve_many([{"x": 0}, {"x": 2}], folders, [0, 1])] == [{}, {"y": 2}]


def test_fingerprints_follow_meaning_and_snapshots_ignore_edits(make, tmp_path):
    sources = {"s.py": "from lib import a\nprint('y =', a.K * {{ x }})", "lib/a.py": "from .b import K"}
    keys = {"command": ["python", "s.py"], "templates": ["s.py"], "outputs": Y}
    first = make(sources | {"lib/b.py": "K = 2"}, **keys)
    assert make({"lib/b.py": '"""Doc."""\r\nK = (2)  # two\r\n'}, timeout=9, **keys).fingerprint == first.fingerprint
    reading = make({}, **keys | {"outputs": {"z": "(.)"}})
    assert reading.solve_fingerprint == first.solve_fingerprint
    assert reading.fingerprint != first.fingerprint
    edits = [make(edit, **keys).solve_fingerprint for edit in ({"lib/b.py": "K = 3"}, {"s.py": "print({{ x + 1 }})"})]
    assert len({first.solve_fingerprint, *edits}) == 3
    assert pickle.loads(pickle.dumps(first)).solve({"x": 4}, tmp_path / "run", 0).values == {"y": 8}


def test_a_script_named_by_its_full_path_is_taken_in(make, tmp_path):
    keys = {"command": ["python", str(tmp_path / "s.py")], "outputs": Y}
    first, second = (make({"s.py": f"print('y = {y}')"}, **keys) for y in (1, 2))
    assert first.fingerprint != second.fingerprint
    assert first.solve({"x": 0}, tmp_path / "run", 0).values == {"y": 1}


@pytest.mark.skipif(sys.platform == "win32", reason="the environment is laid out differently")
def test_a_virtual_environment_in_the_study_folder_is_used_where_it_is(make, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    source = "import sys; print('y =', sys.prefix.endswith('env'))"
    simulator = make({"s.py": source}, command=["env/bin/python", "s.py"], outputs=Y)
    assert simulator.solve({"x": 0}, tmp_path / "run", 0).values == {"y": 1}


def test_retries_keep_attempts_apart_and_outputs_can_be_read_again(make, tmp_path):
    source = """
import os, sys
open("junk", "w").write("z = 5")
print("y = 1\\ny = 1.5D+02\\nw = 2.5-101")
sys.exit(os.getcwd().endswith("1"))
"""
    keys = {"command": ["python", "s.py"], "retries": 1, "keep": ["*.txt"]}
    folder = tmp_path / "run"
    assert make({"s.py": source}, outputs=Y, **keys).solve({"x": 0}, folder, 0).values == {"y": 150}
    assert [path.parent.name for path in folder.glob("*/junk")] == ["attempt-1"]
    assert make({}, outputs={"w": r"w = (\S+)"}, **keys).reread(folder).values == {"w": 2.5e-101}
    assert make({}, outputs={"z": {"file": "junk", "pattern": r"(\d)"}}, **keys).reread(folder) is None
    assert make({"s.py": "1 + 1"}, outputs=Y, **keys).reread(folder) is None


def test_an_old_output_beside_the_study_is_never_a_result(make, tmp_path):
    simulator = make({"s.py": "", "outputs.json": '{"y": 1}'}, command=["python", "s.py", "outputs.json"])
    assert "left no outputs.json" in simulator.solve({"x": 0}, tmp_path / "run", 0).reason


@pytest.mark.parametrize(
    ("sources", "keys", "message"),
    [
        ({"t": "\n{{ xx }}"}, {"command": ["python"], "templates": ["t"]}, "t, line 2: .*did you mean 'x'"),
        ({"t": "\n\n{{ x }"}, {"command": ["python"], "templates": ["t"]}, "t, line 3: .*not closed"),
        ({}, {"command": ["python", "{{ x:zz }}"]}, "not a format"),
        ({"mesh.inp": ""}, {"command": ["python"], "files": ["mesh.imp"]}, "did you mean 'mesh.inp'"),
        ({"model.py": "def g(x): pass"}, {}, "no function 'f'"),
        ({"model.py": "def f(x, z): pass"}, {}, "cannot take the factors x"),
        ({"model.py": "import not_installed"}, {}, "No module named 'not_installed'"),
    ],
)
def test_bad_input_is_named(make, sources, keys, message):
    with pytest.raises(InputError, match=message):
        make(sources, **keys).check()


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(allow_nan=False, allow_infinity=False), st.integers(-999, 999))
def test_fields_keep_all_the_digits_that_fit(x, n):
    template = Template("{{x}} {{ n }} {{ 2 * n + 1 }} {{ s }} {{{ n:.1f }}}", ["x", "n", "s"], "t")
    first, *rest = template.fill({"x": x, "n": n, "s": "axial"}).split()
    assert float(first) == pytest.approx(x, rel=1e-12, abs=0)
    assert len(first) <= 20 and "." in first
    assert float(first) == x or len(repr(x)) > 18
    assert rest == [str(n), str(2 * n + 1), "axial", f"{{{n}.0}}"]


def test_a_match_may_span_two_windows_of_a_long_log(tmp_path):
    (tmp_path / "log.txt").write_bytes(b"y\r\n1\r\n" + b"." * (WINDOW - 6) + b"\r\ny\r\n2\r\n" + b".\n" * 2 * WINDOW)
    assert read_outputs(tmp_path, {"y": Output(pattern=r"^y\n(\d)$")}) == {"y": 2}


@pytest.mark.parametrize("lines", [0, WINDOW // 5])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16-le", "utf-16-be"])
def test_logs_and_outputs_read_the_same_in_every_encoding(tmp_path, encoding, lines):
    mark = "\ufeff" * encoding.startswith("utf-16")
    log = "Höhe = 3 µm\r\n" + "°°°°°\r\n" * lines + "T = 20 °C\r\nT = 85.5 °C\r\n"
    (tmp_path / "log.txt").write_bytes((mark + log).encode(encoding))
    (tmp_path / "outputs.json").write_bytes((mark + '{"Länge": 2}').encode(encoding))
    patterns = {"h": Output(pattern=r"^Höhe = (\S+) µm$"), "T": Output(pattern=r"(\S+) °C$")}
    assert read_outputs(tmp_path, patterns) == {"Länge": 2, "h": 3, "T": 85.5}
    assert explain("it failed", tmp_path).endswith("T = 20 °C | T = 85.5 °C")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands us a command's orphans")
@pytest.mark.parametrize("start", ["sh solve.sh &", "setsid nohup sh solve.sh >> log.txt 2>&1 &"])
def test_a_solver_in_the_background_is_read_when_it_ends(make, tmp_path, start):
    sources = {"solve.sh": "sleep 0.4; echo y = 2\n"}
    simulator = make(sources, command=["sh", "-c", f"echo y = 1; {start}"], files=["solve.sh"], outputs=Y)
    assert simulator.solve({"x": 0}, tmp_path / "run", 0).values == {"y": 2}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands us a command's orphans")
def test_an_idle_server_does_not_hold_up_a_run_for_ever(make, tmp_path):
    simulator = make({}, command=["sh", "-c", "sleep 99 & echo y = 1"], outputs=Y, timeout=60)
    assert simulator.solve({"x": 0}, tmp_path / "run", 0).values == {"y": 1}


@pytest.mark.parametrize("keys", [{}, {"command": ["sh", "job.sh"], "outputs": Y}])
def test_a_failure_names_the_file_that_was_not_listed(make, tmp_path, keys):
    model = "import pathlib\nf = lambda x: (pathlib.Path(__file__).parent / 'data/k.txt').read_text()"
    simulator = make({"model.py": model, "job.sh": "cat data/k.txt", "data/k.txt": "y = 1"}, **keys)
    assert "'data/k.txt', list it in simulator.files" in simulator.solve({"x": 0}, tmp_path / "run", 0).reason

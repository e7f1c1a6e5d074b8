"""Stored runs are reused while the solver and all that it reads stay the same, and no longer."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import surrofem

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the solvers are shell scripts")

SH = "#!/bin/sh\n"
SOLVER = {"bin/mysolver": SH + "echo y = VALUE"}
DATA = {"lib/k.txt": "VALUE"}
LAW = {"lib/law.py": "K = VALUE"}
FOLLOW = SH + (
    'f=$1; while n=$(sed -n "s/^.include, *input=//Ip" $f); [ -n "$n" ]; '
    "do cd $(dirname $n); f=$(basename $n); done; cat $f"
)


def function(body):
    return {"study/model.py": f"import os, pathlib, subprocess, sys\n{body}\nf = lambda x: {{'y': float(k())}}"}


# Each is a command, or None for the function, and files in which TOP is the folder of them all and VALUE the result.
CASES = {
    "on PATH": (["mysolver"], SOLVER),
    "in a shell line": (["sh", "-c", "true && mysolver {{ x }}"], SOLVER),
    "behind a wrapper": (["wrap"], SOLVER | {"bin/wrap": SH + 'exec mysolver "$@"'}),
    "behind a link": (["link"], {"opt/real": SH + 'cat "$(dirname $(readlink -f $0))/k"', "opt/k": "y = VALUE"}),
    "started by a function": (None, SOLVER | function("k = lambda: subprocess.check_output(['mysolver'])[3:]")),
    "data of a function": (None, DATA | function("k = lambda: open('TOP/lib/k.txt').read()")),
    "data with a computed name": (None, DATA | function("k = lambda: open('txt.k/bil/POT'[::-1]).read()")),
    "data of a script": (
        ["python", "-S", "s.py"],
        DATA | {"study/s.py": "import os\nprint('y =', open(os.path.join('TOP', 'lib', 'k.txt')).read())"},
    ),
    "nested include": (
        ["follow", "job.inp"],
        {
            "bin/follow": FOLLOW,
            "study/job.inp": "*INCLUDE, INPUT=TOP/lib/a.inp\n",
            "lib/a.inp": "*Include, input=deep/b.inp\n",
            "lib/deep/b.inp": "y = VALUE",
        },
    ),
    "include in a deck outside": (
        ["follow", "TOP/opt/job.inp"],
        {"bin/follow": FOLLOW, "opt/job.inp": "*include,input=TOP/lib/steel.inp", "lib/steel.inp": "y = VALUE"},
    ),
    "PYTHONPATH of a function": (None, {"path/law.py": "K = VALUE"} | function("import law\nk = lambda: law.K")),
    "PYTHONPATH of a script": (
        ["python", "-SB", "s.py"],
        {
            "study/s.py": "from pack import a\nprint('y =', a.K)",
            "path/pack/a.py": "from .b import K",
            "path/pack/b.py": "K = VALUE",
        },
    ),
    "sys.path of a function": (
        None,
        LAW | function("sys.path.append(str(pathlib.Path('TOP') / 'lib'))\nimport law\nk = lambda: law.K"),
    ),
    "sys.path of a script": (
        ["python", "-SB", "s.py"],
        LAW
        | {"study/s.py": "import os, sys\nsys.path += [os.environ['TOOLS'] + '/lib']\nimport law\nprint('y =', law.K)"},
    ),
    "PYTHONPATH of a wrapper": (
        ["sh", "-c", "PYTHONPATH=TOP/lib:$PYTHONPATH python3 -SB s.py"],
        LAW | {"study/s.py": "import law\nprint('y =', law.K)"},
    ),
    "PATH of a wrapper": (
        ["wrap"],
        {"bin/wrap": SH + "export PATH=TOP/opt:$PATH\ninner", "opt/inner": SH + "echo y = VALUE"},
    ),
    "beside a Python script": (
        ["python", "-S", "TOP/lib/s.py"],
        DATA | {"lib/s.py": "import pathlib\nprint('y =', pathlib.Path(__file__).with_name('k.txt').read_text())"},
    ),
    "beside a shell script": (
        ["sh", "../lib/s.sh"],
        {"lib/s.sh": '. "$(dirname "$0")/settings"; echo y = $K', "lib/settings": "K=VALUE"},
    ),
    "data named like a log": (None, {"lib/k.out": "VALUE"} | function("k = lambda: open('TOP/lib/k.out').read()")),
    "include named like a log": (
        ["follow", "job.inp"],
        {"bin/follow": FOLLOW, "study/job.inp": "*INCLUDE, INPUT=TOP/lib/mesh.out\n", "lib/mesh.out": "y = VALUE"},
    ),
    "data among work packages": (
        None,
        {"work-packages/k": "VALUE"} | function("k = lambda: open('k/segakcap-krow/POT'[::-1]).read()"),
    ),
    "modules among work packages": (
        ["sh", "-c", "PYTHONPATH=TOP/work-packages python3 -SB s.py"],
        {
            "study/s.py": "import law\nprint('y =', law.K)",
            "work-packages/law.py": "from steel import K",
            "work-packages/steel.py": "K = VALUE",
        },
    ),
    "folder": (["sh", "-c", "cat $0/*/*", "TOP/lib"], {"lib/deep/k": "y = VALUE"}),
    "folder in an option": (
        ["scan", "--tables=TOP/lib"],
        {"bin/scan": SH + "cat ${1#*=}/*", "lib/k.dat": "y = VALUE"},
    ),
}


class Setup:
    def __init__(self, top, command, files):
        self.top, self.files = top, files
        self.write(1)
        (top / "bin").mkdir(exist_ok=True)
        (top / "study").mkdir(exist_ok=True)
        (top / "bin/link").symlink_to(top / "opt/real")
        keys = 'kind = "python"\nfunction = "model.py:f"'
        if command:
            keys = f'kind = "command"\ncommand = {json.dumps(command)}\noutputs = {{ y = "y = (.+)" }}'
        self.path = top / "study/study.toml"
        self.path.write_text(f"[factors]\nx = {{ low = 0, high = 99 }}\n[simulator]\n{keys}".replace("TOP", str(top)))

    def write(self, value, only=""):
        for name, text in self.files.items():
            if only in text:
                path = self.top / name
                path.parent.mkdir(parents=True, exist_ok=True)
                text = text.replace("TOP", str(self.top)).replace("POT", str(self.top)[::-1])
                path.write_text(text.replace("VALUE", str(value)))
                if text.startswith(SH):
                    path.chmod(0o755)

    def solve(self, runs=2, **options):
        """The distinct results, and how many runs were solved."""
        with surrofem.load(self.path).campaign(self.top / "out", 1, **options) as campaign:
            table = campaign.run([pd.DataFrame({"x": range(runs)}, dtype=float)], {}).table()
        self.notes = " ".join(campaign.reuse_notes())
        assert set(table["status"]) == {"ok"}, table["reason"][0]
        return set(table["y"]), campaign.solved


@pytest.fixture
def setup(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "path"))
    monkeypatch.setenv("TOOLS", str(tmp_path))
    return lambda command, files: Setup(tmp_path, command, files)


@pytest.mark.parametrize("case", CASES)
def test_a_change_is_noticed_and_a_mere_touch_is_not(setup, case):
    made = setup(*CASES[case])
    assert made.solve() == ({1}, 2) and not made.notes
    made.write(1)
    assert made.solve() == ({1}, 0)
    assert "Reused 2 stored runs, solved " in made.notes and time.strftime("%Y-") in made.notes
    made.write(2, only="VALUE")
    assert made.solve() == ({2}, 2)
    changed = next(name for name, text in made.files.items() if "VALUE" in text)
    assert Path(changed).name in made.notes and "Reused" not in made.notes
    made.write(1, only="VALUE")
    assert made.solve() == ({1}, 0)


@pytest.mark.parametrize("case", ["on PATH", "data of a function", "nested include"])
@pytest.mark.parametrize("edited", [False, True])
def test_runs_without_a_record_of_their_inputs_go_by_the_files_times(setup, case, edited):
    made = setup(*CASES[case])
    made.solve()
    shutil.rmtree(made.top / "out/surrofem-store/editions")
    if edited:
        time.sleep(0.02)
        made.write(2, only="VALUE")
    assert made.solve() == (({2}, 2) if edited else ({1}, 0))


def test_another_program_earlier_on_the_path_is_noticed_and_a_missing_one_is_not(setup, monkeypatch):
    made = setup(["mysolver"], SOLVER | {"new/mysolver": SH + "echo y = 5"})
    made.solve()
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert made.solve() == ({1}, 0)
    monkeypatch.setenv("PATH", f"{made.top / 'new'}{os.pathsep}{os.environ['PATH']}")
    assert made.solve() == ({5}, 2)


def test_a_file_added_to_a_folder_is_noticed(setup):
    made = setup(*CASES["folder in an option"])
    made.solve()
    (made.top / "lib/later.dat").write_text("\ny = 3")
    assert made.solve() == ({3}, 2)


@pytest.mark.parametrize("runs", [1, 8])
@pytest.mark.parametrize(
    ("command", "files"),
    [
        (["sh", "-c", "echo $$ > $0/last; echo $$ > $0/job$$; cat $0/k", "TOP/lib"], {"lib/k": "y = VALUE"}),
        (["sh", "-c", "echo $$ >> TOP/lib/calls; cat $0/k", "TOP/lib"], {"lib/k": "y = VALUE", "lib/calls": ""}),
        (
            None,
            DATA | function("P = 'TOP/lib/n'\nk = lambda: print(1, file=open(P, 'a')) or open('TOP/lib/k.txt').read()"),
        ),
    ],
)
def test_what_the_solver_writes_beside_its_data_retires_nothing(setup, command, files, runs):
    made = setup(command, files)
    assert [made.solve(count)[1] for count in (runs, runs, 2 * runs, 2 * runs)] == [runs, 0, runs, 0]
    made.write(2, only="VALUE")
    assert made.solve(runs) == ({2}, runs)


def test_an_edit_during_a_campaign_is_not_taken_for_the_solvers_output(setup):
    script = SH + "cat TOP/lib/k; sleep 0.13; [ $1 != 5 ] || sed -i s/1/2/ TOP/lib/k"
    made = setup(["mysolver", "{{ x:.0f }}"], {"bin/mysolver": script, "lib/k": "y = VALUE"})
    with pytest.raises(surrofem.SurrofemError, match="k changed during the campaign"):
        made.solve(8)
    assert made.solve(4) == ({2}, 4)


@pytest.mark.parametrize(
    "solver",
    [(["sh", "-c", "echo y = $ANSWER"], {}), (None, function("k = lambda: os.environ['ANSWER']"))],
)
def test_fresh_retires_the_runs_of_every_plan_at_once_and_deletes_none(setup, monkeypatch, solver):
    made = setup(*solver)
    monkeypatch.setenv("ANSWER", "1")
    made.solve(4)
    stored = set(made.top.glob("out/surrofem-store/models/*/*/*.parquet"))
    monkeypatch.setenv("ANSWER", "2")
    assert made.solve(1, fresh=True) == ({2}, 1)
    assert made.solve(4) == ({2}, 3) and "Reused 1 stored run," in made.notes
    assert stored < set(made.top.glob("out/surrofem-store/models/*/*/*.parquet"))


def test_runs_of_format_1_whose_number_was_cut_are_solved_again_once(setup, monkeypatch):
    made = setup(["echo", "y = {{ 1e-5 / (1 + x * 6) }}"], {})
    with monkeypatch.context() as patch:
        patch.setattr("surrofem.campaign.parts.time", type("Undated", (), {"time": lambda: None}))
        made.solve()
    for receipt in made.top.glob("out/runs/*/*/*/.finished.json"):
        receipt.write_text(receipt.read_text(encoding="utf-8").replace("inputs_checked", "other"))
    assert [made.solve()[1] for _ in range(2)] == [1, 0]

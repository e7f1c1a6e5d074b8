"""What is written into decks and command lines, as real CalculiX and real shells read it."""

import json
import shutil
import subprocess

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surrofem
from surrofem.campaign.external.attempts import RECEIPT, finish, last_finished, new_attempt
from surrofem.campaign.external.command import Command
from surrofem.campaign.external.simulator import ExternalSimulator
from surrofem.campaign.external.spec import CommandSpec
from surrofem.campaign.external.templates import Template
from surrofem.core.errors import InputError

needs_ccx = pytest.mark.skipif(not shutil.which("ccx"), reason="CalculiX is not installed")
needs_shells = pytest.mark.skipif(not (shutil.which("bash") and shutil.which("timeout")), reason="needs POSIX tools")
PLATE = (
    "*NODE,NSET=NALL\n1,0,0\n2,10,0\n3,10,10\n4,0,10\n*ELEMENT,TYPE=CPS4,ELSET=E\n1,1,2,3,4\n*NSET,NSET=TIP\n3\n"
    "*MATERIAL,NAME=M\n*ELASTIC\n200000,0.\n*EXPANSION,ZERO=0\nALPHA\n*SOLID SECTION,ELSET=E,MATERIAL=M\n1\n"
    "*INITIAL CONDITIONS,TYPE=TEMPERATURE\nNALL,0\n*BOUNDARY\n1,1,2\n4,1,1\n"
    "*STEP\n*STATIC\n*TEMPERATURE\nNALL,100\n*NODE PRINT,NSET=TIP\nU\n*END STEP\n"
)
SPRING = (
    "*NODE\n1,0,0,0\n{{ node }},10,0,0\n*NSET,NSET=TIP\n{{ node }}\n*ELEMENT,TYPE=KIND,ELSET=E\n1,1,{{ node }}\n"
    "*Spring,ELSET=E\nDATA\n*BOUNDARY\n1,1,3\nTIP,2,3\n"
    "*STEP\n*STATIC\n*CLOAD\n{{ node }},1,{{ k / 4 }}\n*NODE PRINT,NSET=TIP\nU\n*END STEP\n"
)
AWKWARD = ["mild steel", "it's 1/2\" $HOME `pwd` \\ * ; & | #1"]


def fill(text, **values):
    return Template(text, values, "deck.inp").fill(values)


def calculix(folder, deck, factors, **plan):
    (folder / "job.inp").write_text(deck)
    (folder / "study.toml").write_text(
        f'[factors]\n{factors}\n[simulator]\nkind = "command"\ncommand = ["ccx", "job"]\ntemplates = ["job.inp"]\n'
        "outputs = { u = { file = 'job.dat', pattern = '\\n +3 +(\\S+)' } }"
    )
    table = surrofem.load(folder / "study.toml").simulate(pd.DataFrame(plan))
    assert set(table["status"]) == {"ok"}, table["reason"].tolist()
    return table["u"].tolist()


@needs_ccx
@pytest.mark.parametrize(("field", "sign"), [("{{ alpha }}", 1), ("-{{ alpha }}", -1), ("{{ -alpha * 1e6 }}e-6", -1)])
def test_calculix_reads_a_long_number_whole(tmp_path, field, sign):
    alpha = [1.2e-05, 1.812584458105266e-05, 1.93711515404284e-05, 1.3896545082330704e-05]
    growth = calculix(tmp_path, PLATE.replace("ALPHA", field), "alpha = { low = 1e-5, high = 3e-5 }", alpha=alpha)
    assert growth == pytest.approx([sign * 1000 * one for one in alpha], rel=1e-6)


@needs_ccx
@pytest.mark.parametrize(
    ("kind", "data", "factor", "k"),
    [
        ("SPRINGA", "\n{{ k }}", "low = 1e-5, high = 300", [1e-05, 200]),
        ("SPRINGA", "\n{{ k }}", "low = 100, high = 300, step = 50", [100, 250]),
        ("SPRINGA", "\n{{ k }}.", "levels = [100, 250]", [100, 250]),
        ("SPRING2", "** along x\n{{ node - 2 }},1\n{{ k:.12g }}", "levels = [100, 250]", [100, 250]),
    ],
)
def test_a_whole_number_is_a_stiffness_or_a_node_as_its_place_needs(tmp_path, kind, data, factor, k):
    deck = SPRING.replace("KIND", kind).replace("DATA", data)
    moved = calculix(tmp_path, deck, f"k = {{ {factor} }}\nnode = {{ levels = [3, 4] }}", k=k, node=3)
    assert moved == pytest.approx([0.25, 0.25], rel=1e-6)


@pytest.mark.parametrize(
    ("x", "text"),
    [
        (1e-05, "1.0e-05"),
        (200.0, "200.0"),
        (200, "200"),
        (10**21, "1.0e+21"),
        (0.1 + 0.2, "0.30000000000000004"),
        (1.812584458105266e-05, "1.812584458105266e-5"),
        (-0.012345678901234567, "-0.01234567890123457"),
        (-1.2345678901234567e-105, "-1.234567890123e-105"),
    ],
)
def test_the_default_has_a_point_and_fits_twenty_characters(x, text):
    assert fill("{{ x }}", x=x) == text
    assert fill("{{ x:22 }}", x=x) == text.rjust(22)


@pytest.mark.parametrize(
    ("style", "fits", "text", "overflows"),
    [
        ("8.3f", 1234.5, "1234.500", -1234.5),
        ("<3d", 12, "12 ", 1000),
        ("5", 0.25, " 0.25", 1 / 3),
        ("4", "Al", "Al  ", "steel"),
    ],
)
def test_a_value_that_overflows_its_width_is_refused(style, fits, text, overflows):
    assert fill(f"{{{{ x:{style} }}}}", x=fits) == text
    with pytest.raises(InputError, match=r"deck.inp, line 2: .* wider than its \d columns"):
        fill(f"\n{{{{ x:{style} }}}}", x=overflows)


def test_a_format_too_long_for_a_deck_is_refused_only_there():
    assert float(fill("{{ x:.16e }}", x=1 / 3)) == 1 / 3
    with pytest.raises(InputError, match="longer than the 20 characters"):
        fill("*ELASTIC\n{{ x:.16e }}", x=1 / 3)


def printed(folder, command, level, script=None):
    """The run's log, or its reason if it was refused."""
    if script:
        (folder / script[0]).write_text(script[1])
    spec = CommandSpec(command=command, templates=[script[0]] if script else [], outputs={"y": "(^)"})
    simulator = ExternalSimulator(spec, folder, ["m"], [])
    try:
        run = simulator.solve({"m": level}, folder / "run", 0)
    finally:
        simulator.close()
    logs = sorted(folder.glob("run/*/log.txt"))
    return logs[-1].read_text(encoding="utf-8") if logs else run.reason


@needs_shells
@pytest.mark.parametrize(
    ("command", "script"),
    [
        (["sh", "-c", "printf '<%s>' {{ m }}"], None),
        (["env", "A=1", "timeout", "9", "bash", "-o", "pipefail", "-ec", "printf '<%s>' '{{ m }}'"], None),
        (["sh", "-c", "printf '<%s>' \"$1\"", "sh", "{{ m }}"], None),
        (["sh", "-c", "awk 'BEGIN {}' && printf '<%s>' {{ m }} | awk '{ printf \"%s\", $0 }'"], None),
        (["sh", "-c", "printf '<%s>' \"$2\"", "--mode", "parallel", "{{ m }}"], None),
        (["./job.sh"], ("job.sh", "#!/bin/sh\n# it's {{ seed }}\nprintf '<%s>' \"{{ m }}\"\n")),
        (["bash", "job"], ("job", "cat >note <<E\nit's\nE\nprintf '<%s>' {{ m }}\n")),
        (["bash", "job", "-c", "{{ m }}"], ("job", "printf '<%s>' \"$2\"\n")),
        (["python", "-c", "import sys; print(end=f'<{sys.argv[1]}>')", "{{ m }}"], None),
    ],
)
def test_a_level_reaches_the_program_as_one_piece(tmp_path, command, script):
    for level in AWKWARD:
        assert printed(tmp_path, command, level, script) == f"<{level}>"


@needs_shells
@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.text("a '\"\\$`*;#(){}~\n!é", max_size=8))
def test_any_level_survives_every_kind_of_shell_quoting(level):
    line = """printf '<%s>' {{ m }} '\\{{ seed }}{{ m }}' "it's {{ m }}" "$(printf %s. {{ m }})" $((1 << 2)) {{ m }}"""
    script = Template(line, ["m", "seed"], "job.sh").fill({"m": level, "seed": 1})
    said = subprocess.run(["sh", "-c", script], capture_output=True, encoding="utf-8", check=True).stdout
    assert said == f"<{level}><\\1{level}><it's {level}><{level}.><4><{level}>"


@pytest.mark.parametrize(
    ("command", "script"),
    [
        (["ssh", "node", "solve", "{{ m }}"], None),
        (["srun", "-n1", "sh", "-c", "eval solve {{ m }}"], None),
        (["bash", "-lc", "sh -c 'solve {{ m }}'"], None),
        (["sh", "-c", "echo `solve {{ m }}`"], None),
        (["sh", "-c", "echo solve {{ m }} | sh"], None),
        (["sbatch", "--wait", "--wrap=solve {{ m }}"], None),
        (["cmd.exe", "/c", "solve {{ m }}"], None),
        (["powershell", "-Command", "solve", "{{ m }}"], None),
        (["python", "-u", "-c", "print({{ m }})"], None),
        (["job.bat"], ("job.bat", "solve {{ m }}")),
        (["sh", "job.sh"], ("job.sh", "sh <<E\nsolve {{ m }}\nE\n")),
    ],
)
def test_a_level_that_cannot_be_quoted_is_refused_before_anything_starts(tmp_path, command, script):
    if script:
        (tmp_path / script[0]).write_text(script[1])
    made = Command(CommandSpec(command=command, templates=[script[0]] if script else []), tmp_path, ["m"])
    assert not made.miswritten({"m": "Ti-6Al-4V"})
    for level in AWKWARD:
        reply, attempt = made.attempt(None, {"m": level}, tmp_path / "run", 0)
        assert attempt is None and "would be read as code" in reply["error"]


def test_a_string_in_python_code_takes_spaces_but_no_quotes(tmp_path):
    command = ["python", "-c", "print(end='{{ m }}')"]
    assert "would be read as code" in printed(tmp_path, command, "it's")
    assert printed(tmp_path, command, "mild steel") == "mild steel"


@pytest.mark.parametrize(
    ("name", "text", "right", "wrong"),
    [
        ("a.inp", "{{ x }}", [1.2e-05, 1 / 3e3, 1.93711515404284e-05], [1.812584458105266e-05, 1.3896545082330704e-05]),
        ("a.inp", "-{{ x }}", [1 / 3], [1.93711515404284e-05]),
        ("a.py", "x = {{ x }}", [1.812584458105266e-05], []),
        ("a.dat", "{{ x:6.2f }}", [100.0], [1000.0]),
        ("a.sh", "solve {{ x }}", ["steel"], ["mild steel"]),
        ("a.sh", "solve '{{ x }}'", ["mild steel"], ["it's"]),
    ],
)
def test_only_the_runs_that_format_1_miswrote_are_singled_out(tmp_path, name, text, right, wrong):
    (tmp_path / name).write_text(text)
    command = Command(CommandSpec(command=["solver"], templates=[name]), tmp_path, ["x"])
    assert [x for x in right + wrong if command.miswritten({"x": x})] == wrong


def test_the_kept_outputs_of_a_miswritten_run_are_not_read_again(tmp_path):
    attempt = new_attempt(tmp_path)
    finish(attempt, "model")
    assert last_finished(tmp_path, "model", [], miswritten=True) == attempt
    (attempt / RECEIPT).write_text(json.dumps({"fingerprint": "model", "removed": []}))
    assert last_finished(tmp_path, "model", [], miswritten=True) is None
    assert last_finished(tmp_path, "model", []) == attempt

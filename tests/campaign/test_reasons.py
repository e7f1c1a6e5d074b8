"""What a user is told about runs that failed, or never ended."""

import pandas as pd
import pytest

import surrofem
from surrofem.campaign.campaign import Campaign
from surrofem.campaign.results import Results
from surrofem.core.errors import InputError

SOLVER = """import os, time, warnings
def solve(x):
    time.sleep(0.1)
    {line}
if __name__ == "__main__":
    solve(0)
"""
KINDS = {"python": 'function = "solver.py:solve"', "command": 'command = ["python", "solver.py"]'}


def study_of(folder, kind, line):
    (folder / "solver.py").write_text(SOLVER.format(line=line))
    (folder / "study.toml").write_text(
        f'[factors]\nx = {{ low = 0, high = 1 }}\n[simulator]\nkind = "{kind}"\n{KINDS[kind]}\n'
    )
    return surrofem.load(folder / "study.toml")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "line", ["raise ValueError('no')", "open(os.path.abspath('lost.txt'))", "open(__file__ + '.txt')"]
)
def test_runs_that_fail_alike_have_one_reason_on_all_workers(tmp_path, kind, line):
    study = study_of(tmp_path, kind, line)
    with Campaign(study.simulator, study.space, tmp_path / "out", workers=2) as campaign:
        reasons = campaign.run([pd.DataFrame({"x": [0.1, 0.2, 0.3, 0.4]})], {}).reasons()
    ((reason, count),) = reasons.items()
    assert count == 4
    assert reason.count("Error: ") == 1
    assert "File " not in reason


def test_fit_on_a_campaign_that_was_stopped_before_any_run_says_how_to_go_on(tmp_path):
    study = study_of(tmp_path, "python", "return {'y': x}")
    with Campaign(study.simulator, study.space, tmp_path / "out") as campaign:
        campaign.declare([pd.DataFrame({"x": [0.1, 0.2, 0.3]})], {})
    assert Results.open(tmp_path / "out").counts()["remaining"] == 3
    with pytest.raises(InputError, match="none of the campaign's 3 runs has finished; run the command"):
        surrofem.fit(tmp_path / "out")


def test_a_module_that_fails_on_import_is_named_with_its_line(tmp_path):
    study = study_of(tmp_path, "python", "return x\n1 / 0")
    with pytest.raises(InputError, match=r'File "solver.py", line 5'):
        study.simulate(runs=2)

"""What the commands print: the answer first, every kind of doubt, and one screen however large the study."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from surrofem.report.terminal import flowed, merged

SIGNAL, NOISE = [f"deviation_{n}_mm" for n in range(18)], [f"noise_{n}" for n in range(12)]
STUDY = """
[data]
table = "runs.csv"
[factors]
a = {{ low = 0, high = 1 }}
b = {{ low = 0, high = 1 }}
[responses]
{responses}
[surrogate]
model = "polynomial"
"""


def screen(done):
    lines = done.out.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 100, done.out
    return lines


@pytest.fixture
def thirty(cli, monkeypatch):
    """Runs a measured study of 30 responses, of which 12 are noise. Its report has no figures."""
    monkeypatch.setattr("surrofem.report.blocks.MOST_PICTURES", 0)

    def run(goal=""):
        random = np.random.default_rng(0)
        runs = pd.DataFrame(random.random((16, 2)), columns=["a", "b"])
        runs = runs.assign(**{name: n + runs["a"] + random.normal(0, 0.01, 16) for n, name in enumerate(SIGNAL)})
        runs.assign(**{name: random.normal(0, 1, 16) for name in NOISE}).to_csv("runs.csv", index=False)
        responses = "\n".join(f"{name} = {{}}" for name in SIGNAL + NOISE)
        Path("study.toml").write_text(STUDY.format(responses=responses) + goal, encoding="utf-8")
        return cli("run", "study.toml", "-o", "out", "--workers", 1)

    return run


def test_without_a_goal_the_answer_is_how_good_the_model_is(thirty):
    lines = screen(done := thirty())
    assert lines[0].startswith("The surrogate beats the mean for ") and lines[0].endswith(" of 30 responses.")
    assert lines[3].split()[0] in NOISE
    assert done.said.count("does not beat the mean") == 1 and "Likewise for noise_" in done.said
    assert lines[-1] == f"Report: {Path('out/report.html')}"
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert all(text in page for text in (*SIGNAL, *NOISE, "Mean absolute error", "Squared correlation"))


def test_the_optimum_leads_and_its_own_responses_come_first(thirty):
    limits = [f"{name} <= -1" for name in SIGNAL[:10]]
    done = thirty(f"[optimize]\nminimize = '{SIGNAL[-1]}'\nsubject_to = {limits}\nmethod = 'grid'\nlevels = 5\n")
    lines = screen(done)
    assert done.code == 1 and lines[0] == "Nothing feasible is predicted. The nearest miss:"
    assert lines[1].startswith("  a = ") and lines[2].split()[0] == SIGNAL[-1]
    assert done.said.index("It misses") < done.said.index("does not beat the mean") < done.said.index("RMS errors")


def test_a_layout_is_its_verdict_and_each_contact_at_its_worst(cli, plate):
    words = "solve", plate(), "L1=120", "L2=36", "L3=59", "C1=19", "C2=102"
    lines, least = screen(cli(*words)), cli(*words, "--json").json["min_reaction_N"]
    assert lines[0].startswith("The layout holds.") and f"Least reactions in N: L2 {least:.4g}, " in "\n".join(lines)


def test_only_sentences_of_one_kind_are_merged():
    alike = [f"{name} is off by {n}.5." for n, name in enumerate("xyz")]
    assert list(merged([*alike, "x is constant.", "y is constant.", "x is constant."], "xyz")) == [
        "x is off by 0.5. Likewise for y, z.",
        "x is constant.",
        "y is constant.",
    ]


@pytest.mark.parametrize("items", [1, 8, 17, 18, 200])
def test_a_list_counts_what_it_leaves_out(items):
    text = flowed("Set:", [f"x{n} = 1.5" for n in range(items)], 2)
    assert len(text.splitlines()) <= 2 and max(map(len, text.splitlines())) <= 100
    left = items - text.count("=")
    assert text.endswith(f"1.5 and {left} more" if left else "1.5")

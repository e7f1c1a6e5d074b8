import multiprocessing
import random
import signal
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

from tests.campaign.studies import Squares, command, run_quietly, wait_for

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@posix
def test_twenty_kills_lose_nothing_and_solve_nothing_twice(cli, tmp_path):
    study, moments = Squares(tmp_path / "killed", 900, seconds=0.02), random.Random(3)
    context = multiprocessing.get_context("forkserver")  # spares each start the imports
    context.set_forkserver_preload(["tests.campaign.studies", "surrofem.cli", "surrofem.study.study", "bs4"])
    stored, progress = set(), 0
    study.order("hold-899")  # the campaign cannot end before its kill
    for _ in range(20):
        before = len(study.noted("started"))
        target = before + moments.randint(1, 30)
        campaign = context.Process(target=run_quietly, args=([*study.words, "--workers", 3],))
        campaign.start()
        try:
            wait_for(lambda target=target: len(study.noted("started")) >= target)
            time.sleep(moments.uniform(0, 0.05))
        finally:
            campaign.kill()
            campaign.join()
        assert campaign.exitcode == -signal.SIGKILL
        study.assert_no_solver_left()
        assert stored.isdisjoint(study.noted("started")[before:])
        now = study.stored()
        assert stored <= now and len(now) < 899
        progress, stored = progress + (now != stored), now
    assert progress >= 10
    study.cancel("hold-899")
    before = len(study.noted("started"))
    assert cli(*study.words, "--workers", 8).code == 0
    assert sorted(study.noted("started")[before:]) == sorted(set(range(900)) - stored)
    unbroken = Squares(tmp_path / "unbroken", 900)
    assert cli(*unbroken.words).code == 0
    pd.testing.assert_frame_equal(study.results().drop(columns="threads"), unbroken.results().drop(columns="threads"))
    study.assert_complete()


def test_a_slow_run_after_many_fast_ones_is_on_disk_at_once_and_others_may_only_look(cli, tmp_path):
    study = Squares(tmp_path, 400)
    study.order("slow-300", "hold-301")
    with command(*study.words, "--workers", 1) as campaign:
        wait_for(lambda: study.noted("held"))
        assert study.stored() >= set(range(301))
        status = cli("status", study.out, "--json").json
        assert status["running"] and status["done"] == len(study.stored()) == 400 - status["remaining"]
        second = cli(*study.words)
        assert second.code == 1 and "in use by another command" in second.err
        study.cancel("hold-301")
        assert campaign.wait(60) == 0
    study.assert_complete()
    assert len(study.noted("started")) == 400
    assert not cli("status", study.out, "--json").json["running"]


@posix
@pytest.mark.parametrize(("kind", "stop"), [("python", "SIGINT"), ("command", "SIGTERM"), ("command", "SIGKILL")])
def test_a_signal_stops_at_once_and_keeps_finished_runs(cli, tmp_path, kind, stop):
    study = Squares(tmp_path, 6, kind)
    study.order("hold-4", "hold-5", "child-4")
    with command(*study.words, "--workers", 2) as campaign:
        wait_for(lambda: len(study.noted("held")) == 2)
        campaign.send_signal(getattr(signal, stop))
        _, said = campaign.communicate(timeout=10)
    if stop != "SIGKILL":
        assert campaign.returncode == 130 and "the same command" in said and "Traceback" not in said
    study.assert_no_solver_left()
    status = cli("status", study.out, "--json").json
    assert (status["done"], status["failed"], status["remaining"]) == (4, 0, 2)
    study.cancel("hold-4", "hold-5", "child-4")
    assert cli(*study.words, "--json").json["solver_runs"] == 2
    study.assert_complete()


def test_a_killed_solver_process_fails_its_run_alone(cli, tmp_path):
    study = Squares(tmp_path, 40)
    study.order("hold-20")
    with command(*study.words, "--workers", 2) as campaign:
        psutil.Process(wait_for(lambda: study.noted("held"))[0]).kill()
        assert campaign.wait(60) == 0
    failed = study.results().query("status != 'ok'")
    assert failed["x"].tolist() == [20] and "the run's process" in failed["reason"].item()
    study.cancel("hold-20")
    assert cli(*study.words, "--json").json["solver_runs"] == 1
    study.assert_complete()


@posix
def test_a_full_disk_is_told_and_loses_no_stored_run(cli, plate):
    words = ["simulate", plate(), "-o", "out", "--json", "--runs"]
    assert cli(*words, 20).code == 0
    first = Path("out/results.csv").read_bytes()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
    with command(*words, 500, "--fields", before=limit) as campaign:
        _, said = campaign.communicate(timeout=120)
    assert campaign.returncode == 1 and "cannot write it" in said and "Traceback" not in said
    assert not Path("out/results.csv").exists()
    assert Path("out/outdated/1/results.csv").read_bytes() == first
    assert not list(Path("out").rglob(".surrofem-partial-*"))
    done = cli("status", "out", "--json").json["done"]
    assert 20 <= done < 500
    assert cli(*words, 500).json["solver_runs"] == 500 - done
    assert cli("simulate", plate(), "-o", "whole", "--runs", 500).code == 0
    pd.testing.assert_frame_equal(pd.read_csv("out/results.csv"), pd.read_csv("whole/results.csv"), rtol=1e-8)


def test_a_hung_solver_and_its_child_are_ended(cli, tmp_path):
    study = Squares(tmp_path, 4, "command", keys="timeout = 1.5")
    study.order("hold-1", "child-1")
    assert cli(*study.words).code == 0
    assert study.results()["status"].tolist() == ["ok", "timeout", "ok", "ok"]
    assert len(study.noted("pids")) == 5
    study.assert_no_solver_left()


def test_an_edited_template_is_solved_again_and_changed_outputs_are_only_read_again(cli, tmp_path):
    def simulate(factor, name):
        Path("deck.py").write_text(f"print('a =', {factor} * {{{{ x }}}}, 'b =', -{{{{ x }}}})")
        Path("study.toml").write_text(
            '[factors]\nx = { low = 0, high = 9 }\n[simulator]\nkind = "command"\ntemplates = ["deck.py"]\n'
            f'command = ["python", "-S", "deck.py"]\noutputs = {{ y = \'{name} = (\\S+)\' }}'
        )
        done = cli("simulate", "study.toml", "--plan", "plan.csv", "-o", "out", "--json")
        assert done.code == 0, done.err
        attempts = len(list(Path("out").rglob("attempt-*")))
        return done.json["solver_runs"], attempts, pd.read_csv("out/results.csv")["y"].tolist()

    Path("plan.csv").write_text("x\n1\n2\n")
    assert simulate(2, "a") == (2, 2, [2, 4])
    assert simulate(3, "a") == (2, 4, [3, 6])
    assert simulate(2, "a") == (0, 4, [2, 4])
    assert simulate(2, "b") == (0, 4, [-1, -2])


def test_results_open_in_another_program_cost_no_run(cli, tmp_path, monkeypatch):
    study, replace = Squares(tmp_path, 5), Path.replace

    def as_on_windows(path, target):
        if Path(target).name == "results.csv":
            raise PermissionError(13, "Access is denied")
        return replace(path, target)

    assert cli(*study.words[:2], "--runs", 2, "-o", study.out).code == 0
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        refused = cli(*study.words)
    assert refused.code == 1 and "close it" in refused.err
    assert len(study.results()) == 2
    assert cli(*study.words).code == 0
    assert len(study.noted("started")) == 2 + 5
    study.assert_complete()


def test_a_campaign_whose_first_runs_all_fail_stops_early(cli, tmp_path):
    study = Squares(tmp_path, 200)
    study.order("fail-all")
    stopped = cli(*study.words, "--workers", 1)
    assert stopped.code == 1 and "first 8 runs all failed" in stopped.err and "no licence" in stopped.err
    assert len(study.noted("started")) == 8 and {0, 199} <= set(study.noted("started"))
    study.cancel("fail-all")
    assert cli(*study.words).code == 0
    study.assert_complete()


def test_quick_failures_do_not_stop_a_campaign_whose_good_runs_are_slow(cli, tmp_path):
    study = Squares(tmp_path, 30)
    study.order("fail-all", "spare-0", "hold-0")
    with command(*study.words, "--workers", 2) as campaign:
        wait_for(lambda: len(study.noted("started")) == 30 or campaign.poll() is not None)
        study.cancel("hold-0")
        assert campaign.wait(60) == 0
    assert study.stored() == {0}

import loky
import pandas as pd
import psutil
import pytest
import threadpoolctl

import surrofem
from surrofem.campaign.external.hosts import THREAD_VARIABLES
from surrofem.campaign.results import Results
from surrofem.fem.simulator import FixtureSimulator
from tests.campaign.studies import Squares, alive, command, wait_for

RESHAPED = (("poisson_ratio = 0.3", 'poisson_ratio = "nu"'), ("[factors]", "[factors]\nnu = { low = 0.2, high = 0.4 }"))


def pool_of(campaign):
    assert campaign.poll() is None
    processes = psutil.process_iter(["ppid", "cmdline"])
    return [one for one in processes if one.info["ppid"] == campaign.pid and "LokyProcess" in str(one.info["cmdline"])]


def test_the_fixture_gives_the_same_table_on_one_and_two_workers(plate, tmp_path):
    study = surrofem.load(plate())
    one, two = (study.simulate(folder=tmp_path / str(count), runs=60_000, workers=count) for count in (1, 2))
    pd.testing.assert_frame_equal(one, two, rtol=1e-8)
    pd.testing.assert_frame_equal(one[list(study.space)], study.design(60_000))


@pytest.mark.parametrize("kind", ["python", "command"])
@pytest.mark.parametrize("workers", [1, 2])
def test_solvers_keep_the_plans_order_and_share_the_cores(tmp_path, monkeypatch, kind, workers):
    for name in THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    study = Squares(tmp_path, 12, kind)
    table = surrofem.load(study.path).simulate(study.plan, workers=workers)
    study.assert_complete(table)
    assert set(table["threads"]) == {max(1, loky.cpu_count() // workers)}
    study.assert_no_solver_left()


def test_numerical_libraries_have_one_thread_during_a_campaign_only(plate, monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}

    study, seen, simulate = surrofem.load(plate()), set(), FixtureSimulator.simulate
    study.simulate(runs=2)
    monkeypatch.setattr(FixtureSimulator, "simulate", lambda *given: seen.update(threads()) or simulate(*given))
    with threadpoolctl.threadpool_limits(2):
        before = threads()
        study.simulate(runs=100, workers=2)
        assert (seen, threads()) == ({1}, before)


def test_a_killed_worker_process_costs_no_run_and_none_outlives_a_killed_campaign(cli, plate):
    words = ["simulate", plate(*RESHAPED), "-o", "out", "--workers", 2, "--runs"]

    def done():
        return cli("status", "out", "--json").json["done"]

    with command(*words, 20_000) as campaign:
        victim = wait_for(lambda: pool_of(campaign))[0]
        assert {victim.environ()[name] for name in THREAD_VARIABLES} == {"1"}
        before = done()
        wait_for(lambda: done() > before + 5)
        victim.kill()
        wait_for(lambda: len(pool := pool_of(campaign)) == 2 and victim not in pool)
        runs = done() + 20
        wait_for(lambda: done() > runs)
        pool = pool_of(campaign)
        campaign.kill()
        wait_for(lambda: not any(alive(worker.pid) for worker in pool), 20)
    assert cli("status", "out", "--json").json["failed"] == 0
    stored = Results.open(plate().parent / "out").table()
    sample = stored.iloc[:: 1 + len(stored) // 30]
    study = surrofem.load(plate(*RESHAPED))
    pd.testing.assert_frame_equal(sample, study.simulate(sample[list(study.space)], workers=1), rtol=1e-8)


def test_a_thread_count_in_the_environment_does_not_oversubscribe(tmp_path, monkeypatch):
    for name in THREAD_VARIABLES:
        monkeypatch.setenv(name, "64")
    study = Squares(tmp_path, 4, "python")
    assert set(surrofem.load(study.path).simulate(study.plan, workers=2)["threads"]) == {max(1, loky.cpu_count() // 2)}

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest

import surrofem
from surrofem.campaign.external.hosts import THREAD_VARIABLES
from surrofem.campaign.parallel.workers import cores
from tests.campaign.studies import Squares, command, process, wait_for

distributed = pytest.importorskip("distributed")
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Dask:
    """A scheduler and its workers, started as users start them, in a folder of their own."""

    def __init__(self, folder, exits, **settings):
        self._exits, self.workers = exits, []
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._options = {"cwd": folder, "env": os.environ | settings | {"TMPDIR": str(folder)}, **quiet}
        self._file = file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", 0)
        wait_for(lambda: file.exists() and file.read_text(encoding="utf-8").endswith("}"))
        self.address = json.loads(file.read_text(encoding="utf-8"))["address"]

    def _start(self, *words):
        words = (*words, *LOOPBACK, "--scheduler-file", self._file)
        return self._exits.enter_context(process("-m", "dask", *words, **self._options))

    def fill(self, count=2):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        self.workers += [self._start("worker", "--nthreads", 1, "--no-nanny") for _ in range(count - len(self.workers))]
        with distributed.Client(self.address, set_as_default=False) as client:
            wait_for(lambda: len(client.nthreads()) == count)
        return self

    def kill_worker_of(self, solver, how="kill"):
        above = {parent.pid for parent in psutil.Process(solver).parents()}
        (worker,) = (worker for worker in self.workers if worker.pid in above)
        getattr(worker, how)()
        worker.wait(30)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with contextlib.ExitStack() as exits:
        yield Dask(tmp_path_factory.mktemp("dask"), exits)


@pytest.fixture
def background():
    pool = ThreadPoolExecutor(1)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.mark.parametrize("kind", ["python", "command"])
def test_solvers_need_no_shared_disk_and_survive_a_killed_worker(dask, background, tmp_path, kind):
    study = Squares(tmp_path, 30, kind)
    study.order("hold-15")
    opened = surrofem.load(study.path)
    assert opened.simulator.fingerprint
    shutil.rmtree(study.source)
    campaign = background(opened.simulate, study.plan, study.out, scheduler=dask.fill().address)
    dask.kill_worker_of(wait_for(lambda: study.noted("held"))[0])
    study.cancel("hold-15")
    study.assert_complete(campaign.result(60))
    assert study.noted("started").count(15) >= 2
    assert len(list(study.out.rglob("outputs.json"))) == (30 if kind == "command" else 0)
    study.assert_no_solver_left()


def test_the_fixture_survives_a_killed_worker(dask, background, plate, tmp_path):
    study = surrofem.load(plate())
    plate().unlink()
    campaign = background(study.simulate, folder=tmp_path / "out", runs=200_000, scheduler=dask.fill().address)
    wait_for(lambda: len(list(tmp_path.glob("out/*/models/**/0*.parquet"))) >= 3 or campaign.done())
    assert not campaign.done()
    dask.workers[0].kill()
    dask.workers[0].wait()
    pd.testing.assert_frame_equal(campaign.result(60), study.simulate(runs=200_000, workers=1), rtol=1e-7, atol=1e-6)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_campaign_leaves_no_solver_on_the_cluster(dask, cli, tmp_path, stop):
    study = Squares(tmp_path, 4, "command")
    study.order("hold-3", "child-3")
    with command(*study.words, "--scheduler", dask.fill().address) as campaign:
        wait_for(lambda: study.noted("held") and len(study.stored()) >= 2)
        campaign.send_signal(getattr(signal, stop))
        _, said = campaign.communicate(timeout=10)
    if stop == "SIGINT":
        assert campaign.returncode == 130 and "the same command" in said and "Traceback" not in said
    study.assert_no_solver_left()
    study.cancel("hold-3", "child-3")
    assert cli(*study.words, "--scheduler", dask.address).code == 0
    study.assert_complete()


def test_a_worker_that_retires_fails_no_run(dask, background, tmp_path):
    study = Squares(tmp_path, 4)
    study.order("hold-2")
    campaign = background(surrofem.load(study.path).simulate, study.plan, scheduler=dask.fill().address)
    dask.kill_worker_of(wait_for(lambda: study.noted("held"))[0], "terminate")
    study.cancel("hold-2")
    study.assert_complete(campaign.result(60))


def test_a_dying_scheduler_is_told_and_loses_no_stored_run(cli, tmp_path):
    study = Squares(tmp_path, 4)
    study.order("hold-3")
    with contextlib.ExitStack() as exits:
        dask = Dask(tmp_path, exits)
        campaign = exits.enter_context(command(*study.words, "--scheduler", dask.address))
        assert "no workers" in next(line for line in campaign.stderr if "scheduler" in line)
        dask.fill(1)
        wait_for(lambda: study.noted("held") and study.stored())
        dask.scheduler.kill()
        _, said = campaign.communicate(timeout=30)
        assert campaign.returncode == 1 and "was lost" in said and "Traceback" not in said, said
        study.assert_no_solver_left()
    study.cancel("hold-3")
    remaining = 4 - len(study.stored())
    assert cli(*study.words, "--json").json["solver_runs"] == remaining < 4
    study.assert_complete()


def test_an_absent_scheduler_is_bad_input(cli, plate, monkeypatch):
    monkeypatch.setattr("surrofem.campaign.parallel.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        refused = cli("simulate", plate(), "--scheduler", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert refused.code == 2 and "no Dask scheduler answers" in refused.err


def test_a_run_that_kills_its_worker_each_time_fails_alone(background, tmp_path):
    study = Squares(tmp_path, 6)
    study.order("hold-2")
    with contextlib.ExitStack() as exits:
        dask = Dask(tmp_path, exits, DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES="0").fill(3)
        campaign = background(surrofem.load(study.path).simulate, study.plan, scheduler=dask.address)
        for death in range(2):  # once among the others, and once alone
            dask.kill_worker_of(wait_for(lambda death=death: study.noted("held")[death:])[0])
        table = campaign.result(60)
    assert table["status"].tolist() == ["ok", "ok", "failed", "ok", "ok", "ok"]
    assert "worker was killed" in table["reason"][2]
    study.assert_no_solver_left()


def test_a_solver_under_a_nanny_gets_its_share_of_the_cores_or_what_was_asked(tmp_path, monkeypatch):
    for name in THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    study = Squares(tmp_path, 2, "command")
    with contextlib.ExitStack() as exits:
        dask = Dask(tmp_path, exits)

        def threads(workers, **asked):
            with contextlib.ExitStack() as dask._exits:
                dask._options["env"] |= asked
                dask._start("worker", "--nthreads", workers)
                return set(surrofem.load(study.path).simulate(study.plan, scheduler=dask.address)["threads"])

        assert threads(1) == {cores()}
        assert threads(2, OMP_NUM_THREADS="3") == {3}
        assert threads(1, OMP_NUM_THREADS="1") == {1}

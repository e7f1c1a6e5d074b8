"""Fits shared with worker processes. This process holds its task until a worker has taken the other."""

import os
import time

import psutil
import pytest

from surrofem.core.errors import InputError, SurrofemError
from surrofem.study.models.fitters import Fitters


def in_a_worker(work, folder):
    """The results of a task here, and of `work` in a worker."""
    here, begun = os.getpid(), folder / "begun"

    def task(number):
        if os.getpid() != here:
            begun.touch()
            return work()
        for _ in range(6000):
            if begun.exists():
                return here
            time.sleep(0.01)
        raise TimeoutError

    with Fitters(2) as fitters:
        return fitters.map(task, range(2))


def test_a_worker_takes_part_and_ends_with_the_block(tmp_path):
    here, there = in_a_worker(os.getpid, tmp_path)
    assert here == os.getpid() != there and not psutil.pid_exists(there)


def test_a_workers_error_is_raised_here(tmp_path):
    with pytest.raises(InputError, match="at least 1, not 0"):
        in_a_worker(lambda: Fitters(0), tmp_path)


def test_a_worker_that_dies_is_reported(tmp_path):
    with pytest.raises(SurrofemError, match="a worker died"):
        in_a_worker(lambda: os._exit(1), tmp_path)


def test_results_keep_their_order_and_an_error_stops_the_rest():
    done = []
    with Fitters(1) as fitters:
        assert fitters.map(abs, [-3, 2, -1], done.append) == [3, 2, 1]
        with pytest.raises(ZeroDivisionError):
            fitters.map(lambda number: 1 / number, [1, 0, 2, 3], done.append)
    assert sum(done) == 3 + 2

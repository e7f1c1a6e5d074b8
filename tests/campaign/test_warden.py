"""Whom the warden ends, on a made-up table of processes with the reused ids of Windows."""

import os
from types import SimpleNamespace

import psutil
import pytest

from surrofem.campaign.external import warden

US = os.getpid()
HOST, SOLVER, CHILD, DETACHED, EDITOR, ITS_CHILD = range(US + 1, US + 7)


@pytest.mark.parametrize(
    ("host", "editors_parent", "ended"),
    [
        ((US, 50, {"MARK_1"}), HOST, {HOST, SOLVER, CHILD, DETACHED}),
        ((US, 50, {"MARK_1"}), CHILD, {HOST, SOLVER, CHILD, DETACHED}),
        (None, HOST, {SOLVER, CHILD, DETACHED}),
        ((EDITOR, 90, set()), 0, {SOLVER, CHILD, DETACHED}),  # the host died, and its id went to another program
    ],
    ids=range(4),  # process ids differ between test workers
)
def test_a_reused_id_brings_no_stranger_into_the_family(monkeypatch, host, editors_parent, ended):
    table = {  # parent, time of creation, variables
        SOLVER: (HOST, 60, {"MARK_1"}),
        CHILD: (SOLVER, 60, set()),
        DETACHED: (0, 70, {"MARK_1"}),
        EDITOR: (editors_parent, 10, set()),
        ITS_CHILD: (EDITOR, 80, set()),
    } | ({HOST: host} if host else {})
    stopped, killed = set(), set()

    def process(pid):
        parent, created, variables = table[pid]
        return SimpleNamespace(
            ppid=lambda: parent,
            create_time=lambda: created,
            environ=lambda: variables,
            suspend=lambda: stopped.add(pid),
            kill=lambda: killed.add(pid),
        )

    monkeypatch.setattr(warden, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(psutil, "pids", lambda: list(table))
    monkeypatch.setattr(psutil, "Process", process)
    warden.end_marked("MARK", HOST)
    assert stopped == killed == ended

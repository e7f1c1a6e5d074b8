import os
import socket
import time

import pytest
from filelock import FileLock, SoftFileLock

from surrofem.campaign.store import Store
from surrofem.core.errors import SurrofemError


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def assert_taken_only_after_a_silence(store, sign):
    age(sign, 60)
    assert store.busy
    with pytest.raises(SurrofemError, match="in use"), store.locked():
        pass
    age(sign, 600)
    assert not store.busy
    with store.locked():
        assert Store(store.folder).busy


@pytest.fixture
def root(tmp_path):
    (tmp_path / "surrofem-store").mkdir()
    return tmp_path / "surrofem-store"


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be removed")
def test_a_lock_that_the_disk_keeps_for_a_dead_node_is_taken(root):
    (root / "holder").write_text("node17 4242 abc")
    with FileLock(root / "lock"):
        assert_taken_only_after_a_silence(Store(root.parent), root / "holder")


def test_a_dead_nodes_marker_on_a_disk_without_locks_is_taken(root, monkeypatch):
    monkeypatch.setattr("surrofem.campaign.lock.FileLock", SoftFileLock)
    (root / "lock").write_text("4242\nnode17\n")
    assert_taken_only_after_a_silence(Store(root.parent), root / "lock")


def test_a_suspended_command_of_this_machine_keeps_its_folder(root, monkeypatch):
    monkeypatch.setattr("surrofem.campaign.lock.SILENT_SECONDS", -1)
    (root / "holder").write_text(f"{socket.gethostname()} {os.getpid()} abc")
    with FileLock(root / "lock"):
        assert Store(root.parent).busy


def test_a_holder_shows_that_it_lives_and_stops_once_it_is_replaced(root, monkeypatch):
    monkeypatch.setattr("surrofem.campaign.lock.BEAT_SECONDS", 0.01)
    with (store := Store(root.parent)).locked():
        age(root / "holder", 600)
        deadline = time.monotonic() + 20
        while (root / "holder").stat().st_mtime < time.time() - 60:
            assert time.monotonic() < deadline
        store.lock.confirm()
        (root / "holder").write_text("node17 4242 abc")
        with pytest.raises(SurrofemError, match="taken over"):
            store.lock.confirm()

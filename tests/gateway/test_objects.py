import os

import pytest

from hilum_core.objects import ObjectStore


@pytest.fixture
def store(tmp_path):
    store = ObjectStore(tmp_path / "objects")
    (tmp_path / "file").write_bytes(b"old")
    store.adopt("group", {"a": tmp_path / "file"})
    return store


def test_a_failed_write_leaves_the_old_object_and_no_draft(store, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    with pytest.raises(OSError, match="descriptor"):
        store.put("group", "a", b"new")
    assert [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()] == [b"old"]


def test_a_write_cannot_bring_back_an_erased_group(store, tmp_path):
    store.erase("group")
    with pytest.raises(FileNotFoundError):
        store.put("group", "b", b"late")
    assert list((tmp_path / "objects").iterdir()) == []


@pytest.mark.parametrize("name", ["", "..", "a/b"])
def test_a_name_is_never_a_path(store, name):
    with pytest.raises(ValueError, match="plain"):
        store.path(name, "a")

"""Saves as files, and the limits on what they may hold."""

import os
import struct
import tracemalloc
import zlib

import pytest
from support.scenes import box

from followrig import FollowRigError, Snapshot
from followrig.base.saved import BY_CLASS
from followrig.world.snapshots import encoding
from followrig.world.snapshots.encoding import MAGIC, decode, encode


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_or_interrupted_save_leaves_the_old_file_whole(
    world, tmp_path, monkeypatch, fault
):
    def fail(descriptor):
        raise fault

    path = tmp_path / "quick.save"
    world.snapshot(extra="old").save(path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((FollowRigError, KeyboardInterrupt)):
        world.snapshot(extra="new").save(path)
    assert (Snapshot.load(path).extra, list(tmp_path.iterdir())) == ("old", [path])


def test_a_save_that_could_not_be_opened_is_not_written(world, tmp_path):
    world.snapshot(extra="old").save(path := tmp_path / "quick.save")
    with pytest.raises(FollowRigError, match="the limit is 32,000,000"):
        world.snapshot(extra="x" * encoding.MAX_TEXT).save(path)
    assert Snapshot.load(path).extra == "old"


def test_a_bad_path_is_named(world, tmp_path):
    (tmp_path / "notes").write_text("hello")
    for name in ("missing", "notes", ""):
        with pytest.raises(FollowRigError, match=name or tmp_path.name):
            Snapshot.load(tmp_path / name)
    with pytest.raises(FollowRigError, match="cannot write"):
        world.snapshot().save(tmp_path)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: b"[" + b"[]," * 3_000_000 + b"0]", "values"),
        (lambda: b"[" * 100_000 + b"]" * 100_000, "nesting"),
        (lambda: b" " * 33_000_000, "bytes of text"),
        (lambda: b'{"array":"<f8","shape":[100000,100000]}', "not as long"),
        (lambda: b'{"array":"<f8","shape":[0,1000000000]}', "values"),
    ],
)
def test_past_a_limit_it_is_refused_in_little_memory(version, make, words):
    text = make()
    data = MAGIC + struct.pack("<III", version, len(text), len(text)) + zlib.compress(text, 1)
    tracemalloc.start()
    try:
        with pytest.raises(FollowRigError, match=words):
            Snapshot.from_bytes(data)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


def test_warm_start_data_may_come_and_go_but_an_unknown_field_is_refused(world):
    crate = box(world)
    tree = decode(world.snapshot().to_bytes())[1]
    world.step()
    del tree["bodies"]["~impulses"], tree["world"]["~sweeps"]
    tree["world"]["~of_a_later_solver"] = 1
    world.restore(Snapshot.from_bytes(encode(tree)))
    assert crate.get_z() == 0
    tree["world"]["weather"] = 1
    with pytest.raises(FollowRigError, match="'weather', perhaps from a later followrig"):
        world.restore(Snapshot.from_bytes(encode(tree)))


def test_no_tag_is_a_class_s_name():
    assert not {kind.__name__ for kind in BY_CLASS} & {one.tag for one in BY_CLASS.values()}

import copy
import errno
import io
import json
import pickle
import tempfile

import pytest

from fanout import Coordinator, FanoutError
from fanout.cli import main
from fanout.testing import Provider
from fanout.views import spool
from fanout.views.spool import Spool, spooled

ITEMS = [f"item {number}" for number in range(200)]


def test_a_short_list_is_a_list_and_a_long_one_reads_the_same(monkeypatch):
    assert type(spooled(str, zip(ITEMS))) is list
    monkeypatch.setattr(spool, "IN_MEMORY", 1000)
    long = spooled(str, zip(ITEMS))
    assert isinstance(long, Spool)
    assert long == ITEMS == list(long)
    assert long not in (ITEMS[:-1], ITEMS[::-1])
    assert (len(long), long[64], long[-1], long[::-7]) == (200, ITEMS[64], ITEMS[-1], ITEMS[::-7])
    assert list(zip(long, reversed(long), strict=True))[3] == (ITEMS[3], ITEMS[-4])
    assert long + ITEMS == ITEMS + long == ITEMS * 2
    assert copy.deepcopy(long) == pickle.loads(pickle.dumps(long)) == ITEMS
    with pytest.raises(IndexError):
        long[200]


def test_a_large_report_is_the_same_and_outlives_its_run(model_for, monkeypatch, capsys):
    def script(call):
        if "<document" in call.prompt:
            return (
                "Made up."
                if "note 1\n" in call.prompt
                else "- Yes\n  > we all agreed to ship it\nAside.\nABSENT: a date"
            )
        return None

    notes = {f"{n}.txt": f"Today we all agreed to ship it, é.\nnote {n}" for n in range(3)}
    with Provider(script) as provider:
        coordinator = Coordinator(model_for(provider), budget="1")
        small = coordinator.run_sync("What was agreed?", documents=notes)
    assert small.excluded and small.caveats and small.dropped
    monkeypatch.setattr(spool, "IN_MEMORY", 0)
    large = coordinator.report(small.run)
    main(["show", small.run, "--json"])
    assert capsys.readouterr().out == json.dumps(small.to_json(), indent=2) + "\n"
    coordinator.delete(small.run)
    assert {type(each) for each in (large.tasks, large.caveats, large.dropped)} == {Spool}
    assert large == small
    large.write_json(written := io.StringIO())
    assert json.loads(written.getvalue()) == large.to_json() == small.to_json()


def test_a_full_disk_says_that_the_run_is_kept(monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(FanoutError, match=r"No space.*the run is in the journal.*TMPDIR"):
        Spool(str, zip(ITEMS))

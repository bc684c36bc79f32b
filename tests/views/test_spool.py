import copy
import errno
import pickle
import tempfile

import pytest

from fanout import FanoutError
from fanout.views import spool
from fanout.views.spool import Spool, spooled

ITEMS = [f"item {number}" for number in range(200)]


def test_a_short_list_is_a_list_and_a_long_one_reads_the_same(monkeypatch):
    assert type(spooled(iter(ITEMS))) is list
    monkeypatch.setattr(spool, "IN_MEMORY", 1000)
    long = spooled(iter(ITEMS))
    assert isinstance(long, Spool)
    assert long == ITEMS == list(long)
    assert long not in (ITEMS[:-1], ITEMS[::-1])
    assert (len(long), long[64], long[-1], long[::-7]) == (200, ITEMS[64], ITEMS[-1], ITEMS[::-7])
    assert list(zip(long, reversed(long), strict=True))[3] == (ITEMS[3], ITEMS[-4])
    assert long + ITEMS == ITEMS + long == ITEMS * 2
    assert copy.deepcopy(long) == pickle.loads(pickle.dumps(long)) == ITEMS
    with pytest.raises(IndexError):
        long[200]


def test_a_full_disk_says_that_the_run_is_kept(monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(FanoutError, match=r"No space.*the run is in the journal.*TMPDIR"):
        Spool(ITEMS)

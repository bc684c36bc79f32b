import pytest
import trio

from fanout import JournalError
from fanout.journal import Journal, Writer, open_writer
from fanout.journal.writer import Write

PUT = Write(0, "INSERT INTO files VALUES {rows}")
BROKEN = Write(1, "INSERT INTO nowhere VALUES {rows}")


@pytest.fixture
def stored(journal):
    with Journal(create=True) as opened:
        yield lambda: [digest for (digest,) in opened.rows("SELECT digest FROM files")]


async def test_many_workers_share_a_few_commits(journal, stored, monkeypatch):
    commits, commit = [], Writer._commit
    monkeypatch.setattr(Writer, "_commit", lambda *args: commits.append(commit(*args)))

    async def work(name):
        writer.write(PUT, name, "[]")
        await writer.flush()
        assert name in stored()

    async with open_writer(journal) as writer, trio.open_nursery() as nursery:
        for number in range(200):
            nursery.start_soon(work, str(number))
    assert len(stored()) == 200
    assert len(commits) <= 2


async def test_a_cancelled_run_still_writes_its_last_words(journal, stored):
    with trio.CancelScope() as scope:
        async with open_writer(journal) as writer:
            scope.cancel()
            writer.write(PUT, "last", "[]")
    assert stored() == ["last"]


async def test_nothing_is_written_with_or_after_a_failure(journal, stored):
    with pytest.raises(JournalError, match="nothing more is sent"):
        async with open_writer(journal) as writer:
            writer.write(PUT, "before", "[]")
            await writer.flush()
            writer.write(PUT, "with", "[]")
            writer.write(BROKEN, 1)
            with pytest.raises(JournalError):
                await writer.flush()
            writer.write(PUT, "after", "[]")
    assert stored() == ["before"]

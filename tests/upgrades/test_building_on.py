"""A run that the first release stored can be built on."""

import pytest

from tests.upgrades.kept import KEPT, RUN, unpack


@pytest.fixture
def coordinator(name, journal, provider):
    unpack(name, journal)
    return KEPT[name].job.coordinator(provider.url, [])


@pytest.mark.parametrize("name", ["finished-documents", "finished-fields", "finished-parts"])
def test_a_follow_up_makes_one_call_and_cites_its_files(name, coordinator, provider):
    report = coordinator.ask_sync(RUN, "What else?", budget="1")
    assert (report.status, provider.requests) == (coordinator.report(RUN).status, 1)
    assert {each.source for each in report.citations} <= {each.source for each in report.tasks}
    assert report.citations


@pytest.mark.parametrize("name", ["finished-documents", "finished-parts"])
def test_a_digest_finds_its_files_unchanged(name, coordinator):
    report = KEPT[name].job.run(coordinator, changes_since="last")
    assert (report.changes.since, report.changes.changed, report.changes.gone) == (RUN, (), ())
    assert report.changes.new == ()

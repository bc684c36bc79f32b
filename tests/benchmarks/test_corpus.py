"""The corpus benchmark, at a tiny size."""

import pytest

from benchmarks.corpus import texts
from benchmarks.corpus.__main__ import main
from benchmarks.corpus.processes import Command, Failed


def test_every_figure_is_measured(capsys):
    assert main(["--documents", "150", "--concurrency", "2", "--pdfs", "2"]) == 0
    table, pdfs = capsys.readouterr().out.split("\n\n")
    rows = [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]
    figures = {name: float(figure.replace(",", "")) for name, figure in rows}
    phases = list(figures.values())[:5]
    assert min(phases) >= 0
    assert sum(phases) == pytest.approx(figures["Whole run (s)"], abs=0.31)  # each is rounded
    assert figures["Peak memory (MB)"] > 20
    assert figures["Resume, to its first call (s)"] > 0
    assert pdfs.startswith("2 PDFs of 20 pages")


@pytest.mark.parametrize("job", ["--replies", "--records"])
def test_the_other_jobs_are_measured(capsys, job):
    assert main([job, "20"]) == 0
    assert "| Peak memory (MB) |" in capsys.readouterr().out


def test_the_documents_are_of_10_kb_and_all_differ(tmp_path):
    texts.write(tmp_path, 5)
    written = {path.read_bytes() for path in tmp_path.glob("*/*.txt")}
    assert [len(data) for data in written] == [10_000] * 5


def test_a_command_that_fails_gives_its_error_and_no_figure(tmp_path):
    with Command(tmp_path, "no-such-command") as command, pytest.raises(Failed, match="status 2"):
        command.wait_until(lambda: False)

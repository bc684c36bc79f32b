"""The journal: one SQLite file that is the truth about every run. `schema.sql` is its format."""

from fanout.journal.journal import Journal, SqlRow
from fanout.journal.runs import RunLog
from fanout.journal.writer import Writer, open_writer

__all__ = ["Journal", "RunLog", "SqlRow", "Writer", "open_writer"]

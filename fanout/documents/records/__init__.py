"""The records of a table, from a file as users really save it, or from their own objects."""

from fanout.documents.records.files import is_table, records_of
from fanout.documents.records.frames import is_records, records_in
from fanout.documents.records.record import Record

__all__ = ["Record", "is_records", "is_table", "records_in", "records_of"]

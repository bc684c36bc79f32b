"""From the paths that a user gives to text that fits a model: find, read, split."""

from fanout.documents.encodings import decode
from fanout.documents.executors import cluster, submit
from fanout.documents.extracts import Extract
from fanout.documents.files import File, Listing, find
from fanout.documents.limits import MAX_TASKS
from fanout.documents.options import Reader, check
from fanout.documents.places import label
from fanout.documents.reading import Reading, read
from fanout.documents.splitting import Part, parts, split

__all__ = [
    "MAX_TASKS",
    "Extract",
    "File",
    "Listing",
    "Part",
    "Reader",
    "Reading",
    "check",
    "cluster",
    "decode",
    "find",
    "label",
    "parts",
    "read",
    "split",
    "submit",
]

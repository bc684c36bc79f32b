"""From the paths that a user gives to text that fits a model: find, read, split."""

from fanout.documents.encodings import decode
from fanout.documents.executors import cluster, submit
from fanout.documents.extracts import Extracted
from fanout.documents.files import File, Listing, find
from fanout.documents.limits import MAX_TASKS
from fanout.documents.options import Reader, check
from fanout.documents.places import label
from fanout.documents.reading import ReadFile, read
from fanout.documents.splitting import Cut, parts, split

__all__ = [
    "MAX_TASKS",
    "Cut",
    "Extracted",
    "File",
    "Listing",
    "ReadFile",
    "Reader",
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

"""Limits on input. Each is well above what real folders hold, and is there to fail fast."""

MB = 1 << 20

MAX_TASKS = 1_000_000
"""Tasks in a run, and so also files in a listing and records in a file."""

MAX_FILE_BYTES = 512 * MB

MAX_UNPACKED_BYTES = 1024 * MB
"""What a zip archive, which an Office file is too, may unpack to."""

MAX_TEXT_CHARACTERS = 512 * MB
"""The text of one file. A small workbook can repeat a long string without end."""

MAX_FOLDER_DEPTH = 100

MAX_ATTACHMENT_DEPTH = 10
"""Files within mail and archives."""

MAX_READ_SECONDS = 300.0

MAX_READER_MEMORY = 6144 * MB
"""Of one reading process, where the system enforces it."""

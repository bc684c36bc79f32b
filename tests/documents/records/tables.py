from fanout.documents.records import records_of


def read(folder, name, content):
    """The records of a file with this content, and the notes as one text."""
    path, notes = folder / name, []
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return list(records_of(path, notes.append)), "\n".join(notes)


def values(records):
    assert [record.problem for record in records] == [None] * len(records)
    return [record.values for record in records]

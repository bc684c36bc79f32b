"""Pipelines: rows that go through stages in blocks, under one budget."""

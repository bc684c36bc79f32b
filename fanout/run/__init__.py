"""A run: a job's stages, one after another, under one budget. Start reading at `run.py`."""

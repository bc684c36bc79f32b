"""Rows, and what code can say of them without a model. No I/O."""

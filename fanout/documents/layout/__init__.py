"""From words at positions, as a PDF or OCR gives them, to lines, columns and tables.

Text keeps the order in which it was written, which is nearly always reading order, except where
its positions show a table or columns that were written a line of each at a time.
"""

"""How a page's meaning is written as text, the same for every format.

A reader works out what its format shows. These modules decide how that is spelled.
"""

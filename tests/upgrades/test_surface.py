"""What a release exported is still there, and can still be called as it was."""

import enum
import inspect
import json
import pkgutil
from pathlib import Path

# Each name has its parameters, if it can be called. An optional one ends in "=".
RELEASED = json.loads((Path(__file__).parent / "c65fc15" / "surface.json").read_text())


def test_every_released_name_takes_its_arguments_and_needs_no_more():
    for name, parameters in RELEASED.items():
        found = pkgutil.resolve_name(name)
        if parameters and not isinstance(found, enum.EnumType):
            now = inspect.signature(found).parameters.values()
            needed = {p.name for p in now if p.default is p.empty and "VAR" not in p.kind.name}
            assert {each.rstrip("=") for each in parameters} <= {p.name for p in now}, name
            assert needed <= set(parameters), name

"""The one seam to models: describe a `Model`, `resolve` it, `connect` to it, and send."""

from fanout.models.endpoint import Endpoint
from fanout.models.model import Model
from fanout.models.resolution import resolve, with_keys_apart
from fanout.models.sender import Sender, connect

__all__ = ["Endpoint", "Model", "Sender", "connect", "resolve", "with_keys_apart"]

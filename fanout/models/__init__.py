"""The one seam to models: describe a `Model`, `resolve` it, `connect` to it, and send."""

from fanout.models.endpoint import Endpoint
from fanout.models.model import Model
from fanout.models.pricing import dearer
from fanout.models.resolution import beside, in_each_tier, resolve, with_keys_apart
from fanout.models.sender import Sender, connect

__all__ = [
    "Endpoint",
    "Model",
    "Sender",
    "beside",
    "connect",
    "dearer",
    "in_each_tier",
    "resolve",
    "with_keys_apart",
]

"""Layers that are written once, to be trained with torch and then run without it.

A formula takes `ops`, which is the module `on_torch` or `on_numpy`. Both have the same functions.
It also takes its weights by attribute, from a torch module or from `on_numpy.StoredLayer`.
"""

from typing import Any, TypeAlias

Array: TypeAlias = Any  # a tensor or a NumPy array
Layer: TypeAlias = Any  # a torch module or a `StoredLayer`

"""The one torch training loop. `run`, `checkpoint` and `progress` do not import torch."""

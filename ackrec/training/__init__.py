"""The one torch training loop. Only `loop` imports torch."""

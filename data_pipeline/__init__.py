"""Tables in, network out. Nothing here imports torch."""

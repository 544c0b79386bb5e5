"""Studies train models and compare them."""

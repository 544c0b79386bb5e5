"""Studies train models and compare them."""

MAX_QUERIES = 20_000  # that a study tests by default; here, so that a command's help can say it

"""A running service's records: the store, the holdout and its impact."""

"""The other side of each race. Most run in an environment that has no ackrec."""

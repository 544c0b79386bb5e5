"""The database of a running server: its tables, their migrations, and connecting to it."""

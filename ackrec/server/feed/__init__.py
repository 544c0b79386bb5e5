"""The routes that write to the store: events as rows, aliases, and an LMS's xAPI statements."""

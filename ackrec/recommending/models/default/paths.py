"""The directed paths from a history to a concept."""

# Walks through an (items, concepts) table: the table, and how an item's weight falls per moment.
WALKS: dict[str, tuple[str, float]] = {
    "next": ("next", 0.0),
    "recent": ("next", 0.7),
    "later": ("later", 0.5),
    "together": ("together", 0.6),
    "history": ("together", 0.97),
    "switch": ("switch", 0.5),
    "prerequisite": ("prerequisite", 0.7),
    "related": ("related", 0.7),
}
TABLES = tuple(dict.fromkeys(table for table, _ in WALKS.values()))
# Routes along the syllabi.
ROUTES = ("syllabus", "furthest", "skipped", "resume", "course")
SYLLABUS, FURTHEST, SKIPPED, RESUME, COURSE = range(len(ROUTES))
PATHS = (*ROUTES, *WALKS)
# The parts of a score that every concept has, reached by a path or not.
DENSE_PARTS = ("profile", "network", "popularity")

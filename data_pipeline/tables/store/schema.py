"""The store's tables, as the latest migration leaves them.

Times are Unix microseconds. A `_key` is a keyed hash: rows are found by it, since an id may be
longer than PostgreSQL can index.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
)

REVISION = "0001"
VERSION_TABLE = "ackrec_version"
# The `site` of an event that was posted as a row, and so is no xAPI statement.
POSTED = ""
# The table that each kind of event is a row of.
EVENT_TABLES = {
    "view": "views",
    "click": "clicks",
    "answer": "answers",
    "enrolment": "enrollments",
}

metadata = MetaData()

# The salt of the keys, the signing secret, and the first LMS that sent statements.
settings = Table(
    "ackrec_settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
# From `kind` on, these are the columns of the importers' `events`. In SQLite the rows lie in the
# order of the primary key, so a learner's events are read from a few pages.
events = Table(
    "ackrec_events",
    metadata,
    Column("learner_key", LargeBinary, primary_key=True),
    Column("event_key", LargeBinary, primary_key=True),
    Column("received", BigInteger, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("item_id", Text, nullable=False),
    Column("timestamp", BigInteger, nullable=False),
    Column("correct", SmallInteger),
    Column("credit", Double),
    Column("event_id", Text),
    Column("course_id", Text),
    Column("site", Text),
    Column("sequence", BigInteger),
    Column("name", Text),
    Column("course_name", Text),
    sqlite_with_rowid=False,
)
# A statement may be voided by anyone, and before it arrives.
voided = Table("ackrec_voided", metadata, Column("event_id", Text, primary_key=True))
aliases = Table(
    "ackrec_aliases",
    metadata,
    Column("alias_key", LargeBinary, primary_key=True),
    Column("learner_key", LargeBinary, nullable=False, index=True),
    Column("alias", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("from_model", Boolean, nullable=False),
)
nonces = Table(
    "ackrec_nonces",
    metadata,
    Column("nonce_key", LargeBinary, primary_key=True),
    Column("expires", BigInteger, nullable=False, index=True),
)
goals = Table(
    "ackrec_goals",
    metadata,
    Column("learner_key", LargeBinary, primary_key=True),
    Column("course_key", LargeBinary, primary_key=True),
    Column("user_id", Text, nullable=False),
    Column("course_id", Text, nullable=False),
    Column("concept_id", Text, nullable=False),
    Column("timestamp", BigInteger, nullable=False),
)
dismissed = Table(
    "ackrec_dismissed",
    metadata,
    Column("learner_key", LargeBinary, primary_key=True),
    Column("item_key", LargeBinary, primary_key=True),
    Column("user_id", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("item_id", Text, nullable=False),
    Column("timestamp", BigInteger, nullable=False),
)
assignments = Table(
    "ackrec_assignments",
    metadata,
    Column("learner_key", LargeBinary, primary_key=True),
    Column("user_id", Text, nullable=False),
    Column("held_out", Boolean, nullable=False),
    Column("share", Double, nullable=False),
    Column("timestamp", BigInteger, nullable=False),
)
forgotten = Table("ackrec_forgotten", metadata, Column("id_key", LargeBinary, primary_key=True))


def _list_items(name: str) -> Table:
    return Table(
        name,
        metadata,
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("learner_key", LargeBinary, nullable=False),
        Column("user_id", Text, nullable=False),
        Column("timestamp", BigInteger, nullable=False, index=True),
        Column("held_out", Boolean),  # NULL while no holdout runs
        Column("course_id", Text),
        Column("section", Text, nullable=False),
        Column("rank", Integer, nullable=False),
        Column("video_id", Text),
        Column("concept_id", Text),
    )


shown = _list_items("ackrec_shown")
clicked = _list_items("ackrec_clicked")
OF_LEARNERS = (events, goals, dismissed, assignments, shown, clicked)

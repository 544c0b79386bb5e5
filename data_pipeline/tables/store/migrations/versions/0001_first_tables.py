"""Make the first tables, the salt and the signing secret."""

import secrets

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, SmallInteger, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    settings = op.create_table(
        "ackrec_settings",
        Column("name", Text, primary_key=True),
        Column("value", Text, nullable=False),
    )
    op.bulk_insert(
        settings, [{"name": name, "value": secrets.token_hex(32)} for name in ("salt", "secret")]
    )
    op.create_table(
        "ackrec_events",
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
    op.create_table("ackrec_voided", Column("event_id", Text, primary_key=True))
    op.create_table(
        "ackrec_aliases",
        Column("alias_key", LargeBinary, primary_key=True),
        Column("learner_key", LargeBinary, nullable=False, index=True),
        Column("alias", Text, nullable=False),
        Column("user_id", Text, nullable=False),
        Column("from_model", Boolean, nullable=False),
    )
    op.create_table(
        "ackrec_nonces",
        Column("nonce_key", LargeBinary, primary_key=True),
        Column("expires", BigInteger, nullable=False, index=True),
    )
    op.create_table(
        "ackrec_goals",
        Column("learner_key", LargeBinary, primary_key=True),
        Column("course_key", LargeBinary, primary_key=True),
        Column("user_id", Text, nullable=False),
        Column("course_id", Text, nullable=False),
        Column("concept_id", Text, nullable=False),
        Column("timestamp", BigInteger, nullable=False),
    )
    op.create_table(
        "ackrec_dismissed",
        Column("learner_key", LargeBinary, primary_key=True),
        Column("item_key", LargeBinary, primary_key=True),
        Column("user_id", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("item_id", Text, nullable=False),
        Column("timestamp", BigInteger, nullable=False),
    )
    op.create_table(
        "ackrec_assignments",
        Column("learner_key", LargeBinary, primary_key=True),
        Column("user_id", Text, nullable=False),
        Column("held_out", Boolean, nullable=False),
        Column("share", Double, nullable=False),
        Column("timestamp", BigInteger, nullable=False),
    )
    op.create_table("ackrec_forgotten", Column("id_key", LargeBinary, primary_key=True))
    for name in ("ackrec_shown", "ackrec_clicked"):
        op.create_table(
            name,
            Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
            Column("learner_key", LargeBinary, nullable=False),
            Column("user_id", Text, nullable=False),
            Column("timestamp", BigInteger, nullable=False, index=True),
            Column("held_out", Boolean),
            Column("course_id", Text),
            Column("section", Text, nullable=False),
            Column("rank", Integer, nullable=False),
            Column("video_id", Text),
            Column("concept_id", Text),
        )

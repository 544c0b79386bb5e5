"""Run by Alembic, inside the transaction that `database.py` has locked."""

from alembic import context

from data_pipeline.tables.store.schema import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()

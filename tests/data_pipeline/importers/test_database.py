"""`import table URL --query`, against a real PostgreSQL and SQLite."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from ackrec import import_data
from data_pipeline.importers import database
from experiments.postgres_server import PASSWORD

ROWS = """
    CREATE TABLE attempts (student numeric(30, 2), item text, passed boolean, at timestamptz);
    INSERT INTO attempts VALUES
        (7, '007', true, '2024-03-01 10:00+01'), (7, 'B树 100%', false, '2024-03-02 10:00Z'),
        (9007199254740993, '007', true, '2024-03-03 10:00Z')
"""
QUERY = """SELECT student AS user_id, item AS question_id, passed AS correct, at AS timestamp
    FROM attempts WHERE item LIKE '%' AND item::text <> ':name' ORDER BY at;"""


@pytest.fixture(scope="module")
def postgres(postgres_server):
    url = postgres_server.new_database()
    with psycopg.connect(url) as connection:
        connection.execute(ROWS)
    return url


@pytest.mark.parametrize("batch_rows", [2, 1000])
def test_rows_keep_their_ids_and_instants(postgres, out, tables, cli, monkeypatch, batch_rows):
    monkeypatch.setattr(database, "_BATCH_ROWS", batch_rows)
    for _ in range(2):
        options = ("--query", QUERY, "--as", "answers", "--out", out, "--append")
        outcome = cli("import", "table", postgres, *options)
        assert outcome.status == 0, outcome.err
    assert tables()["answers"] == [
        "7|007|1|2024-03-01 09:00:00",
        "7|B树 100%|0|2024-03-02 10:00:00",
        "9007199254740993|007|1|2024-03-03 10:00:00",
    ]


@pytest.mark.parametrize(
    ("change", "query", "message"),
    [
        ((PASSWORD, PASSWORD + "x"), QUERY, "password authentication failed"),
        (("/database", "/absent"), QUERY, 'database "absent'),
        (("", ""), "SELECT * FROM nowhere", '"nowhere" does not exist'),
        (("", ""), "DELETE FROM attempts RETURNING *", "must be one SELECT"),
        (("", ""), "SELECT student FROM attempts", "--column user_id=HEADER"),
        (("", ""), QUERY.replace("student", "NULL"), "user_id is empty in 3 rows"),
        (("", ""), QUERY.replace("LIKE '%'", "= ''"), "gives no row"),
        (("", ""), "SELECT ARRAY[1, 2]", "unnest"),
        (("", ""), "", "needs a query"),
    ],
)
def test_a_refusal_names_the_cause_and_not_the_password(postgres, out, cli, change, query, message):
    url = "postgresql://" + postgres.removeprefix("postgresql://").replace(*change)
    outcome = cli("import", "table", url, "--query", query, "--as", "answers", "--out", out)
    assert (outcome.status, out.exists()) == (2, False)
    assert message in outcome.err
    assert PASSWORD not in outcome.err
    with psycopg.connect(postgres) as connection:
        assert connection.execute("SELECT count(*) FROM attempts").fetchone() == (3,)


def test_sqlite_columns_may_mix_types_and_are_only_read(tmp_path, out, tables, cli):
    file = tmp_path / "lms.db"
    options = ("--as", "views", "--out", out, "--query")
    assert "is not a file" in cli("import", "table", f"sqlite:///{file}", *options, "SELECT 1").err
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("CREATE TABLE plays (user_id, video_id)")
        connection.execute("INSERT INTO plays VALUES (7, 'a'), ('007', 2.0)")
    assert cli("import", "table", f"sqlite:///{file}", *options, "DROP TABLE plays").status == 2
    cli("import", "table", f"sqlite:///{file}", *options, f"VACUUM INTO '{tmp_path}/copy'")
    assert not (tmp_path / "copy").exists()
    import_data("table", f"sqlite:///{file}", out, table="views", query="SELECT * FROM plays")
    assert tables()["views"] == ["7|a", "007|2"]

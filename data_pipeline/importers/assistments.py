"""The ASSISTments 2009 skill-builder data."""

import numpy as np
import pyarrow as pa

from data_pipeline import reading
from data_pipeline.importers.intake import Intake
from data_pipeline.importers.sources import TABLE_NAMES, source_files

_COLUMNS = ("order_id", "user_id", "problem_id", "correct", "skill_id")
# The collapsed release joins an answer's skills as 1_13, and names only one of them.
_SKILLS = """(
    SELECT question_id, skill_name, NOT contains(skills, '_') AS is_single,
        regexp_replace(unnest(string_split(skills, '_')), '\\.0$', '') AS concept_id
    FROM log WHERE skills NOT IN ('', 'NA')
)"""


def read(intake: Intake) -> None:
    for path in source_files(intake, TABLE_NAMES):
        for cells in intake.table_batches(path, *_COLUMNS, optional=["skill_name"]):
            order, correct = (
                reading.try_numbers(cells, name)[0] for name in ("order_id", "correct")
            )
            usable = np.isfinite(order) & np.isin(correct, (0, 1))
            cells = intake.skip_rows(cells, ~usable, "order_id or correct is unreadable")
            rows = {
                "user_id": cells.text("user_id"),
                "question_id": cells.text("problem_id"),
                "correct": correct[usable].astype(np.int8),
                "order": order[usable].astype(np.int64),
                "skills": cells.text("skill_id"),
                "skill_name": cells.text("skill_name"),
            }
            intake.store("log", pa.table(rows))
    # An answer has a row per skill. As separate answers, they would give its label away.
    answers = intake.query(
        """SELECT user_id, arg_min(question_id, rowid) AS question_id,
            arg_min(correct, rowid) AS correct, "order"
        FROM log GROUP BY user_id, "order" ORDER BY "order", user_id"""
    )
    intake.tally.skip("row repeats an order_id", intake.size("log") - len(answers))
    intake.add("answers", answers)
    tagged = f"SELECT DISTINCT question_id, concept_id FROM {_SKILLS} ORDER BY ALL"
    intake.add("question_concepts", intake.query(tagged))
    named = (
        "SELECT concept_id, min(skill_name) FILTER (is_single AND skill_name NOT IN ('', 'NA')) "
        f"AS name FROM {_SKILLS} GROUP BY 1 ORDER BY 1"
    )
    intake.add("concepts", intake.query(named))

"""Who is in each course, and which course each view, click and answer belongs to.

A member is one learner in one course. Its key is `course * learners + learner`.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.classroom.class_cut import NEVER, UNDATED, times_of
from data_pipeline.tables.dataset import Dataset

ITEM_COLUMNS = {"views": "video_id", "clicks": "concept_id", "answers": "question_id"}
_ROWS_AT_ONCE = 250_000


class PlacedRows(NamedTuple):
    """Rows of a table, each with a member's key. A row that serves two courses comes twice."""

    row: np.ndarray
    key: np.ndarray


class Placement:
    """Places activity in courses.

    A row belongs to the courses that hold its item, or else that teach the item's concepts, or
    else to the learner's own. Of several, those win in which the learner is enrolled, and then
    those that are open at the time. With no enrolment, the course of most of their work wins.
    """

    def __init__(self, dataset: Dataset, opens: np.ndarray, closes: np.ndarray) -> None:
        self.dataset, self.opens, self.closes = dataset, opens, closes
        self.learners, self.courses = max(dataset.size("learner"), 1), len(opens)
        self.tables = [table for table in ITEM_COLUMNS if dataset.has(table)]
        self.enrolments = self._enrolments()
        self.links = {table: self._item_courses(table) for table in self.tables}

    def place(self) -> tuple[pd.DataFrame, dict[str, PlacedRows]]:
        """The members (joined and left, indexed by sorted key), and each table's rows."""
        work = self._work_by_member()
        linked = {table: self._linked_rows(table, work) for table in self.tables}
        members = self._members(linked)
        keys = members.index.to_numpy()
        course, learner = np.divmod(keys, self.learners)
        own_courses = sparse.csr_array(
            (np.ones(len(keys)), (learner, course)), shape=(self.learners, self.courses)
        )
        placed = {}
        for table, rows in linked.items():
            is_unlinked = (np.diff(self.links[table].indptr) == 0)[self._items(table)]
            learners = self.dataset.indices(table, "user_id")
            rest = self._choose(table, np.flatnonzero(is_unlinked), own_courses, learners, None)
            row, key = map(np.concatenate, zip(rows, rest, strict=True))
            is_member = members.index.get_indexer(key) >= 0
            placed[table] = PlacedRows(row[is_member], key[is_member])
        return members, placed

    def _items(self, table: str) -> np.ndarray:
        return self.dataset.indices(table, ITEM_COLUMNS[table])

    def keys(self, table: str) -> np.ndarray:
        """The member's key for each row of a table that has a user_id and a course_id."""
        course = self.dataset.indices(table, "course_id").astype(np.int64)
        return course * self.learners + self.dataset.indices(table, "user_id")

    def _enrolments(self) -> pd.DataFrame:
        """When each member first joined, and when they left unless they have joined since."""
        rows = self.dataset.tables.get("enrollments", pd.DataFrame())
        spells = pd.DataFrame(
            {"joined": times_of(rows), "left": times_of(rows, "left", NEVER)},
            index=self.keys("enrollments"),
        )
        # A withdrawal ends every enrolment that began before it, also one on a row of its own.
        by_member = spells.groupby(level=0)
        last_left = spells["left"].replace(NEVER, UNDATED).groupby(level=0).max()
        last_open = spells["joined"].where(spells["left"] == NEVER, UNDATED).groupby(level=0).max()
        has_left = last_left > last_open
        return pd.DataFrame(
            {"joined": by_member["joined"].min(), "left": last_left.where(has_left, NEVER)}
        )

    def _item_courses(self, table: str) -> sparse.csr_array:
        """(items, courses), not zero where the item may belong to the course."""
        counts = self.dataset.counts
        if self.courses == 1:
            items = len(self.dataset.tables[table][ITEM_COLUMNS[table]].cat.categories)
            return sparse.csr_array(np.ones((items, 1), np.float32))
        taught = (counts("course_concepts") + counts("course_videos") @ counts("video_concepts")).T
        if table == "clicks":
            return taught.tocsr()
        kind = "video" if table == "views" else "question"
        listed = counts(f"course_{kind}s").T.tocsr()
        is_unlisted = np.diff(listed.indptr) == 0
        by_concept = counts(f"{kind}_concepts").multiply(is_unlisted[:, None]).tocsr() @ taught
        return (listed + by_concept).tocsr()

    def _work_by_member(self) -> sparse.csr_array:
        """(learners, courses): how many of the course's items the learner has touched."""
        work = sparse.csr_array((self.learners, self.courses), dtype=np.float32)
        for table, links in self.links.items():
            if (np.diff(links.indptr) > 1).any():
                work += self.dataset.counts(table).sign() @ links.sign()
        work.sum_duplicates()
        return work

    def _linked_rows(self, table: str, work: sparse.csr_array) -> PlacedRows:
        links, items = self.links[table], self._items(table)
        choices = np.diff(links.indptr)
        first_course = np.append(links.indices, 0)[links.indptr[:-1]].astype(np.int64)
        sure = np.flatnonzero((choices == 1)[items])
        key = (first_course * self.learners)[items[sure]]
        key += self.dataset.indices(table, "user_id")[sure]
        chosen = self._choose(table, np.flatnonzero((choices > 1)[items]), links, items, work)
        if not len(chosen.row):
            return PlacedRows(sure, key)
        return PlacedRows(np.concatenate([sure, chosen.row]), np.concatenate([key, chosen.key]))

    def _choose(
        self,
        table: str,
        rows: np.ndarray,
        options: sparse.csr_array,
        owners: np.ndarray,
        work: sparse.csr_array | None,
    ) -> PlacedRows:
        """For each row, the best of the courses in `options[owners[row]]`."""
        parts = [(rows[:0], np.zeros(0, np.int64))]
        times, learners = (
            times_of(self.dataset.tables[table]),
            self.dataset.indices(table, "user_id"),
        )
        # The last place serves those who are not enrolled.
        joined = np.append(self.enrolments["joined"], UNDATED)
        left = np.append(self.enrolments["left"], NEVER)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            block = rows[start : start + _ROWS_AT_ONCE]
            place, course = options[owners[block]].nonzero()
            if not len(place):
                continue
            row = block[place]
            time, key = times[row], course.astype(np.int64) * self.learners + learners[row]
            enrolment = self.enrolments.index.get_indexer(key)
            score = (
                8.0 * (enrolment >= 0)
                + 4 * (time <= np.minimum(self.closes[course], left[enrolment]))
                + 2 * (time >= joined[enrolment])
                + (time >= self.opens[course])
            )
            if work is not None:
                done = work[learners[row], course].astype(float)
                score += np.where(enrolment < 0, done / (done + 1), 0)
            best = np.zeros(len(block))
            np.maximum.at(best, place, score)
            parts.append((row[score == best[place]], key[score == best[place]]))
        return PlacedRows(*map(np.concatenate, zip(*parts, strict=True)))

    def _members(self, linked: dict[str, PlacedRows]) -> pd.DataFrame:
        """The enrolled, and others with activity where enrolments name too few.

        A log that begins in mid-course holds the enrolments of latecomers only.
        """
        seen = [pd.unique(rows.key) for rows in linked.values()]
        keys = np.unique(np.concatenate([np.zeros(0, np.int64), *seen]))
        course, is_enrolled = keys // self.learners, np.isin(keys, self.enrolments.index)
        enrolled = np.bincount(self.enrolments.index // self.learners, minlength=self.courses)
        others = np.bincount(course[~is_enrolled], minlength=self.courses)
        added = keys[~is_enrolled & (others > enrolled)[course]]
        unenrolled = pd.DataFrame({"joined": UNDATED, "left": NEVER}, index=added)
        return pd.concat([self.enrolments, unenrolled]).astype(np.int64).sort_index()

"""What the courses are made of: resources, questions and concepts, by index."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.classroom.class_cut import times_of
from data_pipeline.tables.dataset import Dataset
from data_pipeline.tables.question_text import plain_text

_END_CHARACTERS = 100

Columns = dict[str, np.ndarray]


class Syllabus(NamedTuple):
    """A course's videos, by rising position. Equal positions leave their order unknown."""

    videos: np.ndarray
    positions: np.ndarray

    @property
    def last_video(self) -> int | None:
        """The one that closes the course, unless the last position is shared."""
        is_known = len(self.videos) > 1 and self.positions[-1] > self.positions[-2]
        return int(self.videos[-1]) if is_known else None


class ClassContent:
    """Looked up once for all courses. Where no question has a tag, each is a concept of its own.

    Attributes:
        question_concepts: (questions, concepts).
        video_concepts: (videos, concepts).
        prerequisites: (concepts, concepts), with a row for what each concept needs.
    """

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.video_ids = dataset.ids["video"].to_numpy(object)
        self.video_names = dataset.names("video")
        self.question_ids = dataset.ids["question"].to_numpy(object)
        self.question_texts = np.array(
            [_one_line(text) for text in dataset.texts("question", "text")], object
        )
        self.concept_ids = dataset.ids["concept"].to_numpy(object)
        self.concept_names = dataset.names("concept")
        self.question_concepts = dataset.counts("question_concepts").sign()
        self.video_concepts = dataset.counts("video_concepts").sign()
        self.prerequisites = dataset.counts("prerequisites").T.tocsr()
        self.has_question_tags = dataset.has("question_concepts")
        if dataset.has("answers") and not self.has_question_tags:
            self._add_questions_as_concepts()

    def _add_questions_as_concepts(self) -> None:
        own = sparse.eye_array(len(self.question_ids), format="csr")
        self.question_concepts = sparse.hstack([self.question_concepts, own], format="csr")
        texts = self.question_texts
        names = np.where(pd.Index(texts).duplicated(False), self.question_ids + ": " + texts, texts)
        names = np.where(texts == "", self.question_ids, names)
        self.concept_ids = np.concatenate([self.concept_ids, self.question_ids])
        self.concept_names = np.concatenate([self.concept_names, names])
        size = len(self.concept_ids)
        self.video_concepts.resize(len(self.video_ids), size)
        self.prerequisites.resize(size, size)

    def syllabus(self, course_id: str) -> Syllabus:
        return self._syllabi.get(course_id, Syllabus(np.zeros(0, np.int32), np.zeros(0)))

    def listed_questions(self, course_id: str) -> np.ndarray:
        return self._listed_questions.get(course_id, np.zeros(0, np.int32))

    @cached_property
    def _syllabi(self) -> dict[str, Syllabus]:
        if not self.dataset.has("course_videos"):
            return {}
        rows = self.dataset.tables["course_videos"]
        if "position" not in rows:
            rows = rows.assign(position=np.arange(len(rows)))
        rows = rows.sort_values("position", kind="stable")
        rows = rows.drop_duplicates(["course_id", "video_id"])
        videos, positions = rows["video_id"].array.codes, rows["position"].to_numpy(float)
        by_course = rows.groupby("course_id", observed=True).indices
        return {course: Syllabus(videos[own], positions[own]) for course, own in by_course.items()}

    @cached_property
    def _listed_questions(self) -> dict[str, np.ndarray]:
        if not self.dataset.has("course_questions"):
            return {}
        rows = self.dataset.tables["course_questions"]
        questions = rows["question_id"].cat.codes.groupby(rows["course_id"], observed=True)
        return {course_id: own.unique() for course_id, own in questions}


def oldest_first(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of activity by time, or else by `order`, or else as they are."""
    keys = [rows["order"].to_numpy()] if "order" in rows else []
    return rows.take(np.lexsort([*keys, times_of(rows)]))


def _one_line(text: str) -> str:
    line = " ".join(plain_text(text).split())
    if len(line) <= 2 * _END_CHARACTERS:
        return line
    # Questions that share a long opening differ at the end.
    return f"{line[:_END_CHARACTERS]} … {line[-_END_CHARACTERS:]}"

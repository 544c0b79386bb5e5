"""What a platform offers: names, links and dates, by a model's indices."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ackrec.queries import platform_positions, positions
from ackrec.recommending.reasons import Reasons
from ackrec.recommending.videos import Places
from ackrec.results import Texts
from ackrec.wording import Language
from data_pipeline.base.messages import InputError, counted, first_few, warn
from data_pipeline.base.output import check_unmixed
from data_pipeline.graph.network import Network
from data_pipeline.tables import reading
from data_pipeline.tables.dataset import Data, Dataset
from data_pipeline.tables.schema import KIND_OF_COLUMN, TABLES, DateOrder, Kind

# The columns that may change after training, by table.
CATALOGUE_COLUMNS = {
    "courses": ("name", "opens", "closes"),
    "videos": ("name", "url", "offered"),
    "course_videos": ("url", "opens", "closes"),
    "course_questions": ("url", "opens", "closes", "offered"),
    "concepts": ("name",),
}
ALWAYS, NEVER = np.iinfo(np.int64).min, np.iinfo(np.int64).max
_EMPTY_CELLS: dict[str, Any] = {
    "name": "",
    "url": "",
    "offered": True,
    "opens": ALWAYS,
    "closes": NEVER,
}


class CourseQuestions(NamedTuple):
    """One entry for each question in each course, in the order of `course_questions`."""

    course: np.ndarray
    question: np.ndarray
    url: np.ndarray
    offered: np.ndarray
    dates: tuple[np.ndarray, np.ndarray]  # within the course's


class CourseCatalogue:
    """A model's catalogue tables, with the values of a newer copy in place of its own.

    A *slot* is a video in a course: a row of `network.syllabi`.

    Attributes:
        names: What to call each course, video and concept.
        offered: Whether each video may be recommended at all.
        course_dates: When each course opens and when it closes, in Unix microseconds.
        slot_dates: The same for each slot, within its course's dates.
        questions: The courses' questions, which place a concept that has no video.
    """

    def __init__(self, network: Network, newer: Dataset | None = None) -> None:
        self.network, self.files = network, newer.files if newer else ()
        ids, syllabi = network.dataset.ids, network.syllabi
        self._slot_keys = self._key(syllabi.owner, syllabi.item)
        course = network.dataset.indices("course_questions", "course_id")
        question = network.dataset.indices("course_questions", "question_id")
        self._pair_keys = {
            "course_videos": self._slot_keys,
            "course_questions": self._key(course, question),
        }
        values = {table: self._merged(table, newer) for table in CATALOGUE_COLUMNS}
        self.names: dict[Kind, np.ndarray] = {}
        for kind in ("course", "video", "concept"):
            names = values[f"{kind}s"]["name"]
            self.names[kind] = np.where(names == "", ids[kind].to_numpy(object), names)
        courses, slots, videos = values["courses"], values["course_videos"], values["videos"]
        self.offered = videos["offered"]
        self.course_dates = courses["opens"], courses["closes"]
        self.slot_dates = self._within_courses(slots, syllabi.owner)
        rows = values["course_questions"]
        self.questions = CourseQuestions(
            course, question, rows["url"], rows["offered"], self._within_courses(rows, course)
        )
        # Each slot's link, and then each video's own.
        own = np.where(slots["url"] == "", videos["url"][syllabi.item], slots["url"])
        links = np.concatenate([own, videos["url"]])
        self._links = Texts(pd.Index(links, dtype="str").where(links != ""))
        self._concept_titles: WeakKeyDictionary[Language, np.ndarray] = WeakKeyDictionary()

    @cached_property
    def reasons(self) -> Reasons:
        """Words reasons with these names."""
        return Reasons(self.network, self.names, self.offered)

    @cached_property
    def name_columns(self) -> dict[Kind, Texts]:
        """`names`, in the form that a result's columns are taken from."""
        return {kind: Texts(pd.Index(names, dtype="str")) for kind, names in self.names.items()}

    @cached_property
    def id_columns(self) -> dict[Kind, Texts]:
        """The ids, in that form."""
        return {kind: Texts(self.network.dataset.ids[kind]) for kind in self.names}

    def concept_titles(self, language: Language) -> np.ndarray:
        """What a reason calls each concept. A name that says little has its course."""
        if language not in self._concept_titles:
            self._concept_titles[language] = self.reasons.titles.of_concepts(language)
        return self._concept_titles[language]

    def titles_and_links(self, places: Places) -> dict[str, Any]:
        """The columns `title` and `url`. A link is the course's own, or else the video's."""
        has_own = (places.slot >= 0) | (places.video < 0)
        link = np.where(has_own, places.slot, len(self._slot_keys) + places.video)
        return {
            "title": self.name_columns["video"].take(places.video),
            "url": self._links.take(link),
        }

    def link(self, video_id: str, course_id: str | None = None) -> str | None:
        """The address of a video in a course, as a list gives it. None if there is none."""
        ids = self.network.dataset.ids
        video, course = positions(ids["video"], [video_id]), positions(ids["course"], [course_id])
        slots = np.flatnonzero((self._slot_keys == self._key(course, video)) & (video >= 0))
        [url] = self.titles_and_links(Places(video, course, np.append(slots, -1)[:1]))["url"]
        return None if pd.isna(url) else url

    def _within_courses(
        self, rows: dict[str, np.ndarray], course: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        opens, closes = self.course_dates
        return np.maximum(rows["opens"], opens[course]), np.minimum(rows["closes"], closes[course])

    def _key(self, course: np.ndarray, item: np.ndarray) -> np.ndarray:
        return (course.astype(np.int64) << 32) + item

    def _merged(self, table: str, newer: Dataset | None) -> dict[str, np.ndarray]:
        """The table's columns by index. A newer row counts in the columns that its table has."""
        dataset, columns = self.network.dataset, TABLES[table].ids
        if (wanted := self._pair_keys.get(table)) is None:
            wanted = np.arange(dataset.size(KIND_OF_COLUMN[columns[0]]))
        merged = {}
        for name in CATALOGUE_COLUMNS[table]:
            empty = _EMPTY_CELLS[name]
            merged[name] = np.full(len(wanted), empty, object if empty == "" else None)
        for source in (dataset, newer):
            if source is None or not source.has(table):
                continue
            indices = [self._indices(source, table, column) for column in columns]
            keys = self._key(*indices) if len(indices) == 2 else indices[0]
            keys = np.where(np.min(indices, axis=0) < 0, -1, keys)
            for name in merged.keys() & set(source.tables[table]):
                given = _values(source.tables[table][name], name)
                is_filled = given != _EMPTY_CELLS[name]
                if name != "name":  # a name is never taken away
                    merged[name][np.isin(wanted, keys)] = _EMPTY_CELLS[name]
                # Of several rows for one thing, the first that has a value counts.
                distinct, first = np.unique(keys[is_filled], return_index=True)
                row = pd.Index(distinct).get_indexer(wanted)
                merged[name][row >= 0] = given[is_filled][first][row[row >= 0]]
        return merged

    def _indices(self, source: Dataset, table: str, column: str) -> np.ndarray:
        """An id column as the model's indices, with -1 and a note for ids that it lacks."""
        kind, codes = KIND_OF_COLUMN[column], source.indices(table, column)
        if source is self.network.dataset:
            return codes
        indices = platform_positions(self.network.dataset.ids[kind], source.ids[kind], kind)[codes]
        if len(unknown := source.ids[kind][np.unique(codes[indices < 0])]):
            warn(
                f"{source.place(table)}: the model does not know {counted(len(unknown), kind)} "
                f"({first_few(unknown[:4])}). Check the ids, or train again to add what is new."
            )
        return indices


def _values(column: pd.Series, name: str) -> np.ndarray:
    if name in ("opens", "closes"):
        times = column.to_numpy("datetime64[us]")
        return np.where(np.isnat(times), _EMPTY_CELLS[name], times.view(np.int64))
    return column.to_numpy(bool if name == "offered" else object, na_value=_EMPTY_CELLS[name])


def catalogue_files(folder: Path) -> dict[str, Path]:
    """The files of a data folder's catalogue tables."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a folder of tables such as courses.csv.")
    files = reading.table_files(folder)
    return {table: files[table] for table in CATALOGUE_COLUMNS if table in files}


def read_catalogue(
    data: Data, dates: DateOrder | None = None, encoding: str | None = None
) -> Dataset:
    """Read and check the catalogue tables alone, of a folder or of DataFrames by table name."""
    if isinstance(data, Dataset):
        return data
    if isinstance(data, pd.DataFrame):
        raise InputError('Say which table the DataFrame is, as in {"courses": frame}.')
    files: dict[str, Path] = {}
    if not isinstance(data, Mapping):
        check_unmixed(Path(data))
        files = catalogue_files(Path(data))
    sources = data if isinstance(data, Mapping) else files
    tables = {
        table: _read_table(table, sources[table], dates, encoding)
        for table in CATALOGUE_COLUMNS
        if table in sources
    }
    if not tables:
        where = "The catalogue" if isinstance(data, Mapping) else data
        raise InputError(f"{where} has none of the tables {', '.join(CATALOGUE_COLUMNS)}. Add one.")
    return Dataset.from_checked(tables, files=tuple(files.values()))


def _read_table(
    table: str, source: Path | pd.DataFrame, dates: DateOrder | None, encoding: str | None
) -> pd.DataFrame:
    cells = reading.read_cells(source, TABLES[table].columns, encoding)
    if isinstance(source, pd.DataFrame):
        cells = replace(cells, place=f"The table {table}")
    rows = reading.check_cells(cells, TABLES[table], dates)
    # Checking drops a column with no value, but here that says that there is none any more.
    emptied = [name for name in CATALOGUE_COLUMNS[table] if name not in rows and cells.find(name)]
    return rows.assign(**dict.fromkeys(emptied))

"""A platform's checked tables, with their ids indexed, and how to load them."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from data_pipeline.base.memory import release_unused
from data_pipeline.base.messages import InputError, unknown, warn
from data_pipeline.base.output import check_unmixed, folder_version
from data_pipeline.base.threads import in_threads
from data_pipeline.tables import aliases, captions, reading
from data_pipeline.tables.exclusions import Exclusions
from data_pipeline.tables.reading.cells import by_row, cell_text, dictionary_values, encoded
from data_pipeline.tables.schema import (
    CAPTIONS_FOLDER,
    CLASS_TABLES,
    CONCEPTS_RECORD,
    KIND_OF_COLUMN,
    KINDS,
    TABLE_SUFFIXES,
    TABLES,
    VECTORS_FILE,
    Clock,
    DateOrder,
    Kind,
)

TEXT = pd.StringDtype("pyarrow", na_value=np.nan)  # the dtype "str", with no name to look up
_ROWS_WORTH_THREADS = 50_000
_STAND_IN_CHARACTERS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A platform's tables.

    Every id column is a categorical over `ids[kind]`, which is sorted, so an id's index is the
    same in every table and does not depend on the order of rows.
    """

    tables: Mapping[str, pd.DataFrame]
    ids: Mapping[Kind, pd.Index]
    concept_vectors: pd.DataFrame | None = None  # indexed by concept_id
    files: tuple[Path, ...] = ()  # what it was read from, which no output may replace
    # The folder of caption files and their encoding, until `with_captions` has read them.
    unread_captions: tuple[Path, str | None] | None = None
    # The user_id of each alias. An alias that is an e-mail address is held as its hash.
    aliases: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_checked(
        cls,
        tables: Mapping[str, pd.DataFrame],
        concept_vectors: pd.DataFrame | None = None,
        files: tuple[Path, ...] = (),
        known: Mapping[Kind, pd.Index] | None = None,
    ) -> "Dataset":
        """Index tables that `reading` has checked. `known` adds ids that no row names."""
        columns: dict[Kind, dict[tuple[str, str], pd.Series]] = defaultdict(dict)
        for name, frame in tables.items():
            for column in TABLES[name].ids:
                columns[KIND_OF_COLUMN[column]][name, column] = frame[column]
        known = known or {}
        ids = dict.fromkeys(KINDS, pd.Index([], dtype="str"))
        indexed = {name: frame.reset_index(drop=True) for name, frame in tables.items()}
        kinds = [kind for kind in KINDS if kind in columns or kind in known]
        each = in_threads if sum(map(len, tables.values())) > _ROWS_WORTH_THREADS else map
        results = each(lambda kind: _index(columns[kind].values(), known.get(kind)), kinds)
        for kind, (index, categoricals) in zip(kinds, results, strict=True):
            ids[kind] = index
            for (name, column), values in zip(columns[kind], categoricals, strict=True):
                indexed[name][column] = pd.Series(values, copy=False)
        return cls(indexed, ids, concept_vectors, files)

    def __repr__(self) -> str:
        rows = ", ".join(f"{name}: {len(frame):,}" for name, frame in self.tables.items())
        return f"Dataset({rows})"

    def has(self, table: str) -> bool:
        """Whether the table is there and has rows."""
        return len(self.tables.get(table, ())) > 0

    def place(self, table: str) -> str:
        """What a message calls the table: its file, if it came from one."""
        named = (str(path) for path in self.files if reading.table_of(path) == table)
        return next(named, f"The table {table}")

    def require(self, *tables: str, purpose: str) -> None:
        """Stop unless one of the tables is there and none of them is empty."""
        for name in tables:
            if name in self.tables and not self.has(name):
                raise InputError(f"{self.place(name)} has no rows. Fill it, or remove it.")
        if not any(name in self.tables for name in tables):
            wanted = " or ".join(
                f"{name} ({', '.join(TABLES[name].ids + TABLES[name].required)})" for name in tables
            )
            where = self.files[0].parent if self.files else "the data"
            raise InputError(
                f"{purpose} needs the table {wanted}, which {where} lacks. Add {tables[0]}.csv."
            )

    def size(self, kind: Kind) -> int:
        return len(self.ids[kind])

    def indices(self, table: str, column: str) -> np.ndarray:
        """An id column as indices into `ids`; empty if the table is absent."""
        if table not in self.tables:
            return np.zeros(0, np.int32)
        return self.tables[table][column].array.codes.astype(np.int32)

    def named(self, table: str, column: str) -> np.ndarray:
        """The distinct indices of an id column, in order."""
        return np.flatnonzero(np.bincount(self.indices(table, column)))

    def clock(self, table: str) -> Clock:
        """What orders the table's rows. Only timestamps compare across learners and tables."""
        columns = self.tables[table].columns
        return "timestamp" if "timestamp" in columns else "order" if "order" in columns else "row"

    def times(self, table: str) -> np.ndarray:
        """Each row's place on the table's clock: Unix microseconds, order or row number."""
        frame, clock = self.tables[table], self.clock(table)
        if clock == "row":
            return np.arange(len(frame))
        values = frame[clock].to_numpy()
        return values.view(np.int64) if clock == "timestamp" else values

    def counts(self, table: str) -> sparse.csr_array:
        """How many rows join each pair of a table's two ids; all zero if it is absent."""
        first, second = TABLES[table].ids
        rows, columns = self.indices(table, first), self.indices(table, second)
        shape = self.size(KIND_OF_COLUMN[first]), self.size(KIND_OF_COLUMN[second])
        return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)

    def texts(self, kind: Kind, column: str) -> np.ndarray:
        """A text column of the kind's own table, by index; "" where there is none."""
        texts = np.full(self.size(kind), "", dtype=object)
        frame = self.tables.get(f"{kind}s")
        if frame is not None and column in frame:
            [key] = TABLES[f"{kind}s"].ids
            given = frame[frame[column] != ""].drop_duplicates(key)
            texts[given[key].array.codes] = given[column].to_numpy(object)
        return texts

    def names(self, kind: Kind) -> np.ndarray:
        """What to call each index: its name, else its id."""
        names = self.texts(kind, "name")
        return np.where(names == "", self.ids[kind].to_numpy(object), names)

    def keep(self, rows: Mapping[str, np.ndarray]) -> "Dataset":
        """The same ids, with only the marked rows of the named tables."""
        kept = {name: self.tables[name][mask].reset_index(drop=True) for name, mask in rows.items()}
        return replace(self, tables={**self.tables, **kept})

    def without(self, *tables: str) -> "Dataset":
        """The same ids, less the named tables."""
        return replace(self, tables={n: t for n, t in self.tables.items() if n not in tables})

    def without_class_tables(self) -> "Dataset":
        """Less `outcomes` and `learners`, and the ids that only they name."""
        if self.tables.keys().isdisjoint(CLASS_TABLES):
            return self
        rest = self.from_checked(self.without(*CLASS_TABLES).tables)
        return replace(self, tables=rest.tables, ids=rest.ids)

    def without_withdrawals_from(self, times: np.ndarray) -> "Dataset":
        """Empty `left` where it is not before the learner's time, in Unix microseconds."""
        rows = self.tables.get("enrollments")
        if rows is None or "left" not in rows:
            return self
        cut = times[self.indices("enrollments", "user_id")]
        left = rows["left"].where(rows["left"].to_numpy().view(np.int64) < cut)
        return replace(self, tables={**self.tables, "enrollments": rows.assign(left=left)})

    def _with_tables(self, tables: Mapping[str, pd.DataFrame]) -> "Dataset":
        """These tables in place of its own. They may name more ids."""
        indexed = self.from_checked(tables, known=self.ids)
        return replace(self, tables=indexed.tables, ids=indexed.ids)

    def with_learners_resolved(self, excluded: Exclusions) -> "Dataset":
        """Put each learner's rows under their user_id, and leave out the excluded learners."""
        hashed = aliases.hashed_addresses(self.ids["learner"])
        if aliases.TABLE not in self.tables and not excluded and not hashed:
            return self
        tables, learners, known = aliases.resolve_learners(
            self.tables, self.ids["learner"], hashed, excluded, self.place(aliases.TABLE)
        )
        return replace(self, tables=tables, ids={**self.ids, "learner": learners}, aliases=known)

    def with_captions(self) -> "Dataset":
        """Read the folder's caption files into `transcripts`, in place of those videos' rows."""
        if self.unread_captions is None:
            return self
        folder, encoding = self.unread_captions
        rows = captions.read_folder(folder, set(self.ids["video"]), encoding)
        tables = dict(self.tables)
        if len(rows):
            if (given := tables.get("transcripts")) is not None:
                kept = given[~given["video_id"].isin(rows["video_id"])]
                rows = pd.concat([kept.astype({"video_id": "str"}), rows])
            tables["transcripts"] = rows
        return replace(self._with_tables(tables), files=(*self.files, folder), unread_captions=None)

    def with_own_concepts(self, kind: Literal["video", "question"]) -> "Dataset":
        """Make each video or question stand for a concept, if no table gives them any."""
        table = f"{kind}_concepts"
        if table in self.tables:
            self.require(table, purpose="Finding concepts")
            return self
        if not self.size(kind):
            return self
        warn(f"There is no {table} table, so each {kind} stands for a concept of its own.")
        taken = self.ids["concept"].append(self.ids["question" if kind == "video" else "video"])
        own = self.ids[kind]
        while own.isin(taken).any():
            own = f"{kind}:" + own
        described = pd.DataFrame(
            {
                "concept_id": own,
                "name": self.texts(kind, "name"),
                "description": self.texts(kind, "description"),
            }
        )
        concepts = pd.concat([self.tables.get("concepts"), described]).astype("str").fillna("")
        # `own` tells a stand-in from a real concept that happens to have an equal id.
        pairs = pd.DataFrame({f"{kind}_id": self.ids[kind], "concept_id": own, "own": True})
        return self._with_tables({**self.tables, table: pairs, "concepts": concepts})

    def stand_ins(self, kind: Literal["video", "question"]) -> pd.DataFrame:
        """For each video or question, the concept_id and name that stand in if it has no tag."""
        ids = self.ids[kind]
        titles = pd.Series(self.texts(kind, "name" if kind == "video" else "text"), dtype="str")
        names = titles.str[:_STAND_IN_CHARACTERS].str.strip().where(titles != "", ids)
        return pd.DataFrame({f"{kind}_id": ids, "concept_id": f"{kind}:" + ids, "name": names})

    def with_stand_ins(self) -> "Dataset":
        """Give each untagged video and question a stand-in concept, and name all stand-ins."""
        added: dict[str, list[pd.DataFrame]] = defaultdict(list)
        described = self.ids["concept"][self.named("concepts", "concept_id")]
        for kind in ("video", "question"):
            if (table := f"{kind}_concepts") in self.tables:
                rows = self.stand_ins(kind)
                is_untagged = ~rows.index.isin(self.named(table, f"{kind}_id"))
                is_used = is_untagged | rows["concept_id"].isin(self.ids["concept"])
                is_unnamed = is_used & ~rows["concept_id"].isin(described)
                added[table].append(rows.loc[is_untagged, [f"{kind}_id", "concept_id"]])
                added["concepts"].append(rows.loc[is_unnamed, ["concept_id", "name"]])
        longer = {
            name: pd.concat([self.tables.get(name), *parts]).astype("str").fillna("")
            for name, parts in added.items()
            if any(map(len, parts))
        }
        return self._with_tables({**self.tables, **longer}) if longer else self

    def fingerprint(self) -> str:
        """A digest of the checked content, whatever form the files had."""
        digest = hashlib.sha256()
        frames = {name: self.tables[name] for name in sorted(self.tables)}
        if self.concept_vectors is not None:
            frames["concept_vectors"] = self.concept_vectors.reset_index()
        for name, frame in frames.items():
            digest.update(name.encode())
            digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
        return digest.hexdigest()[:16]


def _index(
    columns: Iterable[pd.Series], known: pd.Index | None
) -> tuple[pd.Index, list[pd.Categorical]]:
    """The sorted ids of one kind, and each of its columns as a categorical over them."""
    encoded_columns = list(map(_encoded, columns))
    parts = [dictionary_values(column).cast(pa.large_string()) for column in encoded_columns]
    if known is not None:
        parts.append(pa.chunked_array(pa.array(known.astype("str").array)))
    # Only the dictionaries are hashed and sorted. The rows look their codes up.
    named = pa.chunked_array([chunk for part in parts for chunk in part.chunks], pa.large_string())
    merged = encoded(named).chunk(0)
    order = np.asarray(pc.sort_indices(merged.dictionary))
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    index = pd.Index(pd.array(merged.dictionary.take(order), "str"))
    dtype = pd.CategoricalDtype(index)
    # Through a categorical, for the narrow type of integer that pandas wants.
    codes = pd.Categorical.from_codes(ranks, dtype=dtype).codes[np.asarray(merged.indices)]
    codes_by_part = np.split(codes, np.cumsum([len(part) for part in parts]))
    return index, [
        pd.Categorical.from_codes(by_row(column, own), dtype=dtype, validate=False)
        for column, own in zip(encoded_columns, codes_by_part, strict=False)
    ]


def _encoded(ids: pd.Series) -> pa.ChunkedArray:
    """A column of ids, dictionary-encoded, with no value that its rows do not use."""
    if ids.dtype == "str" or isinstance(ids.dtype, pd.ArrowDtype):
        return encoded(pa.array(ids.array))
    codes, distinct = pd.factorize(ids)
    values = pa.chunked_array(pa.array(distinct.astype("str").array)).combine_chunks()
    return encoded(pa.DictionaryArray.from_arrays(codes, values))


Data = Dataset | Mapping[str, pd.DataFrame] | str | os.PathLike[str]
Ids = Iterable[object] | str | int


def text_array(texts: Sequence[str | None] | np.ndarray) -> pd.arrays.ArrowStringArray:
    """`pd.array(texts, dtype="str")`, in a quarter of its time for a few."""
    return pd.arrays.ArrowStringArray(pa.array(texts, pa.large_string()), dtype=TEXT)


def id_index(ids: Ids) -> pd.Index:
    """A caller's distinct ids as text, in the order given. As in a table, 7 and 7.0 mean "7"."""
    listed = [ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else ids
    distinct = dict.fromkeys(cell_text(one).strip() for one in listed)
    return pd.Index(text_array(list(distinct)), copy=False)


def load(
    data: Data,
    dates: DateOrder | None = None,
    encoding: str | None = None,
    *,
    transcripts: bool = True,
    class_tables: bool | None = None,
) -> Dataset:
    """Read, check and index a platform's tables.

    Args:
        data: A data folder, DataFrames keyed by table name, or a `Dataset`.
        dates: The order of day, month and year, where the dates do not settle it.
        encoding: The encoding of text files that are not in UTF-8.
        transcripts: Whether to read `transcripts` and `captions/`, which serve only to find
            concepts and may be large.
        class_tables: Whether to read `outcomes` and `learners`, which serve only a teacher's
            reports. By default they are read if the transcripts are.

    Returns:
        The tables, with each learner under one id and without excluded learners.
    """
    class_tables = transcripts if class_tables is None else class_tables
    unread = (*(() if transcripts else ("transcripts",)), *(() if class_tables else CLASS_TABLES))
    if isinstance(data, Dataset):
        data = data if class_tables else data.without_class_tables()
        return data.without(*unread) if data.tables.keys() & unread else data
    if isinstance(data, Mapping):
        frames = {name: frame for name, frame in data.items() if name not in unread}
        return read_frames(frames, dates).with_learners_resolved(Exclusions())
    if isinstance(data, pd.DataFrame):
        raise InputError('Say which table the DataFrame is, as in {"views": frame}.')
    if not isinstance(data, str | os.PathLike):
        raise InputError(
            f"This {type(data).__name__} is not data. Give a folder, or DataFrames by table name."
        )
    folder = Path(data)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a folder of tables such as views.csv.")
    while True:
        check_unmixed(folder)
        version = folder_version(folder)
        files = reading.table_files(folder, unread)
        dataset = read_folder(folder, files, dates, encoding)
        dataset = dataset.with_learners_resolved(Exclusions.load(folder))
        if transcripts:
            dataset = dataset.with_captions()
        check_unmixed(folder)
        # Otherwise an import has replaced some tables since others were read.
        if folder_version(folder) == version:
            return dataset


def read_folder(
    folder: Path,
    files: Mapping[str, Path],
    dates: DateOrder | None,
    encoding: str | None,
    around: Callable[[Path], AbstractContextManager[object]] = nullcontext,
) -> Dataset:
    """Read each table from its file, and the folder's concept vectors. Aliases are not applied.

    Each file is read within `around(path)`, and is left out if that suppresses its error.
    """
    has_captions = (folder / CAPTIONS_FOLDER).is_dir()
    if not files and not has_captions:
        raise InputError(
            f"{folder} holds no table. Name each file for its table ({', '.join(TABLES)}), "
            f"ending in {', '.join(TABLE_SUFFIXES)}."
        )
    if (folder / VECTORS_FILE).exists():
        files = {**files, VECTORS_FILE: folder / VECTORS_FILE}

    def read(name: str) -> pd.DataFrame | None:
        with around(files[name]):
            if name == VECTORS_FILE:
                return reading.read_concept_vectors(files[name], encoding)
            if name not in CLASS_TABLES or _is_table(files[name], name, encoding):
                return reading.read_table(files[name], TABLES[name], dates, encoding)
        return None

    results = zip(files, in_threads(read, files), strict=True)
    tables = {name: rows for name, rows in results if rows is not None}
    vectors = tables.pop(VECTORS_FILE, None)
    dataset = Dataset.from_checked(tables, vectors, tuple(files.values()))
    # The allocators would keep what reading used, which is more than the dataset takes.
    tables.clear()
    release_unused()
    if (folder / CONCEPTS_RECORD).exists():
        dataset = dataset.with_stand_ins()
    if has_captions:
        return replace(dataset, unread_captions=(folder / CAPTIONS_FOLDER, encoding))
    return dataset


def _is_table(path: Path, name: str, encoding: str | None) -> bool:
    """Whether a file has a table's columns. Many an unrelated file is named learners.csv."""
    if absent := reading.absent_columns(path, TABLES[name], encoding):
        warn(f"{path}: not read as the table {name}, since it has no column {' or '.join(absent)}.")
    return not absent


def read_frames(frames: Mapping[str, pd.DataFrame], dates: DateOrder | None) -> Dataset:
    """Check and index DataFrames keyed by table name. Aliases are not applied."""
    tables, vectors = {}, None
    for name, frame in frames.items():
        if name == "concept_vectors":
            vectors = reading.check_concept_vectors(frame)
        elif name in TABLES:
            tables[name] = reading.check_frame(frame, TABLES[name], dates)
        else:
            raise unknown("table", name, TABLES)
    return Dataset.from_checked(tables, vectors)

"""One run over a platform's text: its concepts, their tags and their prerequisites."""

import os
from collections.abc import Mapping
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from data_pipeline.base.memory import release_unused
from data_pipeline.base.messages import InputError, counted, first_few, log, warn
from data_pipeline.base.parameters import parameter
from data_pipeline.concepts.concept_list import TERM_COLUMNS, ConceptList, with_lasting_ids
from data_pipeline.concepts.corpus import Corpus, not_offered
from data_pipeline.concepts.edits import EditSource, edits_file, read_edits, warn_of_unread_edits
from data_pipeline.concepts.imported import Imported
from data_pipeline.concepts.mentions import find_mentions
from data_pipeline.concepts.ownership import Ownership
from data_pipeline.concepts.prerequisites import infer_prerequisites
from data_pipeline.concepts.question_tags import tag_questions
from data_pipeline.concepts.record import Record, Top
from data_pipeline.concepts.rows import (
    FOUND,
    ORIGIN,
    OWN,
    STAND_IN,
    are_in,
    as_text,
    read_rows,
    stacked,
    text_frame,
)
from data_pipeline.concepts.tags import tag_videos
from data_pipeline.concepts.teachers_edges import EDGE_COLUMNS, ENDS, edited_edges, join_edges
from data_pipeline.concepts.terms import find_terms
from data_pipeline.tables import reading
from data_pipeline.tables.dataset import Data, Dataset, load
from data_pipeline.tables.formulas import escape_formulas
from data_pipeline.tables.schema import CONCEPT_TABLES, EDITS_FILE, TABLES, DateOrder

ItemKind = Literal["video", "question"]


class Analysis:
    """Reads the data and settles the list of concepts. The rest is worked out when it is asked for.

    Args:
        keeps_terms: Whether to take the terms of the folder's last run in place of finding them.
        earlier: A folder of an earlier run's output, whose ids are kept.

    Attributes:
        present: The concept tables as they are, as text.
        concepts: The concepts as they are sought in the text. A `concept` is a row number of it.
    """

    def __init__(
        self,
        data: Data,
        top: Top,
        edits: EditSource | None,
        dates: DateOrder | None,
        encoding: str | None,
        keeps_terms: bool = False,
        earlier: Path | None = None,
    ) -> None:
        if isinstance(top, str) and top != "auto":
            raise InputError(f'{parameter("top", top)} is no number. Give one, or "auto".')
        if isinstance(top, Integral) and top < 1:
            raise InputError(f"{parameter('top', top)} leaves no concept. Give 1 or more.")
        self.folder = Path(data) if isinstance(data, str | os.PathLike) else None
        if edits is None and self.folder:
            edits = edits_file(self.folder)
        self.edits = read_edits(edits, encoding)
        warn_of_unread_edits([self.folder, earlier], edits)
        self.dataset = load(data, dates, encoding, class_tables=False).with_captions()
        self.present = self._present_tables(encoding)
        record = Record.load(self.folder)
        self.ownership = Ownership.of(
            self.dataset, self.present, record, Imported.load(self.folder)
        )
        keeps_terms = keeps_terms and len(self.ownership.found["concepts"]) > 0
        if not (self.ownership.is_supplied or keeps_terms or self.dataset.has("transcripts")):
            raise InputError(
                "Finding concepts needs the courses' text. Import a course export, or add "
                "transcripts.csv (video_id, text) or a folder of captions/."
            )
        self.corpus = Corpus.of(self.dataset)
        self.dataset = self.dataset.without("transcripts")  # the corpus has the text now
        release_unused()
        output = Record.load(earlier)
        self._known = _distinct([record.terms["all"], output.terms["all"]])
        self._top = (output if output.written else record).top
        if top is not None:
            self._top = None if top == "auto" else int(top)
        self._terms = record.terms["last"] if keeps_terms else self._found_terms(top)
        self.listing = ConceptList(self.ownership, self._terms, self._known)
        self.listing.apply(self.edits, self.corpus, self.dataset.ids["concept"])
        if self.edits:
            log.info(f"Read {counted(len(self.edits), 'edit')}.")
        self.concepts = self.listing.terms()
        release_unused()

    def _present_tables(self, encoding: str | None) -> dict[str, pd.DataFrame]:
        if self.folder is None:
            given = self.dataset.tables
            return {name: as_text(given[name]) for name in CONCEPT_TABLES if name in given}
        return {
            name: read_rows(path, TABLES[name], encoding)
            for name, path in reading.table_files(self.folder).items()
            if name in CONCEPT_TABLES
        }

    def _found_terms(self, asked: Top) -> pd.DataFrame:
        if self.ownership.is_supplied:
            if asked is not None:
                warn(
                    f"{self.dataset.place('concepts')} is yours, so {parameter('top')} does "
                    "nothing. To find concepts in the text, move that table away."
                )
            return text_frame(*TERM_COLUMNS, "score")
        log.info(
            f"Finding the terms in {counted(len(self.corpus), 'resource')} "
            f"({counted(int(self.corpus.lengths.sum()), 'word')})."
        )
        if asked is None and self._top is not None:
            log.info(
                f"Keeping to {parameter('top', self._top)}, as before. "
                f"{parameter('top', 'auto')} lets the text decide again."
            )
        known = _distinct([self.ownership.own["concepts"], self._known])
        return with_lasting_ids(find_terms(self.corpus, self._top), known, {*self.corpus.languages})

    @cached_property
    def mentions(self) -> pd.DataFrame:
        return find_mentions(self.corpus, self.concepts)

    @cached_property
    def _inferred_tags(self) -> pd.DataFrame:
        return tag_videos(self.corpus, self.concepts, self.mentions)

    @cached_property
    def video_concepts(self) -> pd.DataFrame:
        tags = self._inferred_tags
        videos = self.corpus.video_ids[tags["document"].to_numpy(int)]
        return self._tagged("video", videos, tags["concept"])

    @cached_property
    def tags(self) -> pd.DataFrame:
        """`video_concepts` as document, concept and weight. A user's tag has the weight 1."""
        rows = self.video_concepts.drop_duplicates(["video_id", "concept_id"])
        tags = pd.DataFrame(
            {
                "document": self.corpus.video_ids.get_indexer(rows["video_id"]),
                "concept": pd.Index(self.concepts["concept_id"]).get_indexer(rows["concept_id"]),
            }
        )
        tags = tags[(tags >= 0).all(axis="columns")].sort_values("document", kind="stable")
        return tags.merge(self._inferred_tags, how="left").fillna({"weight": 1.0})

    @cached_property
    def question_concepts(self) -> pd.DataFrame:
        questions = pd.DataFrame(
            {
                "question_id": self.dataset.ids["question"],
                "text": pd.array(self.dataset.texts("question", "text"), "str"),
            }
        )
        questions = questions[questions["text"] != ""].reset_index(drop=True)
        if questions.empty or self.concepts.empty:
            return self._tagged("question", pd.Index([], dtype="str"), pd.Series([], dtype=int))
        courses = self.dataset.tables.get("course_questions")
        if courses is not None:
            courses = as_text(courses[["course_id", "question_id"]])
        tags = tag_questions(self.corpus, self.concepts, self.tags, questions, courses)
        return self._tagged("question", pd.Index(tags["question_id"]), tags["concept"])

    @cached_property
    def course_concepts(self) -> pd.DataFrame:
        parts = [text_frame("course_id", "concept_id")]
        for kind, tags in (("video", self.video_concepts), ("question", self.question_concepts)):
            if (listed := self.dataset.tables.get(f"course_{kind}s")) is not None:
                items = as_text(listed[["course_id", f"{kind}_id"]])
                taught = items.merge(tags[[f"{kind}_id", "concept_id"]])
                parts.append(taught[["course_id", "concept_id"]])
        return self._with_own("course_concepts", stacked(parts).drop_duplicates())

    @cached_property
    def tagged_dataset(self) -> Dataset:
        """The dataset with this run's tags, through which views and answers reach concepts."""
        names = ("video_concepts", "question_concepts")
        tags = {name: getattr(self, name)[list(TABLES[name].ids)] for name in names}
        return Dataset.from_checked({**self.dataset.tables, **tags}, known=self.dataset.ids)

    @cached_property
    def prerequisites(self) -> pd.DataFrame:
        inferred = text_frame(*EDGE_COLUMNS)
        if len(self.concepts) > 1:
            release_unused()
            inferred = infer_prerequisites(
                self.tagged_dataset, self.corpus, self.concepts, self.mentions, self.tags
            ).round({"confidence": 3})
        inferred = inferred[~are_in(inferred, self.ownership.removed["prerequisites"], ENDS)]
        return join_edges(self._own("prerequisites"), inferred, edited_edges(self.listing))

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """All the concept tables as text, with each row's origin."""
        tables = {name: getattr(self, name) for name in CONCEPT_TABLES if name != "concepts"}
        concepts = self.listing.rows()
        # The user's own table is left alone. A loaded folder names the stand-ins all the same.
        if not self.ownership.is_supplied:
            names = stacked([self.dataset.stand_ins("video"), self.dataset.stand_ins("question")])
            used = stacked([self.video_concepts, self.question_concepts])["concept_id"]
            is_wanted = names["concept_id"].isin(used) & ~are_in(names, concepts, ["concept_id"])
            names = names.loc[is_wanted, ["concept_id", "name"]]
            names["name"] = escape_formulas(names[["name"]])["name"]  # teachers open this table
            concepts = stacked([concepts, names.assign(**{ORIGIN: STAND_IN})])
        return {"concepts": concepts, **tables}

    def record(self, written: Mapping[str, pd.DataFrame]) -> Record:
        """What the next run needs to know, if the folder now holds the `written` tables."""
        known = _distinct([self._terms, self.listing.made_by_edits(), self._known])
        terms = {"last": self._terms, "all": known}
        return Record(dict(written), self.ownership.own, self.ownership.removed, terms, self._top)

    def stand_in_count(self, kind: ItemKind) -> int:
        """How many videos or questions have no tag."""
        return int((self.tables[f"{kind}_concepts"][ORIGIN] == STAND_IN).sum())

    def _tagged(self, kind: ItemKind, items: pd.Index, concepts: pd.Series) -> pd.DataFrame:
        """The user's tags, the inferred ones, and a stand-in for each item that has neither."""
        item = f"{kind}_id"
        concept_ids = self.concepts["concept_id"].array.take(concepts.to_numpy(int))
        found = as_text(pd.DataFrame({item: items, "concept_id": concept_ids}))
        rows = self._with_own(f"{kind}_concepts", found)
        stand_ins = self.dataset.stand_ins(kind)[[item, "concept_id"]]
        stand_ins = stand_ins[~stand_ins[item].isin(rows[item])]
        if kind == "video":
            stand_ins = stand_ins[~stand_ins[item].isin(not_offered(self.dataset))]
        targets = stand_ins["concept_id"].map(self.listing.target)
        is_merged = targets.notna() & (targets != stand_ins["concept_id"])
        if len(dropped := stand_ins["concept_id"][targets.isna()]):
            warn(
                f"A {kind} with no other concept keeps its stand-in, so {first_few(dropped)} "
                'cannot be dropped. Use "merge into" with the concept that it teaches.'
            )
        merged = stand_ins.assign(concept_id=targets, **{ORIGIN: FOUND})[is_merged]
        return stacked([rows, merged, stand_ins[~is_merged].assign(**{ORIGIN: STAND_IN})])

    def _with_own(self, name: str, found: pd.DataFrame) -> pd.DataFrame:
        """The user's rows of a table of pairs, and then the found ones that are wanted."""
        own, ids = self._own(name), TABLES[name].ids
        removed = self.ownership.removed[name]
        found = found[~are_in(found, stacked([own, removed]), ids)]
        if self.ownership.is_supplied:  # what the user alone has tagged is left as it is
            is_theirs = are_in(found, own, ids[:1])
            found = found[~is_theirs | are_in(found, self.ownership.found[name], ids[:1])]
        return stacked([own.assign(**{ORIGIN: OWN}), found.assign(**{ORIGIN: FOUND})])

    @cached_property
    def _ids_of_names(self) -> dict[str, str]:
        """The id of each concept that the user's tags and prerequisites call by its name."""
        stand_ins = stacked([self.dataset.stand_ins("video"), self.dataset.stand_ins("question")])
        known = {*self.concepts["concept_id"], *self.listing.targets, *stand_ins["concept_id"]}
        names = sorted(self.ownership.referenced - known)
        ids = self.listing.ids_of(names) if names else {}
        if unmatched := [name for name in names if name not in ids]:
            warn(
                f"Your own tables name {counted(len(unmatched), 'concept')} that the list lacks "
                f"({first_few(unmatched)}). Add each with {EDITS_FILE}, or correct its spelling."
            )
        return ids

    def _listed_id(self, concept: str) -> str | None:
        return self.listing.target(self._ids_of_names.get(concept, concept))

    def _own(self, name: str) -> pd.DataFrame:
        """The user's rows of a table, by id, as merging and dropping concepts leaves them."""
        own, table = self.ownership.own[name], TABLES[name]
        columns = [column for column in table.ids if table.types[column] == "concept"]
        is_changed = (
            own[columns].isin([*self.listing.targets, *self._ids_of_names]).any(axis="columns")
        )
        if not is_changed.any():
            return own
        own = own.assign(**{column: own[column].map(self._listed_id) for column in columns})
        is_void = own[columns].nunique(axis="columns") < len(columns)
        is_repeated = own.duplicated(list(table.ids)) | are_in(own, own[~is_changed], table.ids)
        is_removed = are_in(own, self.ownership.removed[name], table.ids)
        return as_text(own[~(is_changed & np.logical_or(is_void, is_repeated | is_removed))])


def _distinct(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Each concept once, as the first frame that has it names it."""
    return stacked([text_frame(*TERM_COLUMNS), *frames])[TERM_COLUMNS].drop_duplicates("concept_id")

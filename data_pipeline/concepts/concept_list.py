"""The list of concepts: the user's and the found ones, under lasting ids, as the edits leave it."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

import pandas as pd

from data_pipeline.base.messages import first_few
from data_pipeline.concepts import edits as actions
from data_pipeline.concepts.corpus import Corpus, term_key
from data_pipeline.concepts.edits import Edit
from data_pipeline.concepts.mentions import find_mentions
from data_pipeline.concepts.ownership import Ownership
from data_pipeline.concepts.rows import EDIT, FOUND, ORIGIN, OWN, as_text, stacked
from data_pipeline.concepts.spelling import KEYED_BY_WORDS

Row = dict[str, str]
TERM_COLUMNS = ["concept_id", "name", "aliases"]


def with_lasting_ids(terms: pd.DataFrame, known: pd.DataFrame, languages: set[str]) -> pd.DataFrame:
    """Give each term the id that it had before, if the new text has changed its name or aliases."""
    ids = terms["concept_id"].tolist()
    earlier, taken = set(known["concept_id"]), set(ids)
    by_name, by_alias = _by_key(_records(known))
    by_stems = defaultdict(list)
    stemmed = sorted(languages.difference(KEYED_BY_WORDS))
    for row, language in product(_records(known), stemmed):
        by_stems[language, term_key(_name(row), language)].append(row["concept_id"])
    for place, row in enumerate(_records(terms)):
        if row["concept_id"] in earlier:
            continue
        key = term_key(_name(row))
        candidates = [*by_name.get(key, ()), *by_alias.get(key, ())]
        candidates += [one for alias in _aliases(row) for one in by_name.get(term_key(alias), ())]
        for language in stemmed:
            candidates += by_stems[language, term_key(_name(row), language)]
        if free := [one for one in candidates if one not in taken]:
            ids[place] = free[0]
            taken.add(free[0])
    return as_text(terms.assign(concept_id=ids))


class ConceptList:
    """The concepts of one run, best first.

    Attributes:
        targets: What became of each merged concept, and None for each dropped one.
        edges: The edits on prerequisites, each with its prerequisite's id and its concept's.
    """

    def __init__(self, ownership: Ownership, terms: pd.DataFrame, known: pd.DataFrame) -> None:
        self.targets: dict[str, str | None] = {}
        self.edges: list[tuple[Edit, str, str]] = []
        scores = terms.set_index("concept_id")
        self._scores = scores.reindex(columns=["score", "tag_offset"]).astype(float)
        self._known = {row["concept_id"]: row for row in _records(known)}
        self._columns = [*ownership.own["concepts"].columns]
        if not ownership.is_supplied:
            self._columns = list(dict.fromkeys([*TERM_COLUMNS, *self._columns]))
        self._repeats = ownership.own["concepts"].pipe(
            lambda own: own[own.duplicated("concept_id")]
        )
        own = _records(
            ownership.own["concepts"].drop_duplicates("concept_id").assign(**{ORIGIN: OWN})
        )
        listed = set(terms["concept_id"])
        # The user's concept has the place of the term that it is, and otherwise comes first.
        self._rows = {row["concept_id"]: row for row in own if row["concept_id"] not in listed}
        if not ownership.is_supplied:
            found = _records(terms[TERM_COLUMNS].assign(**{ORIGIN: FOUND}))
            self._rows |= {row["concept_id"]: row for row in found}
            for concept in sorted(ownership.referenced & self._known.keys() - self._rows.keys()):
                self._rows[concept] = self._known[concept] | {ORIGIN: FOUND}
        self._rows |= {row["concept_id"]: row for row in own}
        for concept in ownership.removed["concepts"]["concept_id"]:
            self._drop(concept)
        self._merge_namesakes(own)
        self._by_name: dict[str, list[str]] = {}
        self._by_alias: dict[str, list[str]] = {}

    def rows(self) -> pd.DataFrame:
        """The table `concepts`, with each row's origin."""
        rows = pd.DataFrame(self._listed(), columns=None if self._listed() else [ORIGIN])
        repeats = self._repeats[~self._repeats["concept_id"].isin(self.targets)]
        frames = [pd.DataFrame(columns=self._columns), rows, repeats.assign(**{ORIGIN: OWN})]
        return stacked(frames)

    def terms(self) -> pd.DataFrame:
        """The concepts as they are sought in the text, where a renamed one has its first name.

        A found one has the `score` and `tag_offset` of its term.
        """
        rows = [dict(row) for row in self._listed()]
        for row in rows:
            if (first := self._known.get(row["concept_id"])) and _name(first) != _name(row):
                _add_aliases(row, [_name(first), *_aliases(first)])
        terms = as_text(pd.DataFrame(rows).reindex(columns=[*TERM_COLUMNS, "description"]))
        names = terms["name"].where(terms["name"] != "", terms["concept_id"])
        return terms.assign(name=names).join(self._scores, on="concept_id")

    def made_by_edits(self) -> pd.DataFrame:
        """The concepts that only an edit names, as it first named them."""
        rows = [self._known[one] for one, row in self._rows.items() if row[ORIGIN] == EDIT]
        return as_text(pd.DataFrame(rows, columns=TERM_COLUMNS))

    def target(self, concept: str) -> str | None:
        """The id that a concept has after all merges, or None if it is dropped."""
        while concept in self.targets:
            if (merged := self.targets[concept]) is None:
                return None
            concept = merged
        return concept

    def ids_of(self, phrases: Iterable[str]) -> dict[str, str]:
        """The id of each phrase that is one listed concept's id, name or alias."""
        self._index()
        matches = {phrase: self._matches(phrase) for phrase in phrases}
        ids = {
            phrase: self.target(found[0]) for phrase, found in matches.items() if len(found) == 1
        }
        return {phrase: one for phrase, one in ids.items() if one is not None and one in self._rows}

    def apply(self, edits: Sequence[Edit], corpus: Corpus, other_ids: pd.Index) -> None:
        """Obey the edits in order. They may also name a phrase of the text, or an id elsewhere."""
        if not edits:
            return
        self._index()
        new = {phrase for edit in edits for phrase in edit.phrases if not self._matches(phrase)}
        for phrase in new.intersection(other_ids):
            self._known[phrase] = {"concept_id": phrase}
        added = {term_key(edit.concept) for edit in edits if edit.action == actions.ADD}
        allowed = added | _keys_in_text(corpus, sorted(new - self._known.keys()))
        for edit in edits:
            self._obey(edit, *(self._resolve(edit, phrase, allowed) for phrase in edit.phrases))

    def _merge_namesakes(self, own: list[Row]) -> None:
        """Let each found term give way to the user's concept of the same name."""
        found = [row for row in self._listed() if row[ORIGIN] == FOUND]
        by_name = (
            _by_key(row for row in own if row["concept_id"] not in self.targets)[0] if found else {}
        )
        for row in found:
            if namesakes := by_name.get(term_key(_name(row))):
                self._merge(row["concept_id"], namesakes[0])

    def _obey(self, edit: Edit, concept: str, other: str = "") -> None:
        if edit.action == actions.ADD:
            if self.target(concept) is None:
                del self.targets[concept]
            aliases = [alias.strip() for alias in edit.other.split("|") if alias.strip()]
            self._named(self._listing(concept), aliases)
        elif edit.action == actions.DROP:
            self._drop(concept)
        elif edit.action == actions.RENAME:
            self._rename(self._listing(concept), edit.other)
        elif edit.action == actions.MERGE:
            self._merge(concept, other)
        else:
            if edit.action == actions.NEEDS:
                self._listing(concept)
                self._listing(other)
            self.edges.append((edit, other, concept))

    def _listed(self) -> list[Row]:
        return [row for concept, row in self._rows.items() if concept not in self.targets]

    def _listing(self, concept: str) -> Row:
        """A concept's row, which is added to the list if this run did not find it."""
        if concept not in self._rows:
            self._rows[concept] = self._known[concept] | {ORIGIN: EDIT}
        return self._rows[concept]

    def _drop(self, concept: str) -> None:
        self.targets[concept] = None

    def _rename(self, row: Row, name: str) -> None:
        old, row["name"] = _name(row), name
        row["aliases"] = "|".join(alias for alias in _aliases(row) if alias != name)
        _add_aliases(row, [old])
        # New text may bring a term of the name that the teacher chose. It is the same concept.
        for namesake in self._by_name.get(term_key(name), ()):
            is_found = namesake in self._rows and self._rows[namesake][ORIGIN] == FOUND
            if is_found and namesake not in self.targets:
                self._merge(namesake, row["concept_id"])
        self._by_name[term_key(name)] = [row["concept_id"]]

    def _merge(self, concept: str, into: str) -> None:
        if concept != into:
            merged = self._listing(concept)
            # A stand-in that is known only by its id has no name to pass on.
            is_unnamed = _name(merged) == concept and concept.startswith(("video:", "question:"))
            _add_aliases(
                self._listing(into), [] if is_unnamed else [_name(merged), *_aliases(merged)]
            )
            self.targets[concept] = into

    def _named(self, row: Row, aliases: list[str]) -> None:
        _add_aliases(row, aliases)
        for alias in aliases:
            self._by_alias.setdefault(term_key(alias), [row["concept_id"]])

    def _index(self) -> None:
        """Index the names. Those of this run's concepts hide those of earlier runs'."""
        if not self._by_name:
            for rows in (self._known, self._rows):
                by_name, by_alias = _by_key(rows.values())
                for key in by_alias:
                    self._by_name.pop(key, None)
                self._by_name |= by_name
                self._by_alias |= by_alias

    def _matches(self, phrase: str) -> list[str]:
        if phrase in self._rows:
            return [phrase]
        key = term_key(phrase)
        found = self._by_name.get(key) or self._by_alias.get(key, [])
        exact = [one for one in found if _name(self._rows.get(one) or self._known[one]) == phrase]
        return exact or found or ([phrase] if phrase in self._known else [])

    def _resolve(self, edit: Edit, phrase: str, allowed: set[str]) -> str:
        """The id that a phrase has once earlier lines have been obeyed."""
        found = self._matches(phrase)
        if len(found) > 1:
            raise edit.refused(
                f'several concepts are called "{phrase}". Give an id: {first_few(found)}.'
            )
        if found:
            concept = found[0]
            while (merged := self.targets.get(concept)) is not None:
                concept = merged
            return concept
        key = term_key(phrase)
        if key not in allowed or not key:
            near = difflib.get_close_matches(phrase, map(_name, self._listed()), 1)
            hint = f' Did you mean "{near[0]}"?' if near else ""
            raise edit.refused(
                f'no concept is called "{phrase}", and the text never says it.{hint} Correct it, '
                f'or add the line "{phrase},add".'
            )
        concept = "-".join(key.split())
        while concept in self._rows or concept in self._known:
            concept += "_"
        self._known[concept] = {"concept_id": concept, "name": phrase, "aliases": ""}
        self._by_name[key] = [concept]
        return concept


def _keys_in_text(corpus: Corpus, phrases: list[str]) -> set[str]:
    if not phrases:
        return set()
    sought = pd.DataFrame({"concept_id": phrases, "name": phrases, "aliases": ""})
    return {term_key(phrases[row]) for row in find_mentions(corpus, sought)["concept"].unique()}


def _records(frame: pd.DataFrame) -> list[Row]:
    return [dict(zip(frame.columns, row, strict=True)) for row in frame.to_numpy(object)]


def _name(row: Mapping[str, str]) -> str:
    return row.get("name") or row["concept_id"]


def _aliases(row: Mapping[str, str]) -> list[str]:
    return [alias.strip() for alias in row.get("aliases", "").split("|") if alias.strip()]


def _add_aliases(row: Row, names: list[str]) -> None:
    if new := [name for name in names if name not in (_name(row), *_aliases(row))]:
        row["aliases"] = "|".join(dict.fromkeys([*_aliases(row), *new]))


def _by_key(rows: Iterable[Row]) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The ids of the concepts that have each name, and each alias, in any of its forms."""
    by_name, by_alias = defaultdict(list), defaultdict(list)
    for row in rows:
        by_name[term_key(_name(row))].append(row["concept_id"])
        for key in dict.fromkeys(map(term_key, _aliases(row))):
            by_alias[key].append(row["concept_id"])
    return dict(by_name), dict(by_alias)

"""What a data folder holds, what it can do, and what looks wrong in it."""

import difflib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from data_pipeline.base.messages import InputError, collected_notes, counted, first_few
from data_pipeline.base.output import check_unmixed
from data_pipeline.concepts.edits import is_edits_file
from data_pipeline.graph.metapaths import CONCEPT_METAPATHS, LEARNER_METAPATHS, lacking
from data_pipeline.graph.network import Network, build_network
from data_pipeline.tables import aliases, reading
from data_pipeline.tables.dataset import Data, Dataset, load, read_folder, read_frames
from data_pipeline.tables.exclusions import Exclusions
from data_pipeline.tables.problems import Finding, problems_in
from data_pipeline.tables.schema import (
    CAPTIONS_FOLDER,
    CLASS_TABLES,
    KINDS,
    TABLES,
    VECTORS_FILE,
    DateOrder,
)

UNREADABLE = "unreadable"


def inspect(
    data: Data, dates: DateOrder | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Describe what a platform's tables hold, what they can do, and what looks wrong in them.

    Args:
        data: A data folder, DataFrames keyed by table name, or a `Dataset`.
        dates: The order of day, month and year, where the dates do not settle it.
        encoding: The encoding of text files that are not in UTF-8.

    Returns:
        The columns section, item and value. The sections are tables, ids, concepts, metapaths,
        commands, problems and unreadable. A file that cannot be read is listed in the last, and
        the rest are described without it.
    """
    problems: list[Finding] = []
    unreadable: list[Finding] = []
    excluded = Exclusions()
    if isinstance(data, str | os.PathLike) and Path(data).is_dir():
        given, problems, unreadable = _read_readable_files(Path(data), dates, encoding)
        excluded = Exclusions.load(Path(data))
    else:
        with collected_notes() as notes:
            given = read_frames(data, dates) if isinstance(data, Mapping) else load(data)
        problems = [("reading", note) for note in notes]
    dataset = given.with_learners_resolved(excluded)
    files = [name for name, _ in unreadable]
    lost = {reading.table_of(Path(name)) for name in files}
    # Without a table that is only unreadable, videos would be taken for concepts.
    network = None if "video_concepts" in lost else _network(dataset, problems)
    commands = list(_commands(dataset, network))
    if needed := [name for name in files if reading.table_of(Path(name)) not in CLASS_TABLES]:
        commands = [
            (names, _verdict(f"{first_few(needed)} cannot be read")) for names, _ in commands
        ]
    sections = {
        "tables": [*_tables(dataset), *_aliases(given)],
        "ids": [(f"{kind}s", f"{dataset.size(kind):,}") for kind in KINDS if dataset.size(kind)],
        "concepts": _concepts(dataset, network, lost),
        "metapaths": _metapaths(network),
        "commands": commands,
        "problems": [*problems, *problems_in(dataset)],
        UNREADABLE: unreadable,
    }
    rows = [(section, *finding) for section, findings in sections.items() for finding in findings]
    return pd.DataFrame(rows, columns=["section", "item", "value"])


def _read_readable_files(
    folder: Path, dates: DateOrder | None, encoding: str | None
) -> tuple[Dataset, list[Finding], list[Finding]]:
    """The tables that can be read, the problems met in reading them, and the others' errors."""
    check_unmixed(folder)
    candidates = reading.candidate_files(folder)
    notes: dict[Path, list[str]] = {}
    errors: dict[Path, InputError] = {}

    @contextmanager
    def recorded(path: Path) -> Iterator[None]:
        try:
            with collected_notes() as notes[path]:
                yield
        except InputError as error:
            errors[path] = error

    files = {name: paths[0] for name, paths in candidates.items()}
    dataset = read_folder(folder, files, dates, encoding, recorded)
    problems = list(_unread_files(folder, candidates))
    for path in dataset.files:
        problems += [(path.name, note.removeprefix(str(path)).lstrip(": ")) for note in notes[path]]
    unreadable = [(path.name, str(errors[path])) for path in dataset.files if path in errors]
    with collected_notes() as skipped:
        dataset = dataset.with_captions()
    return dataset, [*problems, *((CAPTIONS_FOLDER, note) for note in skipped)], unreadable


def _unread_files(folder: Path, candidates: dict[str, list[Path]]) -> Iterator[Finding]:
    """Second files for one table, and files whose names are nearly a table's."""
    for name, paths in candidates.items():
        if len(paths) > 1:
            listed = " and ".join(path.name for path in paths)
            yield name, f"{listed} are files for one table, so commands stop. Keep one."
    known = {
        VECTORS_FILE,
        "concepts.html",
        "indicators.csv",
        *(p.name for ps in candidates.values() for p in ps),
    }
    for path in sorted(folder.iterdir()):
        is_unread = path.name not in known and not is_edits_file(path)
        if is_unread and not path.name.startswith((".", "~$")) and path.is_file():
            for near in difflib.get_close_matches(path.name.lower().split(".")[0], TABLES, 1):
                yield path.name, f"is not read. If it is {near}, save it as {near}.csv."


def _network(dataset: Dataset, problems: list[Finding]) -> Network | None:
    try:
        return build_network(dataset) if dataset.has("views") or dataset.has("clicks") else None
    except InputError as error:
        problems.append(("recommending", str(error)))
        return None


def _tables(dataset: Dataset) -> Iterator[Finding]:
    for name, rows in dataset.tables.items():
        facts = [counted(len(rows), "row")]
        if TABLES[name].holds_events and len(rows):
            facts.append(counted(rows["user_id"].nunique(), "learner"))
            if dataset.clock(name) == "timestamp":
                first, last = rows["timestamp"].agg(["min", "max"])
                facts.append(f"{first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC")
            else:
                facts.append("undated, " + ("by order" if "order" in rows else "in row order"))
        if "correct" in rows and len(rows):
            facts.append(f"{rows['correct'].mean():.1%} correct")
        if "passed" in rows and len(rows):
            facts.append(f"{rows['passed'].mean():.1%} passed")
        yield name, ", ".join([*facts, *_links_and_dates(rows)])
    if dataset.concept_vectors is not None:
        yield "concept_vectors", "{:,} vectors of length {}".format(*dataset.concept_vectors.shape)


def _links_and_dates(rows: pd.DataFrame) -> Iterator[str]:
    now = pd.Timestamp.now("UTC").tz_localize(None)
    tests: dict[str, tuple[str, Callable[[pd.Series], pd.Series]]] = {
        "url": ("with a link", lambda links: links != ""),
        "offered": ("not offered", lambda offered: ~offered),
        "opens": ("not yet open", lambda opens: opens > now),
        "closes": ("closed", lambda closes: closes <= now),
        "due": ("with a due date", pd.notna),
        "left": ("withdrawn", pd.notna),
    }
    for column, (what, test) in tests.items():
        if column in rows and (count := int(test(rows[column]).sum())):
            yield f"{count:,} {what}"


def _aliases(given: Dataset) -> Iterator[Finding]:
    if (rows := given.tables.get(aliases.TABLE)) is not None:
        learners = counted(rows["user_id"].nunique(), "learner")
        yield aliases.TABLE, f"{counted(len(rows), 'row')}, {learners}, applied to every table"


def _concepts(
    dataset: Dataset, network: Network | None, lost: set[str | None]
) -> Iterator[Finding]:
    for events, kind in (("views", "video"), ("answers", "question")):
        if dataset.has(events) and dataset.has(f"{kind}_concepts"):
            used, carrying = (
                dataset.indices(t, f"{kind}_id") for t in (events, f"{kind}_concepts")
            )
            tagged = np.isin(used, carrying)
            yield f"{events} that carry a concept", f"{tagged.mean():.1%}"
        elif dataset.has(events) and f"{kind}_concepts" not in lost:
            yield (
                f"{events} that carry a concept",
                f"none is tagged: each {kind} stands for its own",
            )
    if dataset.has("answers") and (dataset.has("views") or dataset.has("clicks")):
        yield "shared by videos and questions", f"{_shared_concepts(dataset):,}"
    if network is not None:
        learners = counted(int(np.count_nonzero(np.bincount(network.steps.learner))), "learner")
        yield "steps to a new concept", f"{len(network.steps):,}, by {learners}"


def _shared_concepts(dataset: Dataset) -> int:
    studied = np.r_[tuple(dataset.named(t, "concept_id") for t in ("video_concepts", "clicks"))]
    return len(np.intersect1d(studied, dataset.indices("question_concepts", "concept_id")))


def _metapaths(network: Network | None) -> Iterator[Finding]:
    if network is not None:
        for metapath in LEARNER_METAPATHS + CONCEPT_METAPATHS:
            yield metapath, _verdict(lacking(network, metapath))


def _commands(dataset: Dataset, network: Network | None) -> Iterator[Finding]:
    untrainable = None if network is not None else "needs usable views or clicks"
    stepless = untrainable
    if network is not None and not len(network.steps):
        stepless = "no learner meets a new concept after their first"
    undated = None if network is not None and network.clock == "timestamp" else "needs timestamps"
    untraceable = None if dataset.has("answers") else "needs answers"
    unshared = None if _shared_concepts(dataset) else "videos and questions share no concept"
    has_text = "text" in dataset.tables.get("questions", ())
    has_words = dataset.has("transcripts")
    yield (
        "concepts, prerequisites",
        _verdict(None if has_words else "needs transcripts or captions"),
    )
    yield "train, recommend, plan, serve", _verdict(untrainable)
    yield "evaluate, ablate, tune, split", _verdict(stepless)
    yield "evaluate --split period or replay", _verdict(stepless or undated)
    yield "kt train, evaluate, predict, mastery", _verdict(untraceable)
    yield "kt bloom", _verdict(None if has_text else "needs questions with text")
    yield "plan --tracer", _verdict(untrainable or untraceable or unshared)
    yield "cluster", _verdict(untrainable and untraceable and "needs views, clicks or answers")


def _verdict(obstacle: str | None) -> str:
    return f"no: {obstacle}" if obstacle else "usable"

"""Erasing learners from a data folder, whichever command or person wrote it."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from data_pipeline.base.messages import InputError
from data_pipeline.base.output import FolderChange, changing_folder
from data_pipeline.importers import erasing, users_files
from data_pipeline.importers.folder import folder_aliases
from data_pipeline.importers.job import ImportJob
from data_pipeline.importers.journal import COMMAND, Journal
from data_pipeline.importers.selection import RowFilters
from data_pipeline.tables import exclusions, reading
from data_pipeline.tables.exclusions import Exclusions
from data_pipeline.tables.schema import JOURNAL_FOLDER


class LockedFolder:
    """A data folder to erase learners from. Made by `locked_folder`.

    Attributes:
        aliases: The user_id of each alias that the folder knows.
        problems: After `erase`, the files that still hold the learners' rows.
    """

    def __init__(self, change: FolderChange, job: ImportJob) -> None:
        self._change, self._job, self.place = change, job, str(change.folder)
        self._recorded = dict(change.recorded), set(change.unedited)
        self._is_imported = (change.writer or "").partition(" ")[0] == COMMAND
        self._journal = Journal(change, job)
        self.aliases = folder_aliases(job, self._journal, users_files.find(change))
        self.problems: list[str] = []

    def erase(self, user_ids: Collection[str]) -> set[str]:
        """Stage the folder without these learners, bar them from it, and say who was there."""
        change, job, journal = self._change, self._job, self._journal
        excluded = Exclusions.load(change.folder)
        excluded.add(user_ids)
        for source in journal.sources:
            # The accounts of xAPI are found by the sites of their events.
            if events := journal.files(source).get("events"):
                job.value("CREATE TABLE events AS FROM read_parquet(?)", str(events))
                job.db.execute("ALTER TABLE events ADD IF NOT EXISTS site VARCHAR")
            erasing.erase_from_sources(job, journal, source, excluded, self.aliases)
            job.db.execute("DROP TABLE IF EXISTS events")
        change.recorded, change.unedited = self._recorded
        for name, path in self._tables():
            erased = erasing.erase_from_table(job, change, name, path, excluded, self.aliases)
            self.problems += erased.problems
        excluded.save(change.staged)
        change.replaced.add(exclusions.FILE)
        change.kept = {name for name in change.recorded if not name.startswith(JOURNAL_FOLDER)}
        change.keeps_writer = True
        if self._is_imported:
            journal.close()
        else:
            change.unrecorded.add(exclusions.FILE)
        return {one for one in user_ids if excluded.any_found([one])}

    def _tables(self) -> Iterator[tuple[str, Path]]:
        folder = self._change.folder
        for name, paths in reading.candidate_files(folder).items():
            yield from ((name, path) for path in paths)
        if (folder / "indicators.csv").is_file():
            yield "indicators", folder / "indicators.csv"


@contextmanager
def locked_folder(folder: Path, encoding: str | None = None) -> Iterator[LockedFolder]:
    """Lock a data folder. What the block erases is published when it ends."""
    if not folder.is_dir() or not reading.candidate_files(folder):
        raise InputError(f"{folder} is not a data folder. Give one with tables such as views.csv.")
    with (
        tempfile.TemporaryDirectory() as scratch,
        changing_folder(folder, "forget", [folder]) as change,
    ):
        job = ImportJob([], folder, Path(scratch), RowFilters(), encoding=encoding)
        with job.db:
            yield LockedFolder(change, job)

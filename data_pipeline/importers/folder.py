"""The folder that an import fills: what in it is the user's, and what to run on it."""

import shlex
from contextlib import suppress
from pathlib import Path

import pandas as pd

from data_pipeline import reading
from data_pipeline.importers import journal
from data_pipeline.importers.intake import Intake
from data_pipeline.importers.selection import EXCLUDED, Selection
from data_pipeline.importers.tally import Tally
from data_pipeline.messages import InputError, log
from data_pipeline.output import check_folder
from data_pipeline.schema import TABLES


def check(out: Path, sources: list[Path], command: str, append: bool) -> None:
    """Refuse a folder that the import may not fill, before the source is read."""
    if not sources:
        raise InputError("There is no source. Name a file or a folder.")
    if any(out.resolve() == source.resolve() for source in sources):
        raise InputError(f"{out} is the source, which is never changed. Choose another --out.")
    ours = check_folder(out, command, adding=append)
    if append and ours and journal.EVENTS_FILE not in ours:
        raise InputError(
            f"{out / journal.EVENTS_FILE} is missing or damaged, so earlier events would be lost. "
            "Restore it, or import all the logs into a new folder."
        )


def users_tables(intake: Intake, command: str, append: bool) -> set[str]:
    """The tables whose files the user added or edited. Those stay as they are."""
    if not intake.out.is_dir():
        return set()
    ours = check_folder(intake.out, command, adding=append)
    theirs = {
        name: path
        for name, paths in reading.candidate_files(intake.out).items()
        for path in paths
        if path.name not in ours
    }
    for name, path in theirs.items():
        if intake.size(name) and TABLES[name].holds_events:
            raise InputError(
                f"{path} was added or edited by hand, and the import has {name} of its own to "
                "write. Move that file away, or choose another folder."
            )
        if intake.size(name):
            log.warning(f"{path} is yours, so it stays in place of the source's {name}.")
        if intake.selection.excluded and "user_id" in TABLES[name].ids:
            with suppress(InputError):
                learners = reading.read_table(path, TABLES[name], intake.dates)["user_id"]
                if learners.isin(intake.selection.excluded).any():
                    log.warning(f"{path} is yours and still names excluded learners. Edit it.")
    return set(theirs)


def conclude(out: Path, tally: Tally, selection: Selection, erased_before: bool) -> pd.DataFrame:
    """Say what the import did and what to run next, and return the counts.

    `erased_before`: an earlier night may have dropped the excluded, so none need be found.
    """
    if selection.excluded and not (tally.skipped[EXCLUDED] or erased_before):
        log.warning("Nobody in --exclude-users was found. It takes user_id values, not names.")
    data, tables = shlex.quote(str(out)), reading.candidate_files(out)
    commands = [f"ackrec inspect {data}"]
    if "views" in tables or "clicks" in tables:
        commands.append(f"ackrec train {data} --out model.ackrec")
    if "answers" in tables:
        commands.append(f"ackrec kt train {data} --out tracer.ackrec")
    log.info("\n".join([tally.summary(), "Next:", *(f"  {command}" for command in commands)]))
    return tally.frame()

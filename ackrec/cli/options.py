"""Arguments and options that several commands share."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from data_pipeline.base.messages import InputError
from data_pipeline.tables.schema import DateOrder

if TYPE_CHECKING:
    from ackrec.tracing.tracer import Tracer

DataFolder = Annotated[Path, typer.Argument(metavar="DATA", help="A folder of tables.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `ackrec train`.")]
TracerOption = Annotated[
    Path | None,
    typer.Option("--tracer", metavar="TRACER", help="A file from `ackrec kt train`, for mastery."),
]
MODEL_HELP = "ackrec, ackrec-paper, or a baseline such as popularity, ease, markov or sasrec."
Activity = Annotated[
    Literal["views", "clicks"] | None,
    typer.Option(help="Use only this table, where views and clicks share no clock."),
]
Dates = Annotated[DateOrder | None, typer.Option(help="How to read a date such as 01/02/2024.")]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Of text that is not Unicode, such as gbk or windows-1252."),
]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE.toml", help="Settings, with a section per model.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="One setting; MODEL.KEY for one model only."),
]
Resume = Annotated[bool, typer.Option("--resume", help="Go on from an interrupted run.")]
Shard = Annotated[str | None, typer.Option(metavar="I/N", help="Only share I of N of the whole.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
OutFolder = Annotated[
    Path, typer.Option("--out", metavar="DIR", help="A new or empty folder, or an earlier run's.")
]
OutFile = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", help="A .csv, .jsonl or .parquet file.")
]
Users = Annotated[
    list[str] | None, typer.Option("--user", metavar="ID", help="A learner; may be repeated.")
]
History = Annotated[
    Path | None,
    typer.Option(metavar="DATA", help="A folder of new activity, added to what the model holds."),
]
Courses = Annotated[
    list[str] | None,
    typer.Option("--course", metavar="ID", help="Only from this course; may be repeated."),
]
OwnCourses = Annotated[
    bool, typer.Option("--own-courses", help="Only from each learner's own courses.")
]
OtherCourses = Annotated[
    bool, typer.Option("--other-courses", help="Only what lies outside their own courses.")
]
Exclude = Annotated[
    list[str] | None, typer.Option(metavar="ID", help="Never this concept; may be repeated.")
]
AsOf = Annotated[
    str | None, typer.Option(metavar="TIME", help="Only what is open at this time; by default now.")
]
CatalogueFolder = Annotated[
    Path | None,
    typer.Option(
        "--catalogue",
        metavar="DATA",
        help="A folder whose present dates, links, names and `offered` replace the model's.",
    ),
]
LanguageCode = Annotated[
    str | None, typer.Option("--language", metavar="CODE", help="Of the reasons: en, zh.")
]
TranslationFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--translations",
        metavar="FILE.toml",
        help="Reasons in a further language; may be repeated.",
    ),
]


def given_settings(config: Path | None, overrides: list[str] | None) -> dict[str, Any]:
    """The settings of `--config`, with those of `--set` over them."""
    from ackrec.settings import read_settings

    settings, given = read_settings(config), []
    for override in overrides or ():
        key, equals, text = override.partition("=")
        if not equals:
            raise InputError(f'--set {override} has no value. Write it like "--set dim=64".')
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text.strip()
        model, _, key = key.strip().rpartition(".")
        given.append((model, key, value))
    # Those for every model go first, so that one for a single model overrides them.
    for model, key, value in sorted(given, key=lambda one: bool(one[0])):
        if not model:
            for section in settings.values():
                if isinstance(section, dict):
                    section.pop(key, None)
            settings[key] = value
        elif isinstance(settings.setdefault(model, {}), dict):
            settings[model][key] = value
        else:
            raise InputError(f"{model} is given both as a setting and as a model. Remove one.")
    return settings


def given_tracer(path: Path | None, device: str = "auto") -> "Tracer | None":
    """The tracer of `--tracer`. Without one, torch is not imported for it."""
    if path is None:
        return None
    from ackrec.tracing.tracer import Tracer

    return Tracer.load(path, device)


def score_files(given: list[str]) -> dict[str, str]:
    """The files of --scores NAME=FILE, by name."""
    files: dict[str, str] = {}
    for pair in given:
        name, _, file = pair.partition("=")
        if not name or not file:
            raise InputError(f'--scores {pair} needs a name and a file, as in "mine=scores.csv".')
        if name in files:
            raise InputError(f'--scores names "{name}" twice. Give each file a name of its own.')
        files[name] = file
    return files

"""Write the pages of docs/reference from the code: `make docs`.

Signatures come from the source text, and options from their declarations. Libraries print types and
help differently from one version to the next, and these pages must be the same everywhere.
"""

import ast
import inspect
import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

import ackrec
import ackrec.nn
from ackrec.classroom.initialisation import GroupSettings
from ackrec.cli.main import app
from ackrec.recommending.models import MODELS
from ackrec.tracing.models import TRACERS

FOLDER = Path(__file__).parent / "reference"
NOTICE = "<!-- Generated from the code by `make docs`. Do not edit. -->"
PACKAGES = ("ackrec", "data_pipeline")
WIDTH = 100
ABOUT_TYPES = """Every name in `ackrec.__all__`, and the results that they return. Methods and
attributes that no guide shows are for [extending ackrec](../extending.md), and may change.

| Type | Is |
| --- | --- |
| `Data` | A [data folder](../data.md)'s path, a dict of DataFrames by table name, or a `Dataset` |
| `Ids` | One id, or several |
| `GivenSettings` | A dict of [settings](../training.md#settings), or a TOML file's path |
| `Activity` | `"views"` or `"clicks"` |
| `DateOrder` | `"day-first"`, `"month-first"` or `"year-first"` |"""
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def pages() -> dict[str, str]:
    """The text of each page, by file name."""
    blocks = {
        "commands.md": commands_page(),
        "python.md": python_page(ackrec, ABOUT_TYPES),
        "nn.md": python_page(ackrec.nn, "[The guide](../nn.md) builds a model from these parts."),
        "settings.md": settings_page(),
    }
    return {
        name: "\n\n".join(filter(None, [NOTICE, *page])) + "\n" for name, page in blocks.items()
    }


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(escaped(cell) for cell in line)} |" for line in lines)


def escaped(cell: str) -> str:
    return cell.replace("|", r"\|")


def links(titles: Iterable[str]) -> str:
    anchors = {title: re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}
    return " ·\n".join(f"[`{title}`](#{anchor})" for title, anchor in anchors.items())


def commands_page() -> Iterator[str]:
    commands = dict(subcommands("ackrec", typer.main.get_command(app)))
    yield "# Commands"
    yield (
        "`ackrec COMMAND --help` prints the same, and `ackrec --version` the version. A command\n"
        "exits with 0 on success. It exits with 2 on bad input or a full disk, and after writing\n"
        "the rest of a study in which a model, setting or trial failed."
    )
    yield links(commands)
    for name, command in sorted(commands.items()):
        rows = list(option_rows(command))
        required = [usage.strip("`") for usage, default, _ in rows if default == "required"]
        yield f"## `{name}`"
        yield f"```text\n{' '.join([name, *required])} [OPTIONS]\n```"
        yield inspect.getdoc(inspect.unwrap(command.callback))
        yield table(["Argument or option", "Default", "Meaning"], rows)


def subcommands(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
        return
    for word, subcommand in sorted(command.commands.items()):
        yield from subcommands(f"{name} {word}", subcommand)


def option_rows(command: Any) -> Iterator[list[str]]:
    """Each argument or option as it is typed, such as `--top N`, with its default and help."""
    declared = inspect.signature(inspect.unwrap(command.callback), eval_str=True).parameters
    for parameter in command.params:
        kind, info = get_args(declared[parameter.name].annotation)
        value = info.metavar or "|".join(choices(kind)) or parameter.name.upper()
        if isinstance(info, typer.models.ArgumentInfo):
            usage = f"{value}..." if get_origin(kind) is list else value
        else:
            usage = parameter.opts[0] if kind is bool else f"{parameter.opts[0]} {value}"
        default = declared[parameter.name].default
        if default is inspect.Parameter.empty:
            yield [f"`{usage}`", "required", info.help]
        else:
            is_unset = default is None or default is False or default == ""
            yield [f"`{usage}`", "" if is_unset else f"`{default}`", info.help]


def choices(kind: Any) -> list[str]:
    """The values of a `Literal`, also of an optional one."""
    literals = [one for one in (kind, *get_args(kind)) if get_origin(one) is Literal]
    return [choice for literal in literals for choice in get_args(literal)]


def python_page(module: ModuleType, introduction: str) -> Iterator[str]:
    public = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
    yield f"# `{module.__name__}` in Python"
    yield introduction
    yield links(f"{module.__name__}.{name}" for name in public)
    for name, value in public.items():
        yield f"## `{module.__name__}.{name}`"
        yield from class_blocks(value) if inspect.isclass(value) else function_blocks(value)
    for result in result_classes(list(public.values())):
        yield f"## Result: `{result.__name__}`"
        yield from class_blocks(result)


def is_ours(value: Any) -> bool:
    return getattr(value, "__module__", "").startswith(PACKAGES)


def result_classes(public: list[Any]) -> list[type]:
    """The classes that public functions return, and that have no public name themselves."""
    returned = {one.__annotations__.get("return") for one in public if inspect.isfunction(one)}
    ours = [one for one in returned if inspect.isclass(one) and is_ours(one) and one not in public]
    return sorted(ours, key=lambda one: one.__name__)


def definition(value: Any) -> Any:
    """The syntax tree of a class or a function."""
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def class_blocks(kind: type) -> Iterator[str]:
    """A class with its attributes and methods, also those that it inherits from our own classes."""
    bases = [base for base in reversed(kind.__mro__) if is_ours(base)]
    members = {name: member for base in bases for name, member in vars(base).items()}
    statements = [statement for base in bases for statement in definition(base).body]
    attributes = [
        f"- `{ast.unparse(statement.target)}: {ast.unparse(statement.annotation)}`"
        for statement in statements
        if isinstance(statement, ast.AnnAssign)
        and not re.match(r"_|\w+: ClassVar", ast.unparse(statement))
    ]
    methods = dict.fromkeys(one.name for one in statements if isinstance(one, ast.FunctionDef))
    docstring = ast.get_docstring(definition(kind)) or ""
    yield markdown(docstring)
    if attributes and "Attributes:" not in docstring:
        yield "**Attributes**\n\n" + "\n".join(attributes)
    # The other classes are made by functions, and not by their users.
    if "__init__" in methods and kind.__module__.startswith("ackrec.nn"):
        yield from function_blocks(members["__init__"], kind.__name__)
    for name in methods:
        if not name.startswith("_"):
            yield f"### `{kind.__name__}.{name}`"
            yield from member_blocks(members[name])


def member_blocks(member: Any) -> Iterator[str]:
    if getter := getattr(member, "fget", None) or getattr(member, "func", None):
        node = definition(getter)
        yield f"A property of type `{ast.unparse(node.returns)}`."
        yield markdown(ast.get_docstring(node))
    else:
        yield from function_blocks(inspect.unwrap(member))


def function_blocks(function: Any, name: str | None = None) -> Iterator[str]:
    node = definition(function)
    declared = {one.arg: one for one in ast.walk(node.args) if isinstance(one, ast.arg)}
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name not in ("self", "cls"):
            annotation = Verbatim(ast.unparse(declared[parameter.name].annotation).strip("'"))
            parameters.append(parameter.replace(annotation=annotation, default=shown(parameter)))
    returns = "" if name else " -> " + ast.unparse(node.returns).strip("'")
    signature = f"{name or node.name}{inspect.Signature(parameters)}{returns}"
    if len(signature) > WIDTH:
        for parameter in parameters:
            signature = re.sub(
                rf"(?<=[( ])(\**{parameter.name}: )", r"\n    \1", signature, count=1
            )
        signature = signature.replace(", \n", ",\n").removesuffix(f"){returns}") + f",\n){returns}"
    yield f"```python\n{signature}\n```"
    yield markdown(ast.get_docstring(node))


class Verbatim(str):
    """Text that `inspect.Signature` prints without quotes."""

    def __repr__(self) -> str:
        return self


def shown(parameter: inspect.Parameter) -> Any:
    """A default as it is printed: a function by its name, since its repr holds an address."""
    default = parameter.default
    return Verbatim(default.__name__) if inspect.isroutine(default) else default


def markdown(docstring: str | None) -> str:
    """A docstring, with sections such as `Args:` as headings over lists."""
    text = re.sub(r"^([A-Z]\w+):\n", r"**\1**\n\n", docstring or "", flags=re.M)
    text = re.sub(r"^    ([\w*]+(?:, \w+)*): ", r"- `\1`: ", text, flags=re.M)
    return re.sub(r"^    ", "", text, flags=re.M)


def settings_page() -> Iterator[str]:
    settings = {name: model.Settings for name, model in {**MODELS, **TRACERS}.items()}
    settings["cluster"] = GroupSettings
    yield "# Settings"
    yield (
        "Every setting of each model, and of `ackrec cluster`. [Training](../training.md#settings)"
        "\nsays how to give one. Their meanings are in the guides to the\n"
        "[ACKRec models](../models.md), [baselines](../baselines.md#settings),\n"
        "[tracers](../tracing.md#settings) and [groups](../groups.md#what-is-chosen-for-you)."
        "\nAn unset one is worked out from the data or the split, as its guide says."
    )
    yield links(settings)
    for name, kind in settings.items():
        rows = [setting_row(key, field) for key, field in sorted(kind.model_fields.items())]
        yield f"## `{name}`"
        yield table(["Setting", "Default", "Allowed"], rows) if rows else "It has no settings."


def setting_row(key: str, field: FieldInfo) -> list[str]:
    default = "unset" if field.default is None else f"`{json.dumps(field.default)}`"
    allowed = [
        f"{sign} {getattr(constraint, bound):,}"
        for bound, sign in BOUNDS.items()
        for constraint in field.metadata
        if hasattr(constraint, bound)
    ]
    allowed += [f"`{choice}`" for choice in choices(field.annotation)]
    return [f"`{key}`", default, ", ".join(allowed)]


if __name__ == "__main__":
    for name, text in pages().items():
        (FOLDER / name).write_text(text, "utf-8")

"""The command that makes a report again."""

import json
import shlex
from collections.abc import Mapping

from ackrec.settings import Settings


def command_line(command: str, source: object, options: Mapping[str, object]) -> str:
    """In `options` a list repeats its option, True is a flag, and None or False is left out."""
    words = ["ackrec", *command.split(), source]
    for option, given in options.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None and value is not False:
                words += [option] if value is True else [option, value]
    return shlex.join(map(str, words))


def overrides(settings: Mapping[str, Settings]) -> list[str]:
    """What to give `--set` so that no settings file is needed."""
    return [
        f"{model}.{key}={json.dumps(value, ensure_ascii=False)}"
        for model, its in settings.items()
        for key, value in its.model_dump(mode="json", exclude_unset=True).items()
    ]

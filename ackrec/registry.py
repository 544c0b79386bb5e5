"""Model classes by name. It imports no large library, so that a command's help can list them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from inspect import isabstract
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeVar

from data_pipeline.base.messages import InputError, unknown

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from ackrec.settings import GivenSettings

M = TypeVar("M")
# A name is also a section of a settings file, and the MODEL of --set MODEL.KEY.
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")


class Registry(Mapping[str, type[M]]):
    """Maps a model's name to its class. An unknown name raises `InputError`.

    Args:
        noun: What messages call these models.
        package: The package that holds their modules.
        entries: For each name, the class or its "module:Class". A module is imported only when
            its model is asked for, since some need torch and PyG.
        base: The "module:Class" that a user's own model must extend.
        group: The group of entry points in which installed packages name their models. A model
            file holds only a name, so it can never choose what is imported.
    """

    def __init__(
        self,
        noun: str,
        package: str,
        entries: dict[str, str | type[M]],
        base: str | None = None,
        group: str | None = None,
    ) -> None:
        self.noun, self.package, self.entries = noun, package, entries
        self._base, self._group, self._built_in = base, group, frozenset(entries)

    def __getitem__(self, name: str) -> type[M]:
        if not isinstance(name, str):
            raise InputError(
                f"Give the {self.noun}'s name here, in place of this {type(name).__name__}."
                + " Register your own with ackrec.register_model." * bool(self._group)
            )
        if name in self.entries:
            entry = self.entries[name]
            return resolve_name(f"{self.package}.{entry}") if isinstance(entry, str) else entry
        if name in self._installed:
            return self._load(self._installed[name])
        remedy = " A model from another package needs that package installed, or registering."
        raise InputError(f"{unknown(self.noun, name, self)}{remedy * bool(self._group)}")

    def __contains__(self, name: object) -> bool:
        return name in self.entries or name in self._installed

    def __iter__(self) -> Iterator[str]:
        return iter({**self.entries, **self._installed})

    def __len__(self) -> int:
        return len(self.entries.keys() | self._installed.keys())

    def register(self, name: str, kind: type[M]) -> None:
        """Add a class for this process. It replaces any of that name but a built-in one."""
        self._check(name, kind)
        if name in self._built_in:
            raise InputError(f"{name} is a built-in {self.noun}. Choose another name.")
        self.entries[name] = kind

    @cached_property
    def _installed(self) -> dict[str, "EntryPoint"]:
        from importlib.metadata import entry_points

        return {one.name: one for one in entry_points(group=self._group)} if self._group else {}

    def _load(self, entry_point: "EntryPoint") -> type[M]:
        try:
            kind = entry_point.load()
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"The {self.noun} {entry_point.name} cannot be imported from {entry_point.value}: "
                f"{error}. Install its package again."
            ) from error
        self._check(entry_point.name, kind)
        return kind

    def _check(self, name: object, kind: object) -> None:
        from ackrec.settings import Settings

        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise InputError(
                f"{name!r} cannot name a {self.noun}. Use a letter, then letters, digits, - and _."
            )
        base = resolve_name(self._base) if self._base else object
        if not (isinstance(kind, type) and issubclass(kind, base)) or isabstract(kind):
            methods = " and ".join(sorted(getattr(base, "__abstractmethods__", ())))
            raise InputError(
                f"The {self.noun} {name} must be a class that extends ackrec.{base.__name__} and "
                f"defines {methods}. It is {kind!r}."
            )
        settings, space = getattr(kind, "Settings", None), getattr(kind, "search_space", {})
        if not (isinstance(settings, type) and issubclass(settings, Settings)):
            raise InputError(f"The Settings of {name} must extend ackrec.{base.__name__}.Settings.")
        for key in space.keys() - settings.model_fields.keys():
            raise InputError(f"The search_space of {name} has {key}. Add it to its Settings.")

    def settings(self, names: Iterable[str], given: "GivenSettings") -> dict[str, Any]:
        """Check the settings that a user gave, and return those of each named model."""
        from ackrec.settings import settings_for

        classes: dict[str, Any] = {name: self[name] for name in names}
        return settings_for({name: kind.Settings for name, kind in classes.items()}, given, self)

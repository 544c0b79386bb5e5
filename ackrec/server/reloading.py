"""The model files and the catalogue in use, and picking up new ones."""

import hashlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ackrec.recommending.catalogue import catalogue_files, read_catalogue
from ackrec.recommending.recommender import Recommender
from ackrec.server.service import Json, Service
from ackrec.wording import Catalogue
from data_pipeline.base.messages import InputError, log, warn
from data_pipeline.tables.schema import DateOrder

POLL_SECONDS = 0.5
_SWITCH_SECONDS = 0.0001


@dataclass
class _WatchedFile:
    path: Path
    load: Callable[[Path], Any]
    tried: tuple[int, ...] | None = None  # the stamp of the version last tried
    digest: str | None = None  # of the version in use
    is_stale: bool = False

    def files(self) -> list[Path]:
        return [self.path]

    def stamp(self) -> tuple[int, ...] | None:
        try:
            stats = [path.stat() for path in self.files()]
        except (OSError, InputError):
            return None
        each = ((stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats)
        return sum(each, ())

    def has_changed(self) -> bool:
        return self.stamp() != self.tried

    def read(self) -> tuple[Any, str]:
        # Stamped first, so that a file replaced during the load is loaded again.
        self.tried = self.stamp()
        loaded, digest = self.load(self.path), hashlib.sha256()
        for path in self.files():
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return loaded, digest.hexdigest()[:12]


@dataclass
class _WatchedCatalogue(_WatchedFile):
    """The catalogue tables of a data folder, which people also edit in place."""

    seen: tuple[int, ...] | None = None  # the stamp at the last look

    def files(self) -> list[Path]:
        tables = catalogue_files(self.path).values()
        return [
            file
            for table in tables
            for file in (sorted(table.rglob("*")) if table.is_dir() else [table])
            if file.is_file()
        ]

    def has_changed(self) -> bool:
        """Only once it is the same at two looks, since half a table would reopen courses."""
        before, self.seen = self.seen, self.stamp()
        return before == self.seen != self.tried


class ModelFiles:
    """Watches the files, and keeps a `service` of their latest usable versions.

    It is replaced in one step, and only by one that has already answered requests.
    """

    def __init__(
        self,
        model: Path,
        tracer: Path | None,
        catalogue: Path | None = None,
        languages: Catalogue | None = None,
        dates: DateOrder | None = None,
        encoding: str | None = None,
        has_store: bool = False,
    ) -> None:
        self._has_store = has_store
        self._files = {"recommender": _WatchedFile(model, Recommender.load)}
        if tracer is not None:
            from ackrec.tracing.tracer import Tracer

            self._files["tracer"] = _WatchedFile(tracer, Tracer.load)
        if catalogue is not None:
            read = partial(read_catalogue, dates=dates, encoding=encoding)
            self._files["catalogue"] = _WatchedCatalogue(catalogue, read)
        self._parts: dict[str, Any] = {"tracer": None, "languages": languages}
        for role, file in self._files.items():
            self._parts[role], file.digest = file.read()
        self._use(self._parts)

    def _use(self, parts: dict[str, Any]) -> None:
        service = Service(**parts)
        service.warm_up(self._has_store)
        self.service, self._parts = service, parts
        for note in service.planner.notes:
            warn(note)

    def health(self) -> Json:
        digests = {role: file.digest for role, file in self._files.items()}
        return {
            "status": "ok",
            "model": digests["recommender"],
            "tracer": digests.get("tracer"),
            "stale": any(file.is_stale for file in self._files.values()),
            "catalogue": digests.get("catalogue"),
        }

    def refresh(self) -> None:
        """Load each file that has changed since it was last tried."""
        for role, file in self._files.items():
            if not file.has_changed():
                continue
            try:
                with _giving_way():
                    loaded, digest = file.read()
                    self._use(self._parts | {role: loaded})
            except Exception as error:
                file.is_stale = True
                cause = error if isinstance(error, InputError | OSError) else type(error).__name__
                log.error(f"Keeping {role} {file.digest}, as the new file cannot be used: {cause}")
            else:
                file.digest, file.is_stale = digest, False
                log.info(f"Now serving {role} {digest} from {file.path}.")

    @contextmanager
    def watched(self) -> Iterator[None]:
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(POLL_SECONDS):
                self.refresh()

        thread = threading.Thread(target=watch, name="ackrec-reload", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            # A model that is still loading will never be used, and must not delay the exit.
            thread.join(POLL_SECONDS)


@contextmanager
def _giving_way() -> Iterator[None]:
    """Have threads hand over the interpreter soon, as a batch must get it back dozens of times.

    Only for the block, since it slows the threads that check and store events by a sixth.
    """
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)

"""A run's folder: what it holds, making it, and locking it."""

import errno
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import count
from pathlib import Path
from typing import Self

from utils.console import warn_once
from utils.errors import DolmetschError
from utils.files import DRAFT_SUFFIX, cache_dir
from utils.languages import Direction

NO_LOCKS = {errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, 524}  # the last is Linux's ENOTSUPP
TEST_OUTPUTS = ("test.hyp", "test.*-*.hyp")


@dataclass(frozen=True)
class Entry:
    """A RunFolder's attribute that gives the path of this name."""

    name: str

    def __get__(self, folder: "RunFolder", _: type) -> Path:
        return folder.path / self.name


@dataclass(frozen=True)
class RunFolder:
    path: Path

    model = Entry("model")
    next_model = Entry("model.next")  # an extension's best, until its results replace the run's
    checkpoint = Entry("checkpoint.pt")
    results = Entry("results.json")  # written last, so it marks a finished run
    history = Entry("metrics.jsonl")
    translations = Entry("translations.json")  # of both splits, raw and not, by `translation_key`
    code = Entry("code.zip")  # that has trained it; nothing ever runs it unasked
    given_pairs = Entry("in-memory")  # those that a program has passed to train()
    log = Entry("train.log")
    curves = Entry("curves.png")
    seen_lines = Entry("seen.npz")  # not in model/, which people publish
    seeds = Entry("seeds.json")  # in a folder of runs, one for each seed
    unbegun = Entry(".dolmetsch.starting")  # marks the files that precede the first checkpoint

    def __str__(self) -> str:
        return str(self.path)

    @classmethod
    def around(cls, part: Path) -> Self | None:
        """The run of this model/ or test output, or None if this is something else."""
        part = part.resolve()
        run = cls(part.parent)
        is_output = any(fnmatch(part.name, pattern) for pattern in TEST_OUTPUTS)
        return run if is_output or part == run.model else None

    @classmethod
    def create(cls, out: Path | None, name: str) -> Self:
        """Make `out`, or else a folder in cache/runs that has this name and the time."""
        if out is not None:
            out.mkdir(parents=True, exist_ok=True)
            return cls(out)
        stem, repeats = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}", count(2)
        path = cache_dir() / "runs" / stem
        while True:
            with suppress(FileExistsError):
                path.mkdir(parents=True)
                return cls(path)
            path = path.with_name(f"{stem}-{next(repeats)}")

    def test_output(self, direction: Direction | None = None) -> Path:
        """The translation of the test set in the default direction, or in another."""
        return self.path / (f"test.{'-'.join(direction)}.hyp" if direction else "test.hyp")

    def of_seed(self, seed: int) -> Self:
        return type(self)(self.path / f"seed-{seed}")

    def has_begun(self) -> bool:
        return self.checkpoint.exists() or self.seeds.exists()

    def refuse_to_overwrite(self) -> None:
        if self.unbegun.exists() and not self.has_begun():
            return
        if taken := [path for pattern in own_names() for path in self.path.glob(pattern)]:
            raise DolmetschError(
                f"{self} already holds a run (it has {taken[0].name}), and is never overwritten. "
                "Choose another --out, or continue it with --resume."
            )

    @contextmanager
    def beginning(self) -> Iterator[None]:
        """Hold the folder while a new run writes its first files, the last of them its checkpoint.

        If the run is stopped in between, another may start here, and replaces these files.
        """
        with self.locked():
            self.refuse_to_overwrite()
            shutil.rmtree(self.model, ignore_errors=True)
            self.seen_lines.unlink(missing_ok=True)
            self.unbegun.touch()
            yield
            self.unbegun.unlink()

    def remove_drafts(self) -> None:
        """Remove the unfinished files that a killed process has left."""
        self.unbegun.unlink(missing_ok=True)
        for folder in (self.path, self.model, self.next_model):
            for draft in folder.glob(f"*{DRAFT_SUFFIX}"):
                draft.unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out of this folder. The system frees the lock if the process dies."""
        from filelock import FileLock, Timeout

        path = self.path / ".dolmetsch.lock"
        try:
            held: AbstractContextManager[object] = FileLock(path, timeout=0).acquire()
        except Timeout:
            cause = f"Another process is training in {self}."
            raise DolmetschError(f"{cause} Wait for it to end, or stop it.") from None
        except (OSError, NotImplementedError) as error:
            if isinstance(error, OSError) and error.errno not in NO_LOCKS:
                raise
            warn_once(f"{self} is on a file system without locks; start only one run in it.")
            held = nullcontext()
        with held:
            try:
                yield
            finally:
                with suppress(OSError):  # Windows removes no open file
                    path.unlink()


def own_names() -> list[str]:
    return [*(e.name for e in vars(RunFolder).values() if isinstance(e, Entry)), *TEST_OUTPUTS]


def finished_runs() -> list[RunFolder]:
    """The finished runs in the cache, the newest first."""
    paths = (path for depth in ("runs/*", "runs/*/seed-*") for path in cache_dir().glob(depth))
    finished = [run for run in map(RunFolder, paths) if run.results.is_file()]
    return sorted(finished, key=lambda run: -run.results.stat().st_mtime_ns)

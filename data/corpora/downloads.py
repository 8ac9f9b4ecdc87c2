"""The files of named corpora: found in the user's folder, or downloaded against a checksum."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from data.compression import open_bytes
from data.text import read_lines
from utils.console import log
from utils.errors import DolmetschError
from utils.files import cache_dir, copy_atomically, sha256

RETRY_SECONDS = (1, 4)  # the pauses before the second and the third attempt


@dataclass(frozen=True)
class PublishedFile:
    name: str  # its path in the user's folder, and in the cache's
    url: str
    checksum: str  # SHA-256 of the file as it is published
    variable: str  # the environment variable that names the user's folder
    cache_folder: str

    def locations(self) -> list[Path]:
        """The paths at which the file is looked for: gzipped or plain, or else in the cache."""
        if folder := os.environ.get(self.variable):
            plain = self.name.removesuffix(".gz")
            return [Path(folder).expanduser() / name for name in (f"{plain}.gz", plain)]
        return [cache_dir() / self.cache_folder / self.name]

    def fetch(self) -> Path:
        """Return the file's path, after downloading it if need be."""
        if not (folder := os.environ.get(self.variable)):
            return self.download()
        if not (path := next(filter(Path.is_file, self.locations()), None)):
            raise DolmetschError(
                f"{self.variable} names {folder}, which has no {self.name}. Point it at a folder "
                "with the corpus's files, unset it to download them, or use --data sample."
            )
        if self.differs_from(path):
            self.warn_of(path)
        return path

    @property
    def remedy(self) -> str:
        return f"Replace it with {self.url}, or unset {self.variable} to download the corpus."

    def warn_of(self, path: Path) -> None:
        cause = f"{path} is not the published file; scores may not be comparable."
        log.warning(f"{cause} {self.remedy}")

    def differs_from(self, copy: Path) -> bool:
        """Whether a copy has another checksum. An unpacked copy of a .gz cannot be checked."""
        if self.name.endswith(".gz"):
            return copy.suffix == ".gz" and sha256(copy) != self.checksum
        with naming_the_copy([self]), open_bytes(copy) as stream:
            return hashlib.sha256(stream.read()).hexdigest() != self.checksum

    def download(self) -> Path:
        """Download the file, unless the cache has it with the right checksum."""
        (path,) = self.locations()
        if path.is_file() and sha256(path) == self.checksum:
            return path
        import pooch
        from requests import RequestException

        pauses = list(RETRY_SECONDS)
        while True:
            try:
                pooch.retrieve(self.url, self.checksum, path.name, path.parent)
                copy_atomically(path, path)  # pooch leaves a file that only its owner can read
                return path
            except (RequestException, ValueError) as error:
                cause, is_temporary = describe_failure(error)
            if not (is_temporary and pauses):
                raise DolmetschError(
                    f"Could not download {self.url} ({cause}). Set {self.variable} to a folder "
                    "with the corpus's files, or train offline with --data sample."
                )
            log.warning(f"Downloading {self.name} failed ({cause}); trying again.")
            time.sleep(pauses.pop(0))


@cache
def published() -> dict[str, PublishedFile]:
    """The files of published.tsv, by their names there."""
    files = {}
    for line in read_lines(Path(__file__).with_name("published.tsv"))[1:]:
        name, url, checksum = line.split("\t")
        relative = name.removeprefix("multi30k/")  # which has a folder and a variable of its own
        is_multi30k = relative != name
        variable = "DOLMETSCH_MULTI30K" if is_multi30k else "DOLMETSCH_CORPORA"
        folder = "multi30k" if is_multi30k else "downloads"
        files[name] = PublishedFile(relative, url, checksum, variable, folder)
    return files


@contextmanager
def naming_the_copy(files: Sequence[PublishedFile]) -> Iterator[None]:
    """Add the remedy to any error in reading these files of a named corpus."""
    try:
        yield
    except DolmetschError as error:
        if not files:
            raise
        culprit = next((file for file in files if Path(file.name).stem in str(error)), files[0])
        cause = f"{str(error).split(';')[0]}. This copy of the corpus is damaged."
        raise DolmetschError(f"{cause} {culprit.remedy}") from None


def describe_failure(error: BaseException) -> tuple[str, bool]:
    """Return why a download failed, and whether another attempt may succeed."""
    from requests import HTTPError, RequestException
    from requests.exceptions import ProxyError, SSLError

    if isinstance(error, HTTPError) and error.response is not None:
        status = error.response.status_code
        return f"HTTP {status} {error.response.reason}", status >= 500 or status in (408, 429)
    if not isinstance(error, RequestException):
        return "wrong checksum", True
    root: BaseException = error  # requests and urllib3 wrap the system's error in several more
    while inner := root.__cause__ or root.__context__:
        root = inner
    where = "at the proxy: " if isinstance(error, ProxyError) else ""
    return f"{where}{type(root).__name__}: {root}", not isinstance(error, SSLError)

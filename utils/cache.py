"""A cache of folders, each complete and checked, or else rebuilt."""

import functools
import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from utils.commit import ROOT
from utils.console import log
from utils.files import hash_json, sha256, write_json

MANIFEST = "manifest.json"


def cached_folder(cache: Path, key: object, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, made only if none is whole for this JSON-like key."""
    name = hash_json(key)[:20]
    entry = cache / name
    damaged = entry.exists()
    if damaged and is_whole(entry):
        return entry
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="draft-", dir=entry.parent) as scratch:
        if damaged:
            log.warning(f"{entry} is damaged; rebuilding it.")
            shutil.rmtree(entry, ignore_errors=True)
        draft = Path(scratch, name)
        draft.mkdir()
        build(draft)
        write_json(draft / MANIFEST, checksums(draft))
        try:
            draft.rename(entry)
        except OSError:
            if not is_whole(entry):  # otherwise another run has just built the same
                raise
    return entry


def checksums(folder: Path) -> dict[str, str]:
    return {path.name: sha256(path) for path in sorted(folder.iterdir()) if path.name != MANIFEST}


def is_whole(entry: Path) -> bool:
    try:
        return bool(json.loads((entry / MANIFEST).read_bytes()) == checksums(entry))
    except (OSError, ValueError):
        return False


@functools.cache
def code_digest(*patterns: str) -> str:
    """Hash the source files that match these patterns, for the key of what they make."""
    return hash_json([sha256(path) for pattern in patterns for path in sorted(ROOT.glob(pattern))])

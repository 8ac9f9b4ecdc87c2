"""Whether the beam search is still the one that CTranslate2 stands in for."""

from pathlib import Path

from utils.files import hash_lines

FILES = [Path(__file__).parent.parent / "search" / name for name in ("beam.py", "penalties.py")]
# After a change that leaves the search's results as they are, enter the new `fingerprint()` here.
STOCK = "738e059599e1a0cc"


def fingerprint() -> str:
    """Hash the search's code without its imports, which differ in an installed package."""
    lines = (line for path in FILES for line in path.read_text(encoding="utf-8").splitlines())
    return hash_lines(line for line in lines if not line.startswith(("from ", "import ")))[:16]


def is_search_edited() -> bool:
    return fingerprint() != STOCK

"""Which code this is. The wheel's build reads this file too, so it imports nothing of ours."""

import hashlib
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMMIT_FILE = "COMMIT"  # in an installed package


def commit(root: Path = ROOT) -> str:
    """Return the commit, with -dirty- and a hash of the edits if there are any; or "unknown"."""

    def git(*arguments: str) -> bytes:
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True, check=True).stdout

    try:
        if not (root / ".git").exists():  # git would answer for a repository further up
            return (root / COMMIT_FILE).read_text(encoding="utf-8")
        head, edits = git("rev-parse", "HEAD").decode().strip(), git("diff", "HEAD", "--", "*.py")
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
    return f"{head}-dirty-{hashlib.sha256(edits).hexdigest()[:8]}" if edits else head

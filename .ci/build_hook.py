"""Builds the top-level modules into the one package `dolmetsch`.

In a clone they import each other as `data` or `config`. Those names are too common to install,
so the wheel gets a copy in which each of the project's own imports is prefixed.
"""

import re
import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MODULES = ("config", "train", "translate", "evaluate", "serve")
PACKAGES = ("data", "evaluation", "inference", "model", "training", "utils")
OWN = "|".join(MODULES + PACKAGES)
INIT = '''"""Neural machine translation in PyTorch."""

import lazy_loader

from config import VERSION as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
'''
STUB = """from .inference import Translator as Translator
from .utils import DolmetschError as DolmetschError

__version__: str
"""


def prefix_imports(source: str) -> str:
    source = re.sub(rf"(?m)^( *)from ({OWN})\b(?=[\w.]* import )", r"\1from dolmetsch.\2", source)
    return re.sub(rf"(?m)^( *)import ({OWN})\b", r"\1from dolmetsch import \2", source)


class PackageHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError(
                "dolmetsch has no editable install. To change the code, run it in the clone after "
                "`pip install -r requirements.txt`; to install it, use `pip install .`"
            )
        root = Path(self.root)
        files = [root / f"{name}.py" for name in MODULES]
        files += [
            path
            for name in PACKAGES
            for path in (root / name).rglob("*")
            if path.suffix in (".py", ".pyi", ".html", ".css", ".js", ".jinja", ".tsv")
        ]
        sources = {path.relative_to(root): path.read_text(encoding="utf-8") for path in files}
        self.scratch = tempfile.TemporaryDirectory()
        sources |= {Path("__init__.py"): INIT, Path("__init__.pyi"): STUB, Path("py.typed"): ""}
        commit_module = runpy.run_path(str(root / "utils" / "commit.py"))
        sources[Path(commit_module["COMMIT_FILE"])] = commit_module["commit"](root)
        for name, source in sources.items():
            copy = self.scratch.name / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(prefix_imports(source), encoding="utf-8")
        build_data["force_include"] |= {
            self.scratch.name: "dolmetsch",
            str(root / "model" / "pretrained"): "dolmetsch/model/pretrained",
        }

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()

"""The code of a run: the Python files that training uses, whether or not git knows them."""

import ast
import io
import linecache
import site
import sys
import sysconfig
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType

from utils.commit import ROOT
from utils.files import hash_json

PREFIX = __name__.removesuffix("utils.source_code")  # "dolmetsch." in the installed package
LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)
RESOURCES = (".tsv", ".jinja")  # the files that lie beside the code, and that it reads
BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")  # a statement's inner ones
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)

# The text of each file that has been read, with the import that it belongs to.
_texts: dict[Path, tuple[object, str]] = {}


@dataclass(frozen=True)
class Code:
    """The text of some Python files, by their paths in the project."""

    files: dict[str, str]

    def digest(self) -> str:
        """Return a hash that comments, docstrings and the layout do not change."""
        return hash_json(sorted(map(digest_of, self.files.values())))

    def as_zip(self) -> bytes:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in sorted(self.files.items()):
                archive.writestr(PREFIX.replace(".", "/") + name, text)
        return content.getvalue()


def training_code() -> Code:
    """Return train.py, every file that it can import, and a program that has patched those."""
    return with_patches(reachable_files(["train.py"]))


def project_code() -> Code:
    """Return the code of training, with all that it takes to translate and evaluate."""
    files = reachable_files(["train.py", "translate.py", "evaluate.py"])
    beside = (path for folder in {path.parent for path in files} for path in folder.iterdir())
    resources = {name_of(path): read(path) for path in beside if path.suffix in RESOURCES}
    others = {name_of(path): text for path, text in files.items()}
    return Code(training_code().files | others | resources)


def reachable_files(scripts: Iterable[str]) -> dict[Path, str]:
    """Read these scripts and the project's files that they import, directly or not."""
    files: dict[Path, str] = {}
    pending = [ROOT / script for script in scripts]
    while pending:
        path = pending.pop()
        if path not in files:
            files[path] = read(path)
            pending += imported_files(path, files[path])
    return files


def model_code_key() -> str:
    """Hash whatever may change a network's output. It is quick, since it parses nothing."""
    scripts = map(read, ROOT.glob("*.py"))  # among which may be an idea that model/ imports
    return hash_json([text_key("config.py", "model/**/*.py"), sorted(scripts)])


def text_key(*patterns: str) -> str:
    """Hash the text of the files that match these patterns, and of what has patched them."""
    paths = (path for pattern in patterns for path in ROOT.glob(pattern))
    code = with_patches({path: read(path) for path in paths})
    return hash_json(sorted(code.files.values()))


def read(path: Path) -> str:
    """Return a file as this process runs it, which an edit changes only if it is imported again."""
    spec = getattr(module_of(path), "__spec__", None)
    if path not in _texts or _texts[path][0] is not spec:
        _texts[path] = spec, path.read_text(encoding="utf-8-sig", errors="replace")
    return _texts[path][1]


def name_of(path: Path) -> str:
    return path.relative_to(ROOT).as_posix()


def module_of(path: Path) -> ModuleType | None:
    """Return the module of one of the project's files, if it has been imported."""
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
    return sys.modules.get(PREFIX + name.removesuffix(".__init__"))


@cache
def imported_files(importer: Path, text: str) -> set[Path]:
    """Return the project's files that the import statements of this file run."""
    files: set[Path] = set()
    for level, name in imports_of(text):
        path = importer.parents[level - 1] if level else ROOT
        for part in name.removeprefix(PREFIX).split("."):
            path /= part
            candidates = path.with_name(f"{part}.py"), path / "__init__.py", path / "__init__.pyi"
            files.update(filter(Path.is_file, candidates))
    return files


def imports_of(text: str) -> Iterator[tuple[int, str]]:
    """Yield each imported name, after the number of dots of a relative import."""
    for node in statements(parse(text)):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = f"{node.module}." if node.module else ""
            yield from ((node.level, package + alias.name) for alias in node.names)


@cache
def digest_of(text: str) -> str:
    """Hash a file's syntax tree, without its docstrings."""
    tree = parse(text)
    for node in statements(tree):
        if isinstance(node, DOCUMENTED):
            node.body = [statement for statement in node.body if not is_docstring(statement)]
    return hash_json(ast.unparse(tree))


def parse(text: str) -> ast.AST:
    try:
        return ast.parse(text)
    except SyntaxError:  # a file that is being edited, and that this run may never import
        return ast.Constant(text)


def statements(tree: ast.AST) -> Iterator[ast.AST]:
    """Walk through a tree, but not into its expressions, which are most of it."""
    pending = [tree]
    while pending:
        node = pending.pop()
        yield node
        for block in BLOCKS:
            pending += getattr(node, block, ())


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def with_patches(files: dict[Path, str]) -> Code:
    """Add the user's own files whose functions stand in for those of these files' modules.

    A script or a notebook may try an idea by `model.attention.attend = my_attention`.
    """
    texts = {name_of(path): text for path, text in files.items()}
    modules = filter(None, map(module_of, files))
    sources = {function.__code__.co_filename for function in functions_of(modules)}
    patches = [name for name in sources if is_users(name) and Path(name).resolve() not in files]
    for number, source in enumerate(sorted(patches), 1):
        if text := "".join(linecache.getlines(source)):  # which also knows a notebook's cells
            texts[f"patches/{number}-{Path(source).stem.strip('<>')}.py"] = text
    return Code(texts)


def functions_of(modules: Iterable[ModuleType]) -> Iterator[FunctionType]:
    """Yield the functions that these modules name, and the methods of the classes they name."""
    for module in modules:
        for value in list(vars(module).values()):
            members = vars(value).values() if isinstance(value, type) else [value]
            for member in members:
                while isinstance(member, FunctionType):
                    yield member
                    member = getattr(member, "__wrapped__", None)  # under a decorator


def is_users(source: str) -> bool:
    """Whether a function from this file is neither a library's nor generated."""
    return not is_library_file(source) and source != "<string>"


def is_library_file(source: str) -> bool:
    return source.startswith(LIBRARY_FOLDERS) or "-packages" in source

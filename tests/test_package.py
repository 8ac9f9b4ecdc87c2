"""The layout in a clone, and the package that is built from it."""

import ast
import zipfile
from graphlib import TopologicalSorter

import pytest
from hatchling.builders.wheel import WheelBuilder
from helpers import ROOT, run_python

from inference import Translator

LEVELS = {"config": 0, "utils": 1, "data": 2, "model": 2, "inference": 3, "training": 4}
LEVELS |= {"evaluation": 4, "train": 5, "translate": 5, "evaluate": 5, "serve": 5}


def imported_names(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")[0]


def test_imports_go_one_way():
    for name, level in LEVELS.items():
        for path in list((ROOT / name).rglob("*.py")) or [ROOT / f"{name}.py"]:
            others = set(imported_names(path.read_bytes())) & LEVELS.keys() - {name}
            assert all(LEVELS[other] < level for other in others), path


def test_no_files_import_each_other_even_lazily_or_through_a_package():
    files = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_bytes())
        for name in LEVELS
        for path in list((ROOT / name).rglob("*.py")) or [ROOT / f"{name}.py"]
    }
    exported = {
        f"{stub.parent.name}.{alias.name}": f"{stub.parent.name}.{node.module or alias.name}"
        for stub in ROOT.glob("*/__init__.pyi")
        for node in ast.parse(stub.read_bytes()).body
        for alias in node.names
    }

    def imported(tree):
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
            elif isinstance(node, ast.Attribute):
                yield ast.unparse(node)

    graph = {
        name: {exported.get(other, other) for other in imported(tree)} & files.keys()
        for name, tree in files.items()
    }
    order = list(TopologicalSorter(graph).static_order())  # raises at a circle
    assert order.index("training.step") < order.index("training.runs.run") < order.index("train")


@pytest.mark.slow
def test_the_wheel_is_one_package_that_works_beside_a_users_own_modules(tmp_path, empty_cache):
    (path,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(path) as wheel:
        wheel.extractall(tmp_path / "site")
    assert {path.name.split("-")[0] for path in (tmp_path / "site").iterdir()} == {"dolmetsch"}
    for module in (tmp_path / "site").rglob("*.py"):
        assert not set(imported_names(module.read_bytes())) & LEVELS.keys(), module
    for name in LEVELS:
        (tmp_path / f"{name}.py").write_text("raise SystemExit('a module of the user')")
    program = "from dolmetsch import Translator; print(Translator().translate('Ein Hund rennt.'))"
    done = run_python("-c", program, cwd=tmp_path, PYTHONPATH=str(tmp_path / "site"))
    assert done.stdout == Translator("pretrained").translate("Ein Hund rennt.") + "\n", done.stderr

"""The manual's example runs, and its figures are those of the presets as they stand."""

import re

from helpers import ROOT

from benchmarks.results_table import read_runs, table
from config import PRESETS, Config


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_library_example_is_short_and_learns(capsys):
    example = re.findall(r"```python\n(.*?)```", page("models.md"), re.DOTALL)[-1]
    assert len(example.splitlines()) < 60
    exec(example, {"__name__": "__main__"})
    assert capsys.readouterr().out.splitlines()[-1] == "The dog sees the cat."


def test_the_results_table_is_made_from_the_stored_runs():
    assert table(read_runs()) in page("results.md")


def test_each_stored_run_is_of_its_preset(preset):
    settings = read_runs()[preset]["settings"] | {"src_vocab_size": 0, "tgt_vocab_size": 0}
    assert Config().updated(**settings) == PRESETS[preset]

import io
import os
import sys
from contextlib import redirect_stderr, redirect_stdout

import pytest
from helpers import ARCHITECTURES
from hypothesis import settings

import train
from config import PRESETS
from training import records
from utils.console import log

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

MULTI30K = os.environ.get("DOLMETSCH_MULTI30K")


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """No test sees the user's cache or corpus unless it asks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOLMETSCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("DOLMETSCH_MULTI30K", raising=False)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DOLMETSCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def multi30k(monkeypatch):
    if not MULTI30K:
        pytest.skip("needs DOLMETSCH_MULTI30K")
    monkeypatch.setenv("DOLMETSCH_MULTI30K", MULTI30K)


@pytest.fixture
def no_curves(monkeypatch):
    """Drawing them takes longer than a tiny epoch."""
    monkeypatch.setattr(records, "plot_curves", lambda *_: None)


@pytest.fixture(params=ARCHITECTURES)
def architecture(request):
    return request.param


@pytest.fixture(params=PRESETS)
def preset(request):
    return request.param


@pytest.fixture(scope="session")
def sample_runs(tmp_path_factory):
    """Gives a preset's run on the sample, trained once by train.py's main()."""
    folder = tmp_path_factory.mktemp("Läufe und Modelle")

    def get(preset):
        if not (folder / preset).exists():
            flags = "--data", "sample", "--preset", preset, "--out", str(folder / preset)
            with (
                pytest.MonkeyPatch.context() as patch,
                redirect_stdout(io.StringIO()) as out,
                redirect_stderr(io.StringIO()) as err,
            ):
                patch.setattr(log, "handlers", [])
                patch.setattr(sys, "argv", ["train.py", *flags, "--device", "cpu"])
                train.main()
            assert [line.split(":")[0] for line in out.getvalue().splitlines()] == ["val", "test"]
            assert "tokens/s" in err.getvalue()
        return folder / preset

    return get


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a script's main() in this process, which spares loading torch; gives its output."""
    monkeypatch.setattr(log, "handlers", [])

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script.__name__, *map(str, arguments)])
        script.main()
        return capsys.readouterr()

    return run


@pytest.fixture
def refusal(command):
    """Gives the one message with which a command refuses these arguments."""

    def run(script, *arguments):
        with pytest.raises(SystemExit) as stop:
            command(script, *arguments)
        assert stop.value.code.startswith("error: ")
        return stop.value.code

    return run

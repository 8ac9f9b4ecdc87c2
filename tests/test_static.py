"""--compile, as far as a CPU can show it: few shapes, one graph for each, and the plain update."""

from functools import partial

import pytest
import torch
from helpers import Operators, sharper_attention, tiny_config
from torch._dynamo.testing import CompileCounterWithBackend
from torch.testing import assert_close

from config import PAD, SettingError
from training import start_run
from training.fast.static import plan_shapes
from training.optimizers import Muon
from utils import DolmetschError

pytestmark = pytest.mark.usefixtures("few_pairs")


@pytest.fixture
def graphs(monkeypatch):
    """Traces, and counts the graphs, but generates no code, which would take minutes."""
    counter, compile_ = CompileCounterWithBackend("eager"), torch.compile
    torch.compiler.reset()
    monkeypatch.setattr("training.runs.setup.check_compiler", lambda _: None)
    monkeypatch.setattr(torch, "compile", partial(compile_, backend=counter))
    return counter


def both(tmp_path, **settings):
    config = tiny_config(
        "transformer", precision="fp32", encoder_layers=1, decoder_layers=1, **settings
    )
    return [start_run(config.updated(compile=on), tmp_path / str(on)) for on in (False, True)]


def padded(run):
    """An epoch's batches, each with the micro-batches that the model gets of it."""
    batches = list(run.rest_of_epoch()[0])
    return [(batch, list(run.trainer.micro_batches(batch))) for batch in batches]


@pytest.mark.parametrize("size", [{"batch_tokens": 100}, {"batch_size": 7, "accumulate": 2}])
def test_static_batches_hold_the_plain_ones_in_few_shapes(size, graphs, tmp_path):
    batches = padded(both(tmp_path, **size)[1])
    for batch, pieces in batches:
        assert sum(piece.tokens for piece in pieces) == batch.tokens
        for first, piece in enumerate(pieces):
            for plain, static in zip(batch, piece, strict=True):
                rows = plain[first :: len(pieces)]
                assert torch.equal(static[: len(rows), : rows.size(1)], rows)
                assert (static[: len(rows), rows.size(1) :] == PAD).all()
    shapes = {piece.src.shape for _, pieces in batches for piece in pieces}
    assert len(shapes) <= 5 < len({batch.src.shape for batch, _ in batches})


def test_the_planned_shapes_pad_little_and_spare_a_rare_width_its_own():
    batches = [(100, 10)] + [(91, 11)] * 5 + [(20, 49), (20, 50)] * 50
    assert plan_shapes(batches) == [(100, 11), (20, 50)]


def test_without_a_compiler_it_is_refused_at_once(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "absent++")
    with pytest.raises(DolmetschError, match=r"needs a C\+\+ compiler"):
        start_run(tiny_config("transformer", compile=True), tmp_path)


@pytest.mark.slow
def test_the_compiled_step_gives_the_plain_gradients(graphs, tmp_path):
    runs = both(tmp_path, dropout=0.0, clip_norm=0.0, loss_per="sentence")
    for batches in zip(*(run.rest_of_epoch()[0] for run in runs), strict=True):
        runs[1].trainer.model.load_state_dict(runs[0].trainer.model.state_dict())
        assert_close(*(run.trainer.step(b, 0.01) for run, b in zip(runs, batches, strict=True)))
        assert_close(*([weight.grad for weight in run.trainer.model.parameters()] for run in runs))


@pytest.mark.slow
def test_no_graph_breaks_with_the_regularizers_and_rotary_positions_too(graphs, tmp_path):
    _, run = both(tmp_path, batch_tokens=200, token_dropout=0.1, consistency=2.0, rotary=True)
    batches = padded(run)
    for step, (batch, _) in enumerate(batches, 1):
        run.trainer.step(batch, 0.01 / step)
    shapes = {piece.src.shape for _, (piece,) in batches}
    muon = run.trainer.optimizer.optimizers[0]
    # The network and the loss for each shape of batch, and Muon for each shape of matrix.
    assert graphs.frame_count == 2 * len(shapes) + len(muon.param_groups)
    assert len(shapes) < len(batches)


@pytest.mark.slow
def test_compiled_muon_makes_the_plain_update(graphs):
    plain, static = (torch.ones(6, 9, requires_grad=True) for _ in range(2))
    optimizers = Muon([plain], 0.01, 0.1), Muon([static], 0.01, 0.1, compile=True)
    for rate in (0.01, 0.03):
        plain.grad = static.grad = torch.randn(6, 9)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
    assert graphs.frame_count == 1 and torch.equal(plain, static) and (plain != 1).all()


@pytest.mark.slow
def test_an_edit_of_attend_reaches_the_compiled_step(graphs, tmp_path, monkeypatch):
    def gradients(run):
        run.trainer.step(next(run.rest_of_epoch()[0]), 0.0)
        return [weight.grad for weight in run.trainer.model.parameters()]

    plain, static = both(tmp_path, dropout=0.0)
    stock = gradients(plain)
    monkeypatch.setattr("model.attention.attend", sharper_attention)
    edited = gradients(plain)
    assert not all(map(torch.allclose, stock, edited))
    assert_close(gradients(static), edited)


def test_neither_batching_nor_the_step_reads_from_the_device(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    monkeypatch.setattr("training.runs.setup.check_compiler", lambda _: None)
    _, run = both(tmp_path)
    batches, _ = run.rest_of_epoch()
    with Operators() as operators:
        run.trainer.step(next(batches), 0.01)
    assert "index" in operators.called and operators.waiting == []


@pytest.mark.parametrize(
    ("preset", "remedy"), [("gru", "transformer"), ("classic-transformer", "--log-every 0")]
)
def test_what_cannot_be_compiled_is_refused(preset, remedy):
    with pytest.raises(SettingError, match=remedy):
        tiny_config(preset, compile=True)

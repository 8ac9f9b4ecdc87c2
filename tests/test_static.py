"""--compile, as far as a CPU can show it: few shapes, one graph for each, and the plain update."""

from functools import partial

import pytest
import torch
from helpers import Operators, tiny_config
from torch._dynamo.testing import CompileCounterWithBackend
from torch.testing import assert_close

from config import PAD, SettingError
from training import start_run

pytestmark = pytest.mark.usefixtures("few_pairs")


@pytest.fixture
def graphs(monkeypatch):
    """Traces, and counts the graphs, but generates no code, which would take minutes."""
    counter, compile_ = CompileCounterWithBackend("eager"), torch.compile
    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(compile_, backend=counter))
    return counter


def both(tmp_path, **settings):
    config = tiny_config(
        "transformer", precision="fp32", encoder_layers=1, decoder_layers=1, **settings
    )
    return [start_run(config.updated(compile=on), tmp_path / str(on)) for on in (False, True)]


@pytest.mark.parametrize("size", [{"batch_tokens": 100}, {"batch_size": 7, "accumulate": 2}])
def test_static_batches_hold_the_plain_ones_in_few_shapes(size, graphs, tmp_path):
    plain, static = (list(run.rest_of_epoch()[0]) for run in both(tmp_path, **size))
    for (src, tgt), batch in zip(plain, static, strict=True):
        assert torch.equal(batch.src[: len(src), : src.size(1)], src)
        assert torch.equal(batch.tgt[: len(tgt), : tgt.size(1)], tgt)
        assert (batch.src[: len(src), src.size(1) :] == PAD).all()
        assert (batch.tgt[:, 1:] != PAD).sum() == (tgt[:, 1:] != PAD).sum() == batch.tokens
        assert len(batch.src) % size.get("accumulate", 1) == 0
    assert len({batch.src.shape for batch in static}) <= 5 < len({src.shape for src, _ in plain})


def test_the_compiled_step_gives_the_plain_gradients(graphs, tmp_path):
    runs = both(tmp_path, dropout=0.0, clip_norm=0.0, loss_per="sentence")
    for batches in zip(*(run.rest_of_epoch()[0] for run in runs), strict=True):
        runs[1].trainer.model.load_state_dict(runs[0].trainer.model.state_dict())
        assert_close(*(run.trainer.step(b, 0.01) for run, b in zip(runs, batches, strict=True)))
        assert_close(*([weight.grad for weight in run.trainer.model.parameters()] for run in runs))


def test_each_shape_is_one_graph_with_the_regularizers_and_rotary_positions_too(graphs, tmp_path):
    _, run = both(tmp_path, batch_tokens=200, token_dropout=0.1, consistency=2.0, rotary=True)
    batches = list(run.rest_of_epoch()[0])
    for batch in batches:
        run.trainer.step(batch, 0.01)
    assert graphs.frame_count == len({batch.src.shape for batch in batches}) < len(batches)


def test_only_the_compiled_step_fuses_its_attention(graphs, tmp_path):
    plain, static = both(tmp_path)
    with Operators() as operators:
        plain.trainer.step(next(plain.rest_of_epoch()[0]), 0.01)
    static.trainer.step(next(static.rest_of_epoch()[0]), 0.01)
    assert not any("scaled_dot_product" in name for name in operators.called)
    targets = [node.target for node in graphs.graphs[0].graph.nodes]
    assert targets.count(torch.nn.functional.scaled_dot_product_attention) == 3


def test_neither_batching_nor_the_step_reads_from_the_device(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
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

import json
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import sentencepiece
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import training
from config import EOS, PRESETS, ModelConfig
from data import ModelText, load_sample
from data.batching import pad
from model import TranslationModel
from model.attention import weigh
from train import fit
from training import start_run
from training.runs.checkpoint import load_checkpoint
from training.settings.flags import parse_flags
from training.settings.gathering import gather_settings
from utils.run_folder import RunFolder

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
# Python's arguments for two processes on loopback
TORCHRUN = "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"
TORCHRUN += "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"

# Every preset, every attention kind with and without input feeding, and some odd couples.
ARCHITECTURES = {name: asdict(preset.model) for name, preset in PRESETS.items()} | {
    "dot": {"attention_type": "dot", "encoder_residual": False, "context_rnn": False},
    "additive": {"attention_type": "additive", "bidirectional": False, "decoder_layers": 3},
    "dot-fed": {"attention_type": "dot", "input_feeding": True, "cell_type": "GRU"},
    "general-fed": {"input_feeding": True, "context_rnn": False, "decoder_layers": 2},
    "additive-fed": {"attention_type": "additive", "input_feeding": True, "encoder": "gnmt"},
    "multi-head-fed": {"attention_type": "multi-head", "input_feeding": True},
    "deep-gru-without-attention": {
        "attention_type": "none",
        "cell_type": "GRU",
        "encoder_layers": 2,
        "decoder_layers": 2,
        "encoder_residual": False,
        "tie_classifier": False,
        "src_embedding_size": 6,
        "tgt_embedding_size": 10,
    },
    "multi-head": {
        "encoder": "transformer",
        "decoder": "gnmt",
        "decoder_layers": 2,
        "attention_type": "multi-head",
    },
    "rotary": {"encoder": "transformer", "decoder": "transformer", "rotary": True},
    "lstm-to-transformer": {"decoder": "transformer", "encoder_residual": False},
}
del ARCHITECTURES["best"], ARCHITECTURES["auto"]  # they are rotary and lstm
# The textbook systems learn more slowly than the others, and one has no attention.
SAMPLE_BLEU = dict.fromkeys(PRESETS, 95) | {"classic-lstm": 70, "classic-transformer": 80}
ATTENDING = [name for name, shape in ARCHITECTURES.items() if ModelConfig(**shape).attends]
needs_simulator = pytest.mark.skipif(
    platform.system() != "Linux" or torch.__version__ != "2.13.0+cpu",
    reason="the simulator needs the CPU build of torch 2.13.0, on Linux",
)


def quick_first(names, *quick):
    """Parameters, of which all but the `quick` ones are marked slow."""
    return [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in names]


class Operators(TorchDispatchMode):
    """Records what torch is asked to do."""

    def __init__(self):
        super().__init__()
        self.called, self.devices = [], set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.called.append(operator.overloadpacket.__name__)
        self.devices |= {given.device.type for given in args if isinstance(given, torch.Tensor)}
        return operator(*args, **kwargs or {})

    @property
    def waiting(self):
        """Those that make a host wait for a GPU."""
        reads = {
            "_local_scalar_dense",
            "item",
            "nonzero",
            "masked_select",
            "_pack_padded_sequence",
            "equal",
        }
        return [name for name in self.called if name in reads]


def random_model(architecture, vocab_size=12, **settings):
    """Every weight is drawn anew, since a layer that starts at zero would hide its mistakes."""
    torch.manual_seed(0)
    tiny = {"hidden_size": 16, "feed_forward_size": 24, "share_embeddings": False}
    sizes = {"src_vocab_size": 12, "tgt_vocab_size": vocab_size}
    config = ModelConfig(**ARCHITECTURES[architecture] | tiny | sizes | settings)
    model = TranslationModel(config).eval()
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.4)
    return model


def sharper_attention(queries, memory, masked):
    """An edit of `attend`: it leaves out the division by √d."""
    return weigh(queries @ memory.keys.mT, memory.values, masked)


def memory_for(rows):
    """A forward pre-hook that fails as a GPU does, for a batch of more rows."""

    def hook(_, inputs):
        if len(inputs[0]) > rows:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

    return hook


def random_sentences(lengths, seed=0):
    generator = torch.Generator().manual_seed(seed)
    rows = [torch.randint(EOS + 1, 12, (n,), generator=generator).tolist() for n in lengths]
    return pad([[*row, EOS] for row in rows])


def tiny_config(preset, **settings):
    tiny = {"data": "sample", "hidden_size": 16, "feed_forward_size": 16, "device": "cpu"}
    return PRESETS[preset].updated(**tiny | {"beam_size": 1, "batch_tokens": 500} | settings)


def parse(*argv):
    """The settings of a command line, before its corpus is read."""
    flags = parse_flags([str(word) for word in argv])
    return gather_settings(flags.pop("preset", None), flags.pop("config", None), flags).resolve()


def results_of(run):
    return json.loads((run / "results.json").read_bytes())


def history_of(run):
    return list(map(json.loads, (run / "metrics.jsonl").read_bytes().splitlines()))


def scripted_scores(monkeypatch, *bleus):
    """Let each epoch's validation give the next of these."""
    scores = iter(bleus)
    monkeypatch.setattr(training, "validate", lambda *_: {"val_loss": 1, "val_bleu": next(scores)})


def finished(config, folder):
    run = start_run(config, folder)
    fit(run)
    return run


def as_lists(batches):
    return [(src.tolist(), tgt.tolist()) for src, tgt in batches]


def with_text(model, **changes):
    """The model with these changes to its default direction."""
    first, *others = model.text.pipelines
    return replace(model, text=ModelText((replace(first, **changes), *others)))


def checkpoint_of(run):
    return load_checkpoint(RunFolder(run))


def same_weights(first, second):
    pairs = zip(first.parameters(), second.parameters(), strict=True)
    return all(torch.equal(left.cpu(), right.cpu()) for left, right in pairs)


def run_python(*arguments, cwd, stdin="", **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
    )


def copy_source(folder):
    """A tree that a test may edit."""
    for name in ("data", "evaluation", "inference", "model", "training", "utils"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("pretrained"))
    for path in ROOT.glob("*.py"):
        shutil.copy(path, folder)
    return folder


def edit(path, old, new):
    source = path.read_text(encoding="utf-8")
    assert source.count(old) == 1, old
    path.write_text(source.replace(old, new), encoding="utf-8")


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def sentencepiece_file(folder, **options):
    """A user's tokenizer for the sample, by default as spm_train makes it: unigram, with NFKC."""
    lines = [line for pair in list(load_sample().train.pairs())[:150] for line in pair]
    settings = {"vocab_size": 120, "hard_vocab_limit": False, "character_coverage": 1.0} | options
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_prefix=folder / "own", minloglevel=2, **settings
    )
    return folder / "own.model"


def write_own_corpora():
    """The corpora of fixtures/own-corpora-6, in the working directory."""
    pairs = [(f"word {n}", f"ọ̀rọ̀ {n % 30}") for n in range(60)]
    write_pairs(Path("pairs.tsv"), [("English", "Yoruba"), *pairs])
    Path("folder").mkdir()
    for stem, rows in (("train", range(100, 120)), ("dev", range(200, 206))):
        write_lines(Path(f"folder/{stem}.yor"), [f"ilé {n}" if n != 203 else "" for n in rows])
        write_lines(Path(f"folder/{stem}.en"), [f"house {n}" for n in rows])
    write_pairs(Path("folder/test.tsv"), [("ilé", "house")])


def write_pairs(path, pairs):
    return write_lines(path, map("\t".join, pairs))

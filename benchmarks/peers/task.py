"""What every toolkit is given: the corpus, the vocabularies, the shape and the batch size."""

import json
import subprocess
import sys
import venv
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.timing import Command, as_flags
from config import PRESETS, SPECIALS, Config
from data import CorpusLoader
from data.tokenizers import SUBWORD_FILE, tokenizer_class
from utils.cache import cached_folder
from utils.files import cache_dir

# As near to the presets as all three can come. The peers have no --augment, --embedding-decay or
# --softmax-share, JoeyNMT has no --rotary, and they differ in how they read a source both ways.
SHARED = {"softmax_share": 1.0, "weight_decay": 0.1, "embedding_decay": 0.0}
SHAPES: dict[str, dict[str, Any]] = {
    "transformer": {
        "hidden_size": 192,
        "feed_forward_size": 512,
        "augment": 0.0,
        "src_fold_case": False,
        "rotary": False,
        "dropout": 0.1,
        "batch_tokens": 3000,
        **SHARED,
    },
    "lstm": {
        "hidden_size": 192,
        "bidirectional": False,
        "encoder_residual": False,
        "context_rnn": False,
        "encoder_layers": 2,
        "decoder_layers": 2,
        "dropout": 0.15,
        "batch_tokens": 2000,
        "learning_rate": 5e-3,
        **SHARED,
    },
}


@dataclass(frozen=True)
class Task:
    preset: str
    settings: Mapping[str, Any]  # over the preset's
    folder: Path  # train and val, each as .de and .en, and vocab.de and vocab.en

    @classmethod
    def prepare(cls, preset: str, **settings: Any) -> "Task":
        """Write the corpus for all toolkits: as words, or as text with one subword model."""
        loader = CorpusLoader(PRESETS[preset].updated(**settings).data)
        text = loader.text

        def write(folder: Path) -> None:
            text.save(folder)
            for side, lang, vocab in (("src", "de", text.src_vocab), ("tgt", "en", text.tgt_vocab)):
                write_lines(folder / f"vocab.{lang}", vocab.itos[len(SPECIALS) :])
                for name, split in (("train", loader.corpus.train), ("val", loader.corpus.val)):
                    lines: Iterable[str] = split.sources if side == "src" else split.targets
                    if text.default.is_word_level:
                        lines = map(" ".join, map(loader.tokenizer[side], lines))
                    write_lines(folder / f"{name}.{lang}", lines)

        folder = cached_folder(cache_dir() / "peers" / "corpora", loader.digest, write)
        return cls(preset, settings, folder.resolve())

    @property
    def config(self) -> Config:
        return PRESETS[self.preset].updated(**self.settings)

    @property
    def subwords(self) -> str | None:
        has_subwords = SUBWORD_FILE in tokenizer_class(self.config.data.tokens).files
        return str(self.folder / SUBWORD_FILE) if has_subwords else None

    def own_command(self, out: Path) -> Command:
        preset = "--preset", self.preset, "--device", "cpu"
        return [sys.executable, "train.py", *preset, *as_flags(self.settings), "--out", out]


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())


def write_yaml(path: Path, settings: Mapping[str, Any]) -> Path:
    path.write_text(json.dumps(settings, indent=2), encoding="utf-8")  # JSON is YAML too
    return path


def environment(name: str, *requirements: str) -> Path:
    """The programs of a peer's own environment, which gets the same torch as this one."""
    folder = (cache_dir() / "peers" / name).resolve()
    wanted = [f"torch=={version('torch').split('+')[0]}", *requirements]
    record = folder / "installed.txt"
    if not record.exists() or record.read_text().split() != wanted:
        print(f"Installing {' '.join(wanted)} into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, with_pip=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *wanted], check=True)
        write_lines(record, wanted)
    return folder / "bin"

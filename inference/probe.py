"""A model's output on one small batch, by which loading notices that the code has changed it.

Weights mean something only with the code that trained them. After an edit of the attention, say,
they would still load, and would silently translate worse.
"""

from pathlib import Path

import torch
from torch import Tensor

from config import BOS, EOS, PAD, SPECIALS
from inference.folder import reading
from inference.trained import PROBE_FILE
from model import TranslationModel
from utils.errors import DolmetschError
from utils.files import read_json, write_json
from utils.run_folder import RunFolder
from utils.source_code import model_code_key

LENGTHS = (64, 7)  # a long sentence, and a padded one
TOLERANCE = 2e-3  # of a log-probability; rounding in fp32 stays far below it on any machine


def save_probe(network: TranslationModel, folder: Path, checksum: str) -> None:
    """Store the output of the weights that have this checksum."""
    output = [round(value, 4) for value in probe(network).tolist()]
    content = {"weights": checksum, "code": model_code_key(), "output": output}
    write_json(folder / PROBE_FILE, content, compact=True)


def check_probe(network: TranslationModel, folder: Path, checksum: str | None) -> None:
    """Refuse a network whose output is not the stored one. Unchanged code is not run."""
    if not (folder / PROBE_FILE).exists():
        return
    with reading(folder, PROBE_FILE):
        stored = read_json(folder / PROBE_FILE)
        if stored["weights"] != checksum or stored["code"] == model_code_key():
            return
        expected = torch.tensor(stored["output"])
    if not torch.allclose(probe(network), expected, rtol=0, atol=TOLERANCE, equal_nan=True):
        run = RunFolder.around(folder)
        code = f"which is in {run.code}" if run and run.code.exists() else "from its run's code.zip"
        raise DolmetschError(
            f"The code has been edited, so that the model in {folder} no longer gives the output "
            f"that it was trained to give. Undo the edit, or use the code that trained it, {code}. "
            "If you mean to change a trained model, add --with-edits."
        )


@torch.no_grad()
def probe(network: TranslationModel) -> Tensor:
    """Return the log-probabilities of a fixed target's tokens, and of the likeliest ones."""
    src = probe_sentences(network.config.src_vocab_size)
    labels = probe_sentences(network.config.tgt_vocab_size)
    labels[0, -1] = EOS
    tgt_in = labels.roll(1, dims=1)
    tgt_in[:, 0] = BOS
    # The last token is read by itself, as a search reads it.
    with torch.random.fork_rng(devices=[]), torch.autocast("cpu", enabled=False):
        torch.default_generator.manual_seed(0)
        first, state = network.step(tgt_in[:, :-1], network.start(src))
        last, _ = network.step(tgt_in[:, -1:], state)
    log_probs = torch.cat([first, last], dim=1)[labels != PAD]  # (tokens, vocab)
    of_labels = log_probs.gather(1, labels[labels != PAD][:, None]).flatten()
    return torch.cat([of_labels, log_probs.amax(1)])


def probe_sentences(vocab_size: int) -> Tensor:
    """Return padded rows of indices that are spread over the vocabulary, and are never PAD."""
    first_word = min(len(SPECIALS), vocab_size - 1)
    numbers = torch.arange(len(LENGTHS) * max(LENGTHS)).view(len(LENGTHS), -1)
    tokens = first_word + numbers * 7919 % (vocab_size - first_word)  # a prime scatters them
    is_padding = torch.arange(max(LENGTHS)) >= torch.tensor(LENGTHS)[:, None]
    return tokens.masked_fill(is_padding, PAD)

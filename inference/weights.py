"""A model's weights in torch: writing them to a folder, and loading them."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from config import ModelConfig, require
from inference.card import write_card
from inference.folder import SHORTLIST_FILE, UnknownNetwork, read_model, read_shortlist, reading
from inference.probe import check_probe, save_probe
from inference.trained import WEIGHTS_FILE, StoredNetwork, TrainedModel
from inference.upgrade import MODEL_VERSION
from model import TranslationModel
from utils.files import sha256, write_atomically, write_json


def save_model(model: TrainedModel, folder: str | Path, *, half: bool = False) -> None:
    """Write a folder that is complete by itself. With `half`, weights are stored in fp16."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    dtype = torch.float16 if half else torch.float32
    if save := getattr(model.network, "save", None):  # another library's, in its own format
        write_card(model, folder)
        run_settings = {"search": asdict(model.search), "about": model.about}
        return save(folder, model.text.save(folder) | run_settings, dtype)  # type: ignore[no-any-return]
    weights = {  # a tied matrix is listed once
        name: weight.detach().to("cpu", dtype, copy=True)
        for name, weight in model.network.named_parameters()
    }
    rebuilt = untrained(model.network.config) if model.network.is_described else None
    require(
        rebuilt and shapes(weights) == shapes(dict(rebuilt.named_parameters())),
        "The network is not the one that its config describes, so its folder could not be opened. "
        "Build it as TranslationModel(ModelConfig(…)), or keep its state_dict() with torch.save.",
    )
    assert rebuilt
    # The checksum is inside the file, so that one rename replaces both.
    checksum = weights_checksum(weights)
    write_atomically(folder / WEIGHTS_FILE, safetensors.torch.save(weights, {"sha256": checksum}))
    rebuilt.load_state_dict(weights, strict=False)
    save_probe(rebuilt.eval(), folder, checksum)
    text = model.text.save(folder)
    if model.shortlist:
        write_json(folder / SHORTLIST_FILE, model.shortlist, compact=True)
    write_card(model, folder)
    binary_files = model.text.default.src_tokenizer.files
    config = {
        "format_version": MODEL_VERSION,
        **text,
        "model": asdict(model.network.config),
        "search": asdict(model.search),
        "about": model.about,
        "checksums": {name: sha256(folder / name) for name in binary_files},
    }
    write_json(folder / "config.json", config)  # last, since it marks the folder as a model


def weights_checksum(weights: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(name.encode())
        digest.update(weights[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def untrained(config: ModelConfig) -> TranslationModel:
    with torch.random.fork_rng(devices=[]):  # which leaves the caller's seed alone
        return TranslationModel(config)


def shapes(weights: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: weight.shape for name, weight in weights.items()}


def load_model(name: str | Path | None = None, *, with_edits: bool = False) -> TrainedModel:
    """Open a model on the CPU, in fp32, wherever and however it was trained.

    If an edit of the code has changed the network's output, it is refused, unless `with_edits`.
    """
    return with_weights(read_model(name, with_edits=with_edits))


def with_weights(model: TrainedModel[Any]) -> TrainedModel:
    """Load a model's weights, unless it has them."""
    if not isinstance(stored := model.network, StoredNetwork):
        return model
    with reading(stored.folder, WEIGHTS_FILE, safetensors.SafetensorError):
        load = getattr(stored, "load", None)  # another library's
        network = load() if load else load_network(stored)
    return replace(model, network=network, shortlist=read_shortlist(stored.folder))


def load_network(stored: StoredNetwork) -> TranslationModel:
    folder = stored.folder
    content = (folder / WEIGHTS_FILE).read_bytes()
    weights = safetensors.torch.load(content)
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    checksum = header.get("__metadata__", {}).get("sha256")
    if checksum and checksum != weights_checksum(weights):
        raise ValueError("its weights do not have their checksum")
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise ValueError("some weights are not finite")
    network = untrained(stored.config)
    expected = shapes(dict(network.named_parameters()))
    if foreign := weights.keys() - expected.keys():
        raise UnknownNetwork(folder, f"it has the weight {min(foreign)}")
    if shapes(weights) != expected:
        raise ValueError("its weights are not those that config.json describes")
    network.load_state_dict(weights, strict=False)  # the names of tied copies are absent
    network.eval()
    if not stored.with_edits:
        check_probe(network, folder, checksum)
    return network

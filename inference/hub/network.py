"""A network of transformers as our TranslationModel: `start`, `step`, and a state to `select`."""

import copy
import pickle
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from config import BOS, PAD, ModelConfig
from inference.hub.families import RUN_FILE, family_of, read_settings
from inference.hub.tokenizer import HubVocabulary
from model import TranslationModel
from utils.errors import DolmetschError
from utils.files import write_json

NEVER = -1e3  # the logit of <BOS>


@dataclass(frozen=True)
class HubState:
    memory: Tensor  # the encoder's outputs, (batch, src_len, hidden)
    mask: Tensor  # (batch, src_len), true for a real token
    first_ids: Tensor  # what the decoder reads for <BOS>, (batch, 1 or 2)
    cache: Any = None  # transformers' keys and values
    attention: Tensor | None = None

    def own_cache(self) -> Any:
        """A copy that transformers may change. It replaces tensors, so those are shared."""
        if self.cache is None:
            return None
        layers = *self.cache.self_attention_cache.layers, *self.cache.cross_attention_cache.layers
        shared = {id(tensor): tensor for layer in layers for tensor in (layer.keys, layer.values)}
        return copy.deepcopy(self.cache, shared)

    def select(self, rows: Tensor) -> "HubState":
        if (cache := self.own_cache()) is not None:
            cache.reorder_cache(rows)
        return HubState(self.memory[rows], self.mask[rows], self.first_ids[rows], cache)


class HubSeq2Seq(nn.Module):
    """The encoder and decoder, which read our indices."""

    ids: Tensor

    def __init__(self, network: Any, ids: list[int]) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("ids", torch.tensor(ids), persistent=False)
        config = network.config
        self.scale = config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", 0) else 1.0
        self.decoder_tags = 1 if config.model_type == "m2m_100" else 0

    def start(self, src: Tensor) -> HubState:
        tags, src = self.ids[src[:, : self.decoder_tags]], src[:, self.decoder_tags :]
        first_ids = pad(tags, (1, 0), value=self.network.config.decoder_start_token_id)
        encoded = self.network.get_encoder()(input_ids=self.ids[src], attention_mask=src != PAD)
        return HubState(encoded.last_hidden_state, src != PAD, first_ids)

    def decoder(self, tokens: Tensor, state: HubState) -> tuple[Tensor, HubState]:
        ids, length = self.ids[tokens], tokens.size(1)
        if state.cache is None:
            ids = torch.cat([state.first_ids, ids[:, 1:]], dim=1)
        decoded = self.network.get_decoder()(
            input_ids=ids,
            encoder_hidden_states=state.memory,
            encoder_attention_mask=state.mask,
            cache=state.own_cache(),
            use_cache=not self.training,
            output_attentions=not self.training,
        )
        if not self.training:
            attention = pad(
                decoded.cross_attentions[-1][:, :, -length:].mean(1), (self.decoder_tags, 0)
            )
            state = replace(state, cache=decoded.past_key_values, attention=attention)
        return self.scale * decoded.last_hidden_state[:, -length:], state

    def forward(self, src: Tensor, tgt_in: Tensor) -> Tensor:
        return self.decoder(tgt_in, self.start(src))[0]


class HubClassifier(nn.Module):
    """The network's output layer, with its rows in our order."""

    ids: Tensor
    bias: Tensor

    def __init__(self, network: Any, ids: list[int]) -> None:
        super().__init__()
        self.table = network.get_output_embeddings().weight
        bias = getattr(network, "final_logits_bias", torch.zeros(len(self.table))).flatten()[ids]
        bias[BOS] = NEVER
        self.register_buffer("ids", torch.tensor(ids), persistent=False)
        self.register_buffer("bias", bias, persistent=False)
        # Marian's decoder starts from the padding's row, which CTranslate2 takes to be zero.
        self.table.register_hook(lambda gradient: gradient.index_fill(0, self.ids[PAD, None], 0))

    @property
    def weight(self) -> Tensor:
        return torch.index_select(self.table, 0, self.ids)

    def forward(self, outputs: Tensor) -> Tensor:
        logits: Tensor = linear(outputs, self.table).index_select(-1, self.ids) + self.bias
        return logits


class HubModel(TranslationModel):
    def __init__(self, folder: Path, config: ModelConfig, vocabulary: HubVocabulary) -> None:
        nn.Module.__init__(self)
        self.folder, self.config, self.vocabulary = folder, config, vocabulary
        self.seq2seq: Any = HubSeq2Seq(load_pretrained(folder, config.dropout), vocabulary.ids)
        self.classifier: Any = HubClassifier(self.seq2seq.network, vocabulary.ids)
        self.eval()

    def with_config(self, config: ModelConfig) -> "HubModel":
        return HubModel(self.folder, config, self.vocabulary)

    def save(self, folder: Path, own: dict[str, Any], dtype: torch.dtype) -> None:
        """Write a folder that stock transformers loads. Each file arrives by rename."""
        network = self.seq2seq.network
        if dtype != network.dtype:
            network = copy.deepcopy(network).to(dtype)
        with tempfile.TemporaryDirectory(prefix="draft-", dir=folder) as draft:
            network.save_pretrained(draft)
            self.vocabulary.tokenizer.save_pretrained(draft)
            write_json(Path(draft, RUN_FILE), own)
            for path in sorted(Path(draft).iterdir(), key=lambda path: path.name == "config.json"):
                path.replace(folder / path.name)  # config.json last, since it marks a model


def load_pretrained(folder: Path, dropout: float) -> Any:
    """Load the weights in fp32, with no code of the model's, and a pickle only as plain tensors."""
    family = family_of(read_settings(folder / "config.json"), folder)
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    load = partial(
        getattr(transformers, family.network).from_pretrained,
        folder,
        dtype=torch.float32,
        attn_implementation="eager",  # the one that gives attention weights
        use_kernels=False,  # which on a GPU would be fetched from the hub, and run
        weights_only=True,
        local_files_only=True,
        output_loading_info=True,
        **{family.dropout: dropout},
    )
    try:
        network, report = load()
    except pickle.UnpicklingError:
        raise DolmetschError(
            f"The weights in {folder} are a pickle that holds more than tensors, or is damaged. "
            "Opening it could run code, so choose another model."
        ) from None
    except (OSError, RuntimeError, ValueError, SafetensorError) as error:
        raise DolmetschError(
            f"The weights in {folder} are damaged ({error}); get them again."
        ) from error
    if missing := report["missing_keys"]:  # which transformers would leave at random
        raise DolmetschError(f"The weights in {folder} lack {min(missing)}; choose another model.")
    return network

"""A network of transformers as our TranslationModel: `start`, `step`, and a state to `select`."""

import copy
import pickle
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from config import BOS, EOS, PAD, SPECIALS, UNK, ModelConfig
from inference.hub.files import RUN_FILE
from inference.hub.vocabulary import HubVocabulary
from model import TranslationModel
from utils.console import log
from utils.errors import DolmetschError
from utils.files import copy_atomically, write_json

NEVER = -1e3  # the logit of a token that is never written
LEAN = 0.25  # how far a new row lies from its start, beside the spread of the old rows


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

    def __init__(self, network: Any, vocabulary: HubVocabulary) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("ids", torch.tensor(vocabulary.ids), persistent=False)
        config = network.config
        self.scale = config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", 0) else 1.0
        self.decoder_tags = int(vocabulary.family.tags_both)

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
            weights = decoded.cross_attentions[-1][:, :, -length:].mean(1)
            attention = pad(weights, (self.decoder_tags, 0))
            state = replace(state, cache=decoded.cache, attention=attention)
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
        bias = output_bias(network)[ids]
        bias[BOS] = NEVER
        self.register_buffer("ids", torch.tensor(ids), persistent=False)
        self.register_buffer("bias", bias, persistent=False)
        # Marian's decoder starts from the padding's row, which other tools take to be zero.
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
        self.overflows_fp16 = vocabulary.family.is_t5
        network = load_pretrained(folder, vocabulary, config.dropout)
        self.seq2seq: Any = HubSeq2Seq(network, vocabulary)
        self.classifier: Any = HubClassifier(network, vocabulary.ids)
        self.eval()

    def with_config(self, config: ModelConfig) -> "HubModel":
        return HubModel(self.folder, config, self.vocabulary)

    def save(self, folder: Path, run_settings: dict[str, Any], dtype: torch.dtype) -> None:
        """Write a folder that stock transformers loads. Each file arrives by rename."""
        network = self.seq2seq.network
        if dtype != network.dtype:
            network = copy.deepcopy(network).to(dtype)
        with tempfile.TemporaryDirectory(prefix="draft-", dir=folder) as draft:
            network.save_pretrained(draft)
            self.vocabulary.tokenizer.save_pretrained(draft)
            write_json(Path(draft, RUN_FILE), run_settings)
            for path in sorted(Path(draft).iterdir(), key=lambda path: path.name == "config.json"):
                copy_atomically(path, folder / path.name)  # config.json last, as it marks a model


def load_pretrained(folder: Path, vocabulary: HubVocabulary, dropout: float) -> Any:
    """Load the weights in fp32, with no code of the model's, and a pickle only as plain tensors."""
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    load: Any = transformers.AutoModelForSeq2SeqLM.from_pretrained
    try:
        network, report = load(
            folder,
            dtype=torch.float32,
            attn_implementation="eager",  # the one that gives attention weights
            use_kernels=False,  # which on a GPU would be fetched from the hub, and run
            trust_remote_code=False,
            weights_only=True,
            local_files_only=True,
            output_loading_info=True,
            **{vocabulary.family.dropout: dropout},
        )
    except pickle.UnpicklingError:
        raise DolmetschError(
            f"The weights in {folder} are a pickle that has more than tensors, or is damaged. "
            "Opening it could run code, so choose another model."
        ) from None
    except (OSError, RuntimeError, ValueError, SafetensorError) as error:
        cause = f"The weights in {folder} are damaged ({error})"
        raise DolmetschError(f"{cause}; download or copy them again.") from error
    if missing := report["missing_keys"]:  # which transformers would leave at random
        raise DolmetschError(f"The weights in {folder} lack {min(missing)}; choose another model.")
    # Some checkpoints carry a stale output layer, which transformers then leaves untied. T5's
    # config does not tell reliably whether it has one of its own.
    if network.config.tie_word_embeddings and not vocabulary.family.is_t5:
        network.get_output_embeddings().weight = network.get_input_embeddings().weight
    if vocabulary.origins:
        insert_rows(network, vocabulary.origins)
    return network


@torch.no_grad()
def insert_rows(network: Any, origins: dict[int, tuple[list[int], list[int]]]) -> None:
    """Give each new id a row: the mean of its starts', moved a little towards its kin's.

    Noise sets tokens of one origin apart, since T5's rows are so long that they hardly learn.
    Any other gets none, as it would outweigh the kin that tell Ä from Ö.
    """
    first, twins = min(origins), Counter(map(str, origins.values()))
    for table in {network.get_input_embeddings().weight, network.get_output_embeddings().weight}:
        noise = torch.randn(len(origins), table.size(1), generator=torch.Generator().manual_seed(0))
        rows, centre = LEAN * table.std(0) * noise, table.mean(0)
        for row, (starts, kin) in zip(rows, origins.values(), strict=True):
            row *= twins[str((starts, kin))] > 1
            row += table[starts].mean(0) + (LEAN * (table[kin].mean(0) - centre) if kin else 0)
        table.data = torch.cat([table[:first], rows, table[first:]])  # in all that share it
    if (bias := getattr(network, "final_logits_bias", None)) is not None:  # (1, vocab)
        new = [bias[:, starts + kin].mean(1, keepdim=True) for starts, kin in origins.values()]
        network.final_logits_bias = torch.cat([bias[:, :first], *new, bias[:, first:]], dim=1)
    for name in {"vocab_size", "decoder_vocab_size"} & vars(network.config).keys():
        setattr(network.config, name, len(table))
    if (network.generation_config.forced_bos_token_id or 0) >= first:  # a tag that has moved
        network.generation_config.forced_bos_token_id += len(origins)


def convert(folder: Path, vocabulary: HubVocabulary, out: Path, number_format: str) -> None:
    """Write the network for CTranslate2 by its own loader, with our names for the tokens."""
    from ctranslate2.converters import transformers as loaders

    log.info(f"Converting {folder} for CTranslate2, once.")
    network = load_pretrained(folder, vocabulary, dropout=0.0)
    tokens = [vocabulary.token_of[n] for n in range(vocabulary.size)]
    loader = getattr(loaders, f"{vocabulary.family.loader}Loader")()
    # Marian's loader would drop the padding's row, and start the decoder from zeros instead.
    loader._remove_pad_weights = lambda spec: None
    spec = loader.get_model_spec(network)
    spec.decoder.start_from_zero_embedding = False
    loader.set_vocabulary(spec, tokens)
    spec.decoder.projection.bias = output_bias(network)
    spec.decoder.projection.bias[vocabulary.ids[PAD]] = NEVER
    spec.config.decoder_start_token = tokens[network.config.decoder_start_token_id]
    spec.config.unk_token, spec.config.eos_token = SPECIALS[UNK], SPECIALS[EOS]
    spec.config.add_source_eos = True
    spec.validate()
    spec.optimize(number_format)
    spec.save(str(out))


def output_bias(network: Any) -> Tensor:
    zeros = torch.zeros(network.config.vocab_size)
    return getattr(network, "final_logits_bias", zeros).flatten().clone()

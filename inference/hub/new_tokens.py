"""Giving a model tokens for a corpus's new characters and languages.

transformers' `add_tokens` would cut a word at each new letter, and make "Ärzte" "Ä rzte". So the
tokens become pieces of the tokenizer's own model, in the files that stock transformers reads.
"""

import tempfile
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import shorten

from data.corpora.mixing import Part
from inference.hub.files import read_config, read_settings
from inference.hub.stored import StoredHubNetwork
from inference.hub.text import LISTED, HubText
from inference.hub.vocabulary import HubTokenizer, HubVocabulary
from inference.trained import TrainedModel
from utils.console import log
from utils.files import write_json

Stored = TrainedModel[StoredHubNetwork]


def with_new_tokens(model: Stored, text: HubText, parts: Sequence[Part]) -> Stored:
    """The model with every token that these training pairs need.

    A letter's rows start from those of <unk>, which the model already reads and writes in its
    place, and lean towards its other case and its base letter. A tag's start from the other tags'.
    """
    old, languages, folder = model.network.vocabulary, text.blank.languages, model.network.folder
    letters = unknown_characters(old, parts)
    lacking = (lang for part in parts for lang in languages.lacking(*part.direction))
    tags = sorted(set(map(languages.new_tag, lacking)))
    if not (tokens := [*letters, *tags]):
        return model
    log.info(f"Adding {len(tokens):,} tokens: {shorten(' '.join([*tags, *letters]), LISTED)}")
    new, unknown = extended(old, letters, tags), [old.tokenizer.unk_token_id]
    other_tags = [old.pieces[tag] for tag in languages.tags.values()]
    for token in (token for token in tokens if token not in old.pieces):
        kin = {token.swapcase(), unicodedata.normalize("NFD", token)[0]} & old.pieces.keys()
        origin = unknown, sorted(map(old.pieces.__getitem__, kin))
        new.origins[new.pieces[token]] = (other_tags or unknown, []) if token in tags else origin
    text = HubText.of(new, read_config(folder), text.save(folder))
    return replace(model, network=replace(model.network, vocabulary=new), text=text)


def unknown_characters(vocabulary: HubVocabulary, parts: Sequence[Part]) -> list[str]:
    missing = set[str]()
    for is_target in (False, True):
        sides = (p.corpus.train.targets if is_target else p.corpus.train.sources for p in parts)
        # The tokenizers read NFKC. SentencePiece makes a run of characters that it lacks one <unk>.
        seen = {c for side in sides for line in side for c in unicodedata.normalize("NFKC", line)}
        tokenizer = HubTokenizer(vocabulary, is_target)
        missing |= {char for char in seen if tokenizer.lacks(2 * char)}
    return sorted(missing)


def extended(old: HubVocabulary, letters: Sequence[str], tags: Sequence[str]) -> HubVocabulary:
    """A vocabulary with these tokens after the tokenizer's pieces. Any later ids move up."""
    tokens = [token for token in (*letters, *tags) if token not in old.pieces]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        old.tokenizer.save_pretrained(folder)
        (folder / "added_tokens.json").unlink(missing_ok=True)  # tokenizer_config.json has them
        for path in (*folder.glob("*.spm"), *folder.glob("*.model")):
            add_to_sentencepiece(path, letters)
        path = next(filter(Path.exists, (folder / "tokenizer.json", folder / "vocab.json")))
        content = read_settings(path)
        pieces = content["model"]["vocab"] if path.stem == "tokenizer" else content
        if isinstance(pieces, dict):
            first = max(pieces.values()) + 1
            pieces |= {token: first + n for n, token in enumerate(tokens)}
        else:  # a unigram model's, with their log-probabilities
            first, rarest = len(pieces), min(score for _, score in pieces)
            pieces += [(token, rarest) for token in tokens]
        write_json(path, content, compact=True)

        settings = read_settings(folder / "tokenizer_config.json")
        if added := settings.get("added_tokens_decoder"):
            moved = (int(n) + len(tokens) * (int(n) >= first) for n in added)
            settings["added_tokens_decoder"] = dict(zip(moved, added.values(), strict=True))
        write_json(folder / "tokenizer_config.json", settings)
        new = HubVocabulary(folder, old.family, old.size + len(tokens))
    new.tokenizer.add_tokens(list(tags), special_tokens=True)
    return new


def add_to_sentencepiece(path: Path, letters: Sequence[str]) -> None:
    from sentencepiece import sentencepiece_model_pb2 as protos

    model = protos.ModelProto.FromString(path.read_bytes())  # type: ignore[attr-defined]
    scores = {entry.piece: entry.score for entry in model.pieces}
    rarest = min(scores.values())
    for letter in letters:
        if letter not in scores:
            model.pieces.add(piece=letter, score=rarest)
    path.write_bytes(model.SerializeToString())

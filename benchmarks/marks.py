"""How well paired marks find their words in the bundled model's Multi30k validation output.

    python -m benchmarks.marks

Each sentence gets <b> and </b> around one random word or phrase. The right words are those that
IBM Model 1 aligns with it, trained on the corpus and the translations. A phrase counts
if both its directions agree on it. The aligner's settings were chosen on the even sentences.
"""

import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

from config import Engine
from data import load_multi30k
from data.masking.augmentation import AlignedPair, Phrase, aligned
from data.text import normalize
from inference import Translator

SEED = 1
PHRASE_LENGTHS = (1, 1, 2, 3)
WORDS = re.compile(r"\w+(?: \w+)*")
WELL_FORMED = re.compile(r"[^<>]*<b>([^<>]+)</b>[^<>]*")


class Case(NamedTuple):
    marked: str
    plain_translation: str
    right_words: str


def cases(pairs: Sequence[tuple[str, str]], training: Sequence[tuple[str, str]]) -> Iterator[Case]:
    rng = random.Random(SEED)
    links = {(pair.source, pair.target): pair for pair in aligned([*pairs, *training])}
    for source, target in pairs:
        agreed = agreed_phrases(links[source, target], rng.choice(PHRASE_LENGTHS))
        if phrases := [phrase for phrase in agreed if WORDS.fullmatch(source, *phrase[0])]:
            (start, end), right = rng.choice(phrases)
            marked = f"{source[:start]}<b>{source[start:end]}</b>{source[end:]}"
            yield Case(marked, target, target[slice(*right)])


def agreed_phrases(pair: AlignedPair, length: int) -> Iterator[Phrase]:
    """Yield the phrases for which the aligner's two directions give the same translation."""
    reverse = AlignedPair(pair.target, pair.source, pair.backward, pair.forward)
    back = {phrase[::-1] for size in range(1, length + 3) for phrase in reverse.phrases(size)}
    return (phrase for phrase in pair.phrases(length) if phrase in back)


def report(subset: Sequence[Case], translations: Sequence[str]) -> str:
    same = formed = exact = 0
    for case, translation in zip(subset, translations, strict=True):
        same += re.sub("</?b>", "", translation) == case.plain_translation
        if match := WELL_FORMED.fullmatch(translation):
            formed += 1
            exact += match[1] == case.right_words
    return (
        f"{len(subset):,} sentences: same words {same / len(subset):.1%}, well formed "
        f"{formed / len(subset):.1%}, exactly the right words {exact / len(subset):.1%}"
    )


def main() -> None:
    corpus = load_multi30k()
    sources, training = list(map(normalize, corpus.val.sources)), list(corpus.train.normalized())
    for engine in get_args(Engine)[1:]:
        translator = Translator("pretrained", device="cpu", engine=engine)
        all_cases = list(
            cases(list(zip(sources, translator.translate(sources), strict=True)), training)
        )
        translations = translator.translate(case.marked for case in all_cases)
        print(f"{engine}, {report(all_cases, translations)}")
        print(f"  the odd ones, {report(all_cases[1::2], translations[1::2])}")


if __name__ == "__main__":
    main()

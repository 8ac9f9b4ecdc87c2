"""Which target tokens a source token can lead to (Jean et al., 2015).

A search that scores only these does a fraction of the classifier's work.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from config import SPECIALS
from data.alignment import NOWHERE, align, in_blocks
from data.masking.placeholders import PLACEHOLDERS

ALWAYS = ""  # the entry whose tokens are on every list
COMMON = 400  # target tokens in that entry
CANDIDATES = 15  # in each other one


def learn_shortlist(pairs: Sequence[tuple[list[str], list[str]]]) -> dict[str, list[str]]:
    """Collect the commonest target tokens, and those aligned with each source token."""
    pairs = [pair for pair in pairs if all(pair)]
    counts = Counter(token for _, target in pairs for token in target)
    always = [token for token, _ in counts.most_common(COMMON)]
    links: dict[str, Counter[str]] = defaultdict(Counter)
    for block in in_blocks(pairs, sum(len(source) * len(target) for source, target in pairs)):
        sources, targets = zip(*block, strict=True)
        for (source, target), origins in zip(block, align(targets, sources), strict=True):
            for token, origin in zip(target, origins, strict=True):
                if origin != NOWHERE:
                    links[source[origin]][token] += 1
    common = set(always)
    always += [token for token in (*PLACEHOLDERS, *SPECIALS) if token in counts.keys() - common]
    lists = {ALWAYS: always}
    for token, linked in sorted(links.items()):
        if others := [other for other, _ in linked.most_common() if other not in common]:
            lists[token] = others[:CANDIDATES]
    return lists

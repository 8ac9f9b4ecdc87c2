"""Signs that another toolkit has prepared a text, which this one needs plain."""

import re
from collections.abc import Collection
from itertools import islice

from utils.console import log

SAMPLE_LINES = 2000
LEAST_SHARE = 0.02  # of the lines; a rarer sign is part of the text
# Each sign, with what it shows and how to undo it.
SIGNS = {
    r"\w@@(?: |$)": "has the @@ marks of BPE. Remove them with sed -E 's/@@( |$)//g'",
    r"(?:^| )▁\w": "has the ▁ marks of SentencePiece. Decode it with spm_decode",
    r" &(?:apos|quot|#91|#93|#124);| @-@ ": (
        "is tokenized and escaped by Moses (&quot;, &apos;). Undo that with sacremoses detokenize"
    ),
}
# The lines of IWSLT's train.tags files that describe a talk.
METADATA = re.compile(
    r"<(url|keywords|speaker|talkid|title|description|reviewer|translator)\b[^>]*>.*</\1>"
)


def warn_if_prepared(name: str, *sides: Collection[str]) -> None:
    lines = [
        line for side in sides for line in islice(side, 0, None, len(side) // SAMPLE_LINES + 1)
    ]
    for sign, advice in SIGNS.items():
        if sum(1 for line in lines if re.search(sign, line)) > LEAST_SHARE * len(lines):
            log.warning(
                f"warning: {name} {advice}. Scores on such text cannot be compared with scores on "
                "plain text."
            )

"""Placeholders for a model that has not learned ours."""

import re

from data.masking.placeholders import PLACEHOLDER, PLACEHOLDERS
from data.pipeline import TextPipeline

# A pretrained model knows no placeholders, but copies a word such as X1.
STAND_INS = {placeholder: f"X{n}" for n, placeholder in enumerate(PLACEHOLDERS, 1)}
# It does translate years, dates and ordinals, which must therefore stay in sight: 1970s, 4th, 3.
PLAIN_NUMBERS = re.compile(r"(?:\d{1,4}[a-z]{0,2}\.?(?:,? |-|$)){1,3}")


class StandInPipeline(TextPipeline):
    def reads_unmasked(self, span: str) -> bool:
        is_plain = PLAIN_NUMBERS.fullmatch(span) and not self.unseen_characters(span)
        return bool(is_plain) or self.is_one_token(span)

    def spell_placeholders(self, masked: str) -> str:
        return PLACEHOLDER.sub(lambda found: STAND_INS[found[0]], masked)

    def find_placeholders(self, written: str, masked: str) -> str:
        for placeholder in PLACEHOLDER.findall(masked):
            written = re.sub(rf"(?<![A-Z]){STAND_INS[placeholder]}(?!\d)", placeholder, written)
        return written

"""Placeholders for a model that has not learned ours."""

from data.masking.lexicon import LONGEST_WORD
from data.pipeline import TextPipeline


class StandInPipeline(TextPipeline):
    """A pretrained model copies numbers and acronyms by itself, and a word such as X1 too."""

    def copies(self, text: str) -> bool:
        return len(text) <= LONGEST_WORD and not self.unseen_characters(text)

    @property
    def stand_ins(self) -> list[str]:
        return [f"X{number}" for number in range(1, 9)]

"""One text of a request, from its sentences to its answer."""

import re
from collections.abc import Sequence
from dataclasses import replace

from inference.documents.formats import open_document
from inference.inspection import Inspection
from inference.request import Request, Translation
from inference.service.languages import Route
from inference.service.protocol import Alignments, Answer, Sentence, SentenceTranslation, Translate
from inference.text.assembly import Candidates
from inference.text.confidence import COPIED, is_doubtful
from inference.text.preparation import Prepared
from inference.text.traced import Traced


class Text:
    """Plain text is one request to the Translator, and HTML is one for each of its segments."""

    def __init__(self, content: str, route: Route, asked: Translate) -> None:
        self.translator, self.asked = route.translator, asked
        if asked.format == "html":
            self.document = open_document(content, "html", route.source, route.target)
            requests = self.document.requests
        else:
            requests = [Request(re.sub("\r(?!\n)", "\n", content), route.source, route.target)]
        self.segments = [self.translator.prepare(request) for request in requests]
        self.sentences = [sentence for segment in self.segments for sentence in segment.sentences]

    def answer(self, candidates: Candidates) -> Answer:
        """Return the answer, given the candidates of each of `sentences`."""
        asked, remaining = self.asked, iter(candidates)
        found = [(each, [next(remaining) for _ in each.sentences]) for each in self.segments]
        n_best = [self.translator.assemble(*each, asked.alternatives + 1) for each in found]
        best = [own[0] for own in n_best]
        text, *others = dict.fromkeys(
            self.render([own[min(rank, len(own) - 1)] for own in n_best])
            for rank in range(asked.alternatives + 1)
        )
        warnings = dict.fromkeys(warning for each in best for warning in each.warnings)
        answer = Answer(translatedText=text, confidence=mean_confidence(best), warnings=[*warnings])
        if asked.alternatives:
            answer.alternatives = others
        if asked.alignments:
            inspections = [self.translator.assemble_inspections(*each, 1)[0] for each in found]
            answer.alignments = join_alignments(inspections)
        if asked.sentences:
            answer.sentences = self.describe_sentences(*found[0], best[0])
        return answer

    def render(self, translations: Sequence[Translation]) -> str:
        if self.asked.format == "html":
            return self.document.render(translations)
        return translations[0].text

    def describe_sentences(
        self, prepared: Prepared, candidates: Candidates, whole: Translation
    ) -> list[Sentence]:
        described = []
        parts = zip(prepared.sentences, candidates, whole.sentence_spans, strict=True)
        for sentence, own, (source, target) in parts:
            alone = replace(prepared, sentences=[sentence], frames=[Traced.written("")] * 2)
            distinct: dict[str, SentenceTranslation] = {}
            for each in self.translator.assemble_inspections(alone, [own], len(own)):
                distinct.setdefault(each.text, describe_translation(each, source[0]))
            described.append(
                Sentence(source=source, target=target, translations=[*distinct.values()])
            )
        return described


def unchanged(text: str, asked: Translate) -> Answer:
    """Return the answer for a text that is in the target language already."""
    return Answer(
        translatedText=text,
        confidence=COPIED,
        warnings=["Left as it is: the text seems to be in the target language."],
        alternatives=[] if asked.alternatives else None,
        alignments=join_alignments([]) if asked.alignments else None,
        sentences=[] if asked.sentences else None,
    )


def describe_translation(found: Inspection, offset: int) -> SentenceTranslation:
    return SentenceTranslation(
        text=found.text,
        confidence=round(found.translation.confidence, 3),
        warnings=list(found.translation.warnings),
        doubtful=is_doubtful(found.translation),
        sourceWords=[(start - offset, end - offset) for start, end in found.source_spans],
        words=found.spans,
        links=found.alignment,
    )


def mean_confidence(translations: Sequence[Translation]) -> float:
    """Return the mean over the segments, weighted by length."""
    size = sum(len(each.text) for each in translations)
    total = sum(each.confidence * len(each.text) for each in translations)
    return round(total / size, 3) if size else COPIED


def join_alignments(inspections: Sequence[Inspection]) -> Alignments:
    joined = Alignments(sourceWords=[], words=[], links=[])
    for each in inspections:
        sources, targets = len(joined.sourceWords), len(joined.words)
        joined.links += [(sources + i, targets + j) for i, j in each.alignment]
        joined.sourceWords += each.source_words
        joined.words += each.words
    return joined

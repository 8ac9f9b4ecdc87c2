"""Searching prepared sentences: the plain search, then the check, and retries on failure."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from inference.engines.choice import Engines
from inference.engines.interface import Query
from inference.inspection import with_probabilities
from inference.plain import PlainTranslator, make_query
from inference.text.candidates import Beams, Candidate, as_candidates, copied, needs_alignment
from inference.text.check import LOOPS, is_costly, retries_for, without_emoji
from inference.text.evidence import with_endings_excused
from inference.text.loops import repeats_itself
from inference.text.preparation import Sentence

WORD_BONUS = 0.3  # in mean log-probability

Sentences = Sequence[Sentence]


@dataclass(frozen=True)
class SentenceSearch:
    """Finds `n_best` candidates for each of some sentences."""

    plain: PlainTranslator
    engines: Engines
    mbr: int | None
    numbers: Iterator[int]  # of the sentences, which decide their samples
    n_best: int
    inspect: bool

    def candidates(self, sentences: Sentences, finds_doubt: bool) -> Beams:
        beams = self.searched(sentences, is_first=True)
        if self.mbr or not self.engines.sampling:  # samples are given as they were drawn
            beams = self.with_retries(sentences, beams if self.mbr else self.without_loops(beams))
            beams = self.with_emoji_unread([ranked(beam, self.n_best) for beam in beams])
        engine = self.engines.on_gpu or self.engines.first
        if any(needs_alignment(candidate, finds_doubt) for beam in beams for candidate in beam):
            from inference.text.restore_markup import aligned  # it loads numpy

            beams = aligned(beams, finds_doubt, engine)
        if finds_doubt:
            beams = with_endings_excused(beams, engine, self.plain.search)
        return with_probabilities(beams, engine) if self.inspect else beams

    def searched(self, sentences: Sentences, is_first: bool = False, blocks: bool = False) -> Beams:
        wanted, sampling = max(self.n_best, self.mbr or 1), self.engines.sampling
        search = replace(self.plain.search, beam_size=max(self.plain.search.beam_size, wanted))
        # A sentence that recurs in one direction has the same query, and is searched once.
        rows: dict[int, dict[Query, list[int]]] = defaultdict(lambda: defaultdict(list))
        beams: Beams = []
        for row, sentence in enumerate(sentences):
            beams.append([] if sentence.tokens else [copied(sentence)])
            if sentence.tokens:
                # The check may put any hypothesis of the beam first.
                is_few = sampling or self.mbr or (is_first and is_costly(sentence))
                hypotheses = wanted if is_few else search.beam_size
                source, limit, *_ = make_query(sentence.tokens, sentence.text)
                number = next(self.numbers) if sampling else 0
                needs_attention = self.inspect or bool(sentence.marks)
                query = Query(source, limit, hypotheses, number, needs_attention)
                rows[self.blocked_size(sentence, blocks)][query].append(row)
        for size, queries in rows.items():
            plain = replace(self.plain, search=replace(search, block_repeats=size))
            for query, outputs in plain.beams(queries):
                for row in queries[query]:
                    beam = as_candidates(sentences[row], outputs, wanted)
                    beams[row] = by_agreement(beam, search.mbr_beta) if self.mbr else beam
        return beams

    def blocked_size(self, sentence: Sentence, has_looped: bool) -> int:
        """Return the size of the n-grams that the translation must not repeat, or 0 for none."""
        if has_looped:
            return sentence.text.phrase_tokens
        size = self.plain.search.block_repeats
        return 0 if size and repeats_itself(sentence.masked) else size

    def with_retries(self, sentences: Sentences, beams: Beams) -> Beams:
        """Search a sentence again with other placeholders while all its candidates have faults."""
        is_wider = self.plain.search.beam_size > self.n_best and not self.mbr
        pending = {row: retries_for(sentences[row], is_wider) for row in failing(beams)}
        while retries := {row: s for row in failing(beams) if (s := next(pending[row], None))}:
            for row, beam in zip(retries, self.searched(list(retries.values())), strict=True):
                beams[row] = beam if retries[row] is sentences[row] else improved(beams[row], beam)
        return beams

    def with_emoji_unread(self, beams: Beams) -> Beams:
        """Search a sentence without its emoji too, and take the better reading.

        A model takes each placeholder for a word, and may drop a real word to make room for it.
        That suits the emoji in "Ich esse 🍕.", but most are mere decoration.
        """
        unread = {}
        for row, (best, *_) in enumerate(beams):
            if best.sentence.kept and best.output and (sentence := without_emoji(best.sentence)):
                unread[row] = sentence
        for row, beam in zip(unread, self.searched(list(unread.values())), strict=True):
            other = ranked(beam, self.n_best)
            if is_better_reading(other[0], beams[row][0]):
                beams[row] = other
        return beams

    def without_loops(self, beams: Beams) -> Beams:
        """Search again, with repeats blocked, where all of a beam loops."""
        rows = [row for row in failing(beams) if LOOPS in beams[row][0].faults]
        others = self.searched([beams[row][0].sentence for row in rows], blocks=True)
        for row, beam in zip(rows, others, strict=True):
            beams[row] = improved(beams[row], beam)
        return beams


def failing(beams: Beams) -> list[int]:
    """Return the rows in which no candidate has passed the check."""
    return [row for row, beam in enumerate(beams) if all(candidate.weight for candidate in beam)]


def improved(beam: list[Candidate], retried: list[Candidate]) -> list[Candidate]:
    """Add those of a retry's candidates that have lighter faults than any so far."""
    lightest = min(candidate.weight for candidate in beam)
    return beam + [other for other in retried if other.weight < lightest and not other.is_cut_short]


def is_better_reading(new: Candidate, old: Candidate) -> bool:
    """Compare by faults, and then by score, with a bonus for the one that has more words."""
    if new.weight != old.weight or new.is_cut_short:
        return new.weight < old.weight and not new.is_cut_short
    new_words, old_words = (len(candidate.plain.text.split()) for candidate in (new, old))
    bonus = WORD_BONUS * ((new_words > old_words) - (new_words < old_words))
    return new.score + bonus > old.score


def by_agreement(candidates: Sequence[Candidate], beta: float) -> list[Candidate]:
    """Score the different candidates for minimum Bayes risk (Kumar and Byrne, 2004).

    The likeliest translation is not always a typical one. So each gets its mean chrF (Popović,
    2015) against them all, from 0 to 1, as if each of them were the reference.
    """
    from fastchrf import pairwise_chrf

    texts = [candidate.text for candidate in candidates]
    (rows,) = pairwise_chrf([texts], [texts], beta=beta)
    firsts = map(texts.index, dict.fromkeys(texts))
    return [candidates[at]._replace(score=sum(rows[at]) / len(texts) / 100) for at in firsts]


def ranked(candidates: Iterable[Candidate], n_best: int) -> list[Candidate]:
    """Return the best candidates, first by their faults. Scores are lowered to fit the order."""
    best = sorted(candidates, key=lambda candidate: (candidate.weight, -candidate.score))[:n_best]
    for at in range(1, len(best)):
        excess = max(math.ceil(best[at].score - best[at - 1].score), 0)
        best[at] = best[at]._replace(score=best[at].score - excess)
    return best

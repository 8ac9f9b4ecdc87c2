"""Searching prepared sentences: the plain search, then the check, and retries on failure."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from inference.engines.choice import Engines
from inference.engines.interface import Query
from inference.inspection import with_probabilities
from inference.plain import PlainTranslator, make_query
from inference.text.candidates import (
    Candidate,
    as_candidates,
    by_agreement,
    copied,
    failing,
    improvements,
    needs_alignment,
    ranked,
)
from inference.text.check import LOOPS, is_costly, retries_for
from inference.text.loops import repeats_itself
from inference.text.preparation import Sentence


@dataclass(frozen=True)
class SentenceSearch:
    """Finds `n_best` candidates for each of some sentences."""

    plain: PlainTranslator
    engines: Engines
    mbr: int | None
    numbers: Iterator[int]  # of the sentences, which decide their samples
    n_best: int
    inspect: bool

    def candidates(
        self, sentences: Sequence[Sentence], finds_left_out: bool
    ) -> list[list[Candidate]]:
        beams = self.searched(sentences, is_first=True)
        if self.mbr or not self.engines.sampling:  # samples are given as they were drawn
            beams = self.with_retries(sentences, beams if self.mbr else self.without_loops(beams))
            beams = [ranked(beam, self.n_best) for beam in beams]
        engine = self.engines.on_gpu or self.engines.first
        if any(needs_alignment(candidate, finds_left_out) for beam in beams for candidate in beam):
            from inference.text.restore_markup import aligned  # it loads numpy

            beams = aligned(beams, finds_left_out, engine)
        return with_probabilities(beams, engine) if self.inspect else beams

    def searched(
        self, sentences: Sequence[Sentence], is_first: bool = False, blocks: bool = False
    ) -> list[list[Candidate]]:
        wanted, sampling = max(self.n_best, self.mbr or 1), self.engines.sampling
        search = replace(self.plain.search, beam_size=max(self.plain.search.beam_size, wanted))
        # A sentence that recurs in one direction has the same query, and is searched once.
        rows: dict[int, dict[Query, list[int]]] = defaultdict(lambda: defaultdict(list))
        beams: list[list[Candidate]] = []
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

    def with_retries(
        self, sentences: Sequence[Sentence], beams: list[list[Candidate]]
    ) -> list[list[Candidate]]:
        """Search a sentence again with other placeholders while all its candidates have faults."""
        is_wider = self.plain.search.beam_size > self.n_best and not self.mbr
        pending = {row: retries_for(sentences[row], is_wider) for row in failing(beams)}
        while retries := {
            row: retry for row in failing(beams) if (retry := next(pending[row], None))
        }:
            for row, beam in zip(retries, self.searched(list(retries.values())), strict=True):
                is_same = retries[row] is sentences[row]
                beams[row] = beam if is_same else beams[row] + improvements(beams[row], beam)
        return beams

    def without_loops(self, beams: list[list[Candidate]]) -> list[list[Candidate]]:
        """Search again, with repeats blocked, where all of a beam loops."""
        rows = [row for row in failing(beams) if LOOPS in beams[row][0].faults]
        others = self.searched([beams[row][0].sentence for row in rows], blocks=True)
        for row, beam in zip(rows, others, strict=True):
            beams[row] += improvements(beams[row], beam)
        return beams

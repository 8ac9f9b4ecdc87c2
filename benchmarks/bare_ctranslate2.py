"""The least that translates standard input with an exported model, at its fastest setting."""

import sys

import ctranslate2
import sentencepiece

if __name__ == "__main__":
    folder, cores = sys.argv[1], int(sys.argv[2])
    subwords = sentencepiece.SentencePieceProcessor(f"{folder}/sentencepiece.model")
    translator = ctranslate2.Translator(
        folder, compute_type="int8", inter_threads=cores, intra_threads=1
    )
    lines = sys.stdin.read().splitlines()
    sources = [pieces + sys.argv[3:] for pieces in subwords.encode(lines, out_type=str)]  # and tags
    for result in translator.translate_batch(sources, beam_size=5, max_batch_size=24):
        print(subwords.decode(result.hypotheses[0]))

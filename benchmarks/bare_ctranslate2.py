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
    sources = subwords.encode(sys.stdin.read().splitlines(), out_type=str)
    for result in translator.translate_batch(sources, beam_size=5, max_batch_size=32):
        print(subwords.decode(result.hypotheses[0]))

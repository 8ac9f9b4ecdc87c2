"""translate.py on a Hugging Face model, beside transformers' batched `generate`.

    python -m benchmarks.hub FILE  # English sentences, for t5-small

Each is timed as a whole process, with the same beam. Needs the extra hub, and nothing else running.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import race, seconds
from data.text import read_lines

MODEL, PREFIX, BEAM_SIZE, BATCH_SIZE = "google-t5/t5-small", "translate English to German: ", 4, 32


def generate(lines: list[str]) -> list[str]:
    """Translate with transformers alone, in batches of like lengths."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL, local_files_only=True)
    network = AutoModelForSeq2SeqLM.from_pretrained(MODEL, local_files_only=True)
    ordered, outputs = sorted(set(lines), key=len), dict[str, str]()
    for start in range(0, len(ordered), BATCH_SIZE):
        batch = ordered[start : start + BATCH_SIZE]
        inputs = tokenizer([PREFIX + line for line in batch], return_tensors="pt", padding=True)
        limit = 2 * inputs["input_ids"].size(1) + 10
        ids = network.generate(**inputs, num_beams=BEAM_SIZE, max_new_tokens=limit)
        written = tokenizer.batch_decode(ids, skip_special_tokens=True)
        outputs.update(zip(batch, written, strict=True))
    return [outputs[line] for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description="translate.py beside transformers' generate.")
    parser.add_argument("file", type=Path, nargs="?", help="without it, only generate runs")
    parser.add_argument("--lines", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=1)
    flags = parser.parse_args()
    if not flags.file:
        return print(*generate(sys.stdin.read().splitlines()), sep="\n")
    ours = [sys.executable, "translate.py", "--model", f"hf:{MODEL}", "--device", "cpu"]
    ours += "--beam-size", str(BEAM_SIZE)
    theirs = sys.executable, "-m", "benchmarks.hub"
    with tempfile.TemporaryDirectory() as scratch:
        source, sink = Path(scratch, "in"), Path(scratch, "out")
        source.write_text("Hello.\n", encoding="utf-8")
        seconds(ours, source, sink)  # downloads and converts
        lines = read_lines(flags.file)[: flags.lines]
        source.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        entrants = {
            "translate.py": lambda: len(lines) / seconds(ours, source, sink),
            "generate": lambda: len(lines) / seconds(theirs, source, sink),
        }
        race(entrants, flags.rounds, "lines/s")


if __name__ == "__main__":
    main()

"""SubRip subtitles. A sentence is translated whole, and shared out among its lines and cues."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from math import inf

import regex

from inference.documents.document import Document, Filled, plain_segment
from utils.errors import DolmetschError
from utils.languages import UNSPACED

MAX_CUE_CHARACTERS = 2_000
LONGEST_SENTENCE = 250  # characters, since captions may have no punctuation at all
LONGEST_PAUSE = 2  # seconds within a sentence

TIME = r"(?:\d{1,4}:){1,2}\d{1,2}(?:[.,:]\d{0,9})?"
TIMES = rf" *+-?({TIME}) *+-+ ?> *+-?({TIME}).*+"
HEAD = regex.compile(rf"(?m)^(?: *+\d++ *+\n)?{TIMES}")
WRONG_TIMES = regex.compile(rf"(?m)^(?!{TIMES}) *+\d[^\n>]*-->")
TAG = r"</?[A-Za-z][^<>]*+>|\{\\[^{}]*+\}"  # <i>, and positions such as {\an8}
DASH = r"[-–—](?!\d)|>>|[♪♫]"
PAIR = r"<(?P<name>\w++)[^<>]*+>(?>.*?</(?P=name)>)"
# A line's frame stays in its cue: all around the words, but for a pair around only some of them.
FRAME = regex.compile(
    rf"(?P<before>(?:(?!{PAIR}(?:{TAG}|\s)*+.)(?:{TAG}|{DASH}|\s))*+)"
    rf"(?P<text>(?>{PAIR}|\s+|.)*?)(?P<after>(?:{TAG}|\s)*+)$"
)
NEW_TURN = regex.compile(rf"(?:{TAG}|\s)*+(?:{DASH}|[\[(]|\p{{Lu}}[\p{{Lu}} ]++:)")
LINE_END = regex.compile(r"(?r)(?:\w{4}\.|[!?♪♫\]。！？])")  # not "Dr." or "3."
OPEN_END = regex.compile(rf"(?r)(?:[\w,;%、，]|\b(?:Mrs?|Ms|Dr|Prof)\.)(?:{TAG})*")
# The dots of `I was going to…` and `…buy milk`, which are no part of the sentence.
DOTS = regex.compile(r"(.*[^.… ])( *(?:\.{3,}|…))\n(\.\.\.|…|(?=\p{Ll}))(.*)")
EMPTY_LINE = regex.compile(rf"(?m)(?!\A)\n(?=(?:{TAG}| )*+$)")  # it would end its cue
# A word with its blanks, between which a line may end. A pair of tags is not parted.
WORD = regex.compile(rf"(?:{PAIR}|{TAG}|[^\s{UNSPACED}]|\p{{P}})++\s*|\X\p{{P}}*\s*")


@dataclass
class Line:
    cue: int
    before: str
    text: str
    after: str


def seconds(time: str) -> float:
    whole = regex.split("[.,]", time)[0].split(":")[:3]
    return sum(int(part) * 60.0**power for power, part in enumerate(reversed(whole)))


def join(last: Line, line: Line) -> bool:
    """Return whether a line goes on with the last one's sentence, and move dots to the frames."""
    if NEW_TURN.match(line.before + line.text) or not (last.text and line.text):
        return False
    if dots := DOTS.match(f"{last.text}\n{line.text}"):
        last.text, last.after = dots[1], dots[2] + last.after
        line.before, line.text = line.before + dots[3], dots[4]
        return True
    if last.cue == line.cue:
        return not LINE_END.match(last.text)
    return bool(OPEN_END.match(last.text))


def share_out(text: str, lines: Sequence[Line]) -> Iterator[Line]:
    """Give each line the share of a translation's words that it had of the source."""
    words = [word[0] for word in WORD.finditer(text)]
    widths = [0, *accumulate(len(regex.sub(TAG, "", word)) for word in words)]
    shares, start = list(accumulate(len(regex.sub(TAG, "", line.text)) + 1 for line in lines)), 0
    for number, (line, share) in enumerate(zip(lines, shares, strict=True), 1):
        # Each line gets a word, as long as there are any.
        first = min(start + 1, len(words))
        ends = range(first, max(first, len(words) - len(lines) + number) + 1)
        end = min(ends, key=lambda at: abs(widths[at] * shares[-1] - widths[-1] * share))
        yield Line(line.cue, line.before, "".join(words[start:end]).strip(), line.after)
        start = end


def read_sentences(heads: Sequence[regex.Match[str]], texts: Sequence[str]) -> list[list[Line]]:
    """Group the cues' lines into those that are translated together."""
    sentences: list[list[Line]] = []
    for cue, text in enumerate(texts):
        for source in text.strip("\n").split("\n"):
            before, _, words, after = FRAME.findall(source)[0]
            line, earlier = Line(cue, before, words, after), sentences[-1] if sentences else []
            pause = seconds(heads[cue][1]) - seconds(heads[earlier[-1].cue][2]) if earlier else inf
            size = sum(len(part.text) for part in [*earlier, line])
            if pause <= LONGEST_PAUSE and size <= LONGEST_SENTENCE and join(earlier[-1], line):
                earlier.append(line)
            else:
                sentences.append([line])
    return sentences


def parse(content: str, src_lang: str, tgt_lang: str) -> Document:
    heads = list(HEAD.finditer(content))
    opening, *texts = HEAD.split(content)[::3]
    if wrong := regex.match(r"\s*+\S", opening) or WRONG_TIMES.search(content):
        number = content.count("\n", 0, wrong.end()) + 1
        raise DolmetschError(
            f"Cannot read line {number:,} of the SRT file. Each cue needs a number, "
            "a line such as 00:00:01,000 --> 00:00:03,500, and its text."
        )
    for head, text in zip(heads, texts, strict=True):
        if len(text.strip("\n")) > MAX_CUE_CHARACTERS:
            limit = f"the limit of {MAX_CUE_CHARACTERS:,} characters"
            raise DolmetschError(f"Cue {head[0].split()[0]} is over {limit}; split it.")

    def write(fields: list[Filled]) -> str:
        cues, shown = [], ""
        shared = (line for field in fields for line in share_out(field.text, field.place))
        for cue, group in groupby(shared, lambda line: line.cue):
            lines = list(group)
            # A cue for which no word is left goes on showing the last one's.
            if any(line.text for line in lines) or cue not in with_text:
                shown = "".join(f"\n{line.before}{line.text}{line.after}" for line in lines)
            cues.append(f"{heads[cue][0]}{EMPTY_LINE.sub('', shown)}\n\n")
        return "".join(cues)

    sentences = read_sentences(heads, texts)
    with_text = {line.cue for lines in sentences for line in lines if line.text}
    fields = [(lines, plain_segment(" ".join(line.text for line in lines))) for lines in sentences]
    return Document(fields, write)

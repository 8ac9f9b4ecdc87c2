"""SubRip subtitles, by the srt package. A cue keeps its times and its number of lines."""

import re
from collections.abc import Iterator
from itertools import islice

import srt

from inference.documents.document import (
    Piece,
    Role,
    Template,
    build_parts,
    empty_pair,
    text_pieces,
)
from utils.errors import DolmetschError

MAX_CUE_CHARACTERS = 2_000
TAG = re.compile(r"(</?[A-Za-z][^<>]*+>|\{\\[^{}]*+\})")  # <i>, and positions such as {\an8}
DASH = re.compile(rf"(?:{TAG.pattern}|\s)*+(?:[-–—](?!\d)|>>|[♪♫])\s*")
SENTENCE_END = re.compile(r"(?:\w{4}\.|[!?♪♫\]。！？])$")  # not "Dr." or "3."


def split_turns(content: str) -> list[list[str]]:
    """Group a cue's lines. A dialogue dash begins a new turn, and so does a new sentence."""
    turns: list[list[str]] = []
    for line in content.split("\n"):
        if not turns or DASH.match(line) or SENTENCE_END.search(TAG.sub("", turns[-1][-1]).strip()):
            turns.append([])
        turns[-1].append(line)
    return turns


def read_turn(text: str) -> Iterator[Piece]:
    if dash := DASH.match(text):
        yield Piece(Role.BREAK, [dash[0]])
        text = text[dash.end() :]
    for index, each in enumerate(TAG.split(text)):
        if index % 2 == 0:
            yield from text_pieces(each)
        elif each.startswith("{"):
            yield from empty_pair([each])
        else:
            name = re.findall(r"\w+", each)[0].lower()
            yield Piece(Role.CLOSE if each.startswith("</") else Role.OPEN, [each], name)


def wrap(text: str, count: int) -> str:
    """Break a text at blanks into `count` lines of about equal length, or as many as it allows."""
    if count == 1 or "\n" in text:
        return text
    hidden = TAG.sub(lambda tag: "\0" * len(tag[0]), text)  # a tag has no width, and is not cut
    widths, width = {}, 0
    for at, character in enumerate(hidden):
        if character == " " and width > 1 and hidden[at:].strip("\0 "):
            widths[at] = width
        if character != "\0":
            width += 1
    characters = list(text)
    for line in range(1, min(count, len(widths) + 1)):
        at = min(widths, key=lambda blank: abs(widths[blank] - width * line / count))
        characters[at] = "\n"
        del widths[at]
    return re.sub(r"\n\s+", "\n", "".join(characters))  # an empty line would end the cue


def parse(content: str, src_lang: str, tgt_lang: str) -> Template:
    # The parser takes quadratic time in a run of white space or digits, and `wrap` in a cue.
    content = re.sub(r"\n\s{100,}", "\n\n", content.strip())
    if re.search(r"\s{100}|\d{100}", content):
        raise DolmetschError("The SRT file has 100 blanks or digits in a row; shorten the run.")
    try:
        cues = list(srt.parse(content))
    except (srt.SRTParseError, srt.TimestampParseError, OverflowError) as error:
        line = content.count("\n", 0, getattr(error, "expected_start", 0)) + 1
        raise DolmetschError(
            f"Cannot read the SRT file from line {line:,}. Each cue needs a number, "
            "a line such as 00:00:01,000 --> 00:00:03,500, and its text."
        ) from None
    for number, cue in enumerate(cues, 1):
        cue.index = number if cue.index is None else cue.index
        if len(cue.content) > MAX_CUE_CHARACTERS:
            raise DolmetschError(
                f"Cue {cue.index} is over the limit of {MAX_CUE_CHARACTERS:,} characters; split it."
            )
    turns = [split_turns(cue.content.strip("\n")) for cue in cues]

    def write(texts: list[str]) -> str:
        remaining = iter(texts)
        for cue, own in zip(cues, turns, strict=True):
            cue.content = "\n".join(map(wrap, islice(remaining, len(own)), map(len, own)))
        return str(srt.compose(cues, reindex=False))

    fields = [build_parts(read_turn("\n".join(lines)), str) for own in turns for lines in own]
    return Template(fields, write)

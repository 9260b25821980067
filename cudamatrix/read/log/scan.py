"""One pass over a log, in bounded memory and in time that grows only with its size.

A pattern runs on a block only if the block has the words that the pattern starts with, and only over the
lines that are no repeats of earlier ones.
"""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import IO, Any, NamedTuple

from cudamatrix.model.log import Quote, Sighting
from cudamatrix.read.log.blocks import Block, blocks, undecorated

MOST_QUOTES = 3
_MOST_MATCHES = 24  # of one pattern in one block
_MOST_SHAPES = 100_000
_MOST_KEPT = 600_000  # bytes of text to read facts from
_CUE_BLOCKS = 3  # a word that announces facts has this many blocks kept for it
# Once found, an error is looked for this many times more; then once after each rest, and in the last block.
_FAMILIAR = 16
_REST = 64  # blocks
_REACH = 300
_SEQUEL = 900

_LETTERS = bytes(
    byte | 0x20 if chr(byte) in string.ascii_letters else byte if byte == 10 else 32 for byte in range(256)
)
_DIGITS = string.digits.encode()
_FLAT = bytes.maketrans(b'\n\r`"', b"  ''")
# A traceback shows source lines, and a notebook also those that did not run.
_SOURCE_LINE = re.compile(
    rb"(?:-{0,9}> ?)?(?:\d{1,5} (?:f?'|#)"
    rb"|(?:\d{1,5} )?(?:raise|assert|if|elif|(?:print|(?:warnings\.)?warn)\(f?')\b)"
)
_RAISE = re.compile(rb"(?:raise \w{1,40}|warn)\( ?f?'$")
# As Python, glog, absl and most loggers mark one. NCCL has no higher level, so its WARN is an error.
WARNING_LEVEL = re.compile(
    rb"Warning[:\]]|\bwarning ?[:\]]|(?<!NCCL )\bWARN(?:ING)?\b|(?:^|: |\[)W(?:[ :\]]|\d{3,4} )"
    rb"|^CMake Warning"
)


class Pattern(NamedTuple):
    """A regular expression over lower-case text. It starts with plain words."""

    name: str
    regex: str
    around: str = ""  # must be found on the same line
    unless: str = ""  # must not
    yields_to: tuple[Pattern, ...] = ()  # more particular ones: a line that has one of them is theirs


class Digest(NamedTuple):
    sightings: dict[str, Sighting]
    lines: list[tuple[int, str]]  # those that may hold facts, with their numbers
    line_count: int


@cache
def _opening(regex: str) -> tuple[bytes, str]:
    """The text that every match starts with, and the rest of the pattern."""
    plain = re.match(r"(?:[\w :'/=<>,;-]|\\[.()+$\[\]])*", regex)
    start, rest = (plain[0], regex[plain.end() :]) if plain else ("", regex)
    if rest.startswith(("?", "*", "{")):
        start = start[:-1]
    return start.replace("\\", "").encode(), rest


def opening_words(regex: str) -> frozenset[bytes]:
    """Words that a text must have for the pattern to match."""
    start, rest = _opening(regex)
    words = start.translate(_LETTERS, _DIGITS).split()
    # The last word may go on in the pattern, and a paste can run it into the next line.
    if start[-1:].isalnum() and (len(words) > 3 or re.match(r"[(\[?*{]|\\[^b]", rest)):
        words.pop()
    return frozenset(words)


@cache
def _compiled(regex: str) -> re.Pattern[bytes]:
    """There are more patterns than `re` keeps."""
    return re.compile(regex.encode())


def _around(pattern: Pattern, line: bytes) -> re.Match[bytes] | None:
    """What has to stand around the pattern, if the line of a match counts for it."""
    around = _compiled(pattern.around).search(line)
    if not around or (pattern.unless and _compiled(pattern.unless).search(line)):
        return None
    taken = any(_compiled(other.regex).search(line) and _around(other, line) for other in pattern.yields_to)
    return None if taken else around


@dataclass
class _Seen:
    quotes: dict[bytes, tuple[int, str]] = field(default_factory=dict)  # by shape
    values: dict[str, str] = field(default_factory=dict)
    last_line: int = 0
    last_place: tuple[int, int] = (0, 0)
    times: int = 0
    sequel: str = ""
    warned: bool = True


def _shape(line: bytes) -> bytes:
    """What repeats of a line have in common."""
    return b" ".join(line.translate(_LETTERS).split())


class _Passage:
    """The lines of a block that are worth matching."""

    def __init__(self, lines: list[bytes], numbers: list[int]) -> None:
        self.raw, self.numbers = lines, numbers
        self.text = undecorated(b"\n".join(lines))
        self.broken = self.text.replace(b"\r", b"\n")
        self.flat = self.text.lower().translate(_FLAT)

    def index(self, position: int) -> int:
        return self.text.count(b"\n", 0, position)

    def span(self, match: re.Match[bytes]) -> tuple[int, int]:
        """The lines of a match, or as much of them as is within reach."""
        low, high = max(match.start() - _REACH, 0), min(match.end() + _REACH, len(self.text))
        start = self.broken.rfind(b"\n", low, match.start()) + 1 or low
        end = self.broken.find(b"\n", max(match.end() - 1, match.start()), high)
        return start, high if end < 0 else end

    def is_warning(self, match: re.Match[bytes]) -> bool:
        """The level may stand in a prefix, which only the raw line still has."""
        raw = self.raw[self.index(match.start())]
        prefix = raw[: max(raw.lower().find(match[0][:12]), 0)] if len(raw) < _SEQUEL else b""
        before = self.text[self.span(match)[0] : match.start()]
        if b"OP_REQUIRES failed" in before:
            return False  # TensorFlow logs the error that it goes on to raise as a warning
        return bool(WARNING_LEVEL.search(before) or WARNING_LEVEL.search(prefix.rpartition(b"\r")[2]))

    def quote(self, match: re.Match[bytes]) -> str:
        """Cut between words, so that no path is left without the start that shows whose it is."""
        start, end = self.span(match)
        low, high = max(start, match.start() - 160), min(end, match.end() + 240)
        if low and self.broken[low - 1] != 10:
            low = self.flat.find(b" ", low, match.start()) + 1 or match.start()
        if high < len(self.text) and self.broken[high] != 10:
            high = max(self.flat.rfind(b" ", match.end(), high), match.end())
        before = "... " if low and self.broken[low - 1] != 10 else ""
        after = " ..." if high < len(self.text) and self.broken[high] != 10 else ""
        return before + " ".join(self.text[low:high].decode(errors="replace").split()) + after

    def numbered(self) -> Iterator[tuple[int, str]]:
        for number, line in zip(self.numbers, self.text.decode(errors="replace").split("\n"), strict=True):
            yield from ((number, part) for part in line.split("\r") if part)


class _Scan:
    def __init__(self, patterns: Iterable[Pattern], cues: Iterable[str]) -> None:
        self.patterns = [(opening_words(pattern.regex), pattern) for pattern in patterns]
        self.cues = {cue.encode(): _CUE_BLOCKS for cue in cues}
        self.seen: dict[str, _Seen] = {}
        self.shapes: set[int] = set()
        self.counts: dict[bytes, int] = {}  # of the lines that are quoted
        self.counted_as: dict[bytes, bytes] = {}
        self.lines: list[tuple[int, str]] = []
        self.kept = 0
        self.block_count = 0

    def read(self, block: Block) -> None:
        self.block_count += 1
        shapes = block.text.translate(_LETTERS, _DIGITS).split(b"\n")
        counts = Counter(shapes)
        hashes = set(map(hash, counts))
        if block.last or not hashes <= self.shapes:
            self._match(block, shapes, counts)
        if len(self.shapes) > _MOST_SHAPES:
            self.shapes.clear()
        self.shapes |= hashes
        counts.subtract(shapes[: block.text.count(b"\n", 0, block.repeated)])
        for shape in self.counts.keys() & counts.keys():
            self.counts[shape] += counts[shape]

    def _match(self, block: Block, shapes: list[bytes], distinct: Iterable[bytes]) -> None:
        fresh = {shape for shape in distinct if block.last or hash(shape) not in self.shapes}
        letters = b" ".join(fresh)
        words = set(letters.split())
        if block.last:
            # A paste can run words together. It is cheap to allow for that once.
            words.update(word for needed, _ in self.patterns for word in needed if word in letters)
        familiar = {name for name, seen in self.seen.items() if seen.times >= _FAMILIAR}
        resting = familiar if self.block_count % _REST and not block.last else ()
        active = [
            pattern for needed, pattern in self.patterns if needed <= words and pattern.name not in resting
        ]
        cued = words & self.cues.keys() if self.kept < _MOST_KEPT else set()
        for name in self.seen.keys() & {pattern.name for pattern in active}:
            self.seen[name].times += 1
        if not (active or cued or block.last):
            return
        lines = block.text.split(b"\n")
        # A message may go on in a line that is nothing new by itself, such as `False`.
        chosen = [at for at, shape in enumerate(shapes) if shape in fresh or shapes[at - 1] in fresh]
        passage = _Passage([lines[at] for at in chosen], [block.first_line + at for at in chosen])
        for pattern in active:
            self._find(pattern, passage, block.last)
        if cued or block.last:
            self.lines += passage.numbered()
            self.kept += len(passage.text)
            for cue in cued:
                self.cues[cue] -= 1
                if not self.cues[cue]:
                    del self.cues[cue]

    def _find(self, pattern: Pattern, passage: _Passage, thorough: bool) -> None:
        first = passage.flat.find(_opening(pattern.regex)[0])
        if first < 0:
            return
        matches = _compiled(pattern.regex).finditer(passage.flat, first)
        for match in matches if thorough else islice(matches, _MOST_MATCHES):
            start, end = passage.span(match)
            line = passage.flat[start:end]
            around = _around(pattern, line)
            if not around:
                continue
            if _SOURCE_LINE.match(line) or _RAISE.search(
                passage.flat, max(match.start() - 60, 0), match.start()
            ):
                continue
            known = pattern.name in self.seen
            self._note(self.seen.setdefault(pattern.name, _Seen()), passage, match, around)
            if known and not thorough:
                return

    def _note(self, seen: _Seen, passage: _Passage, match: re.Match[bytes], around: re.Match[bytes]) -> None:
        index = passage.index(match.start())
        number = passage.numbers[index]
        place = self.block_count, match.start()
        if place > seen.last_place:
            seen.last_line, seen.last_place = number, place
            seen.sequel = passage.flat[match.start() : match.start() + _SEQUEL].decode(errors="replace")
        seen.warned = seen.warned and passage.is_warning(match)
        for name, value in {**around.groupdict(), **match.groupdict()}.items():
            if value:
                seen.values.setdefault(name, value.decode(errors="replace"))
        text = passage.quote(match)
        shape = _shape(text.encode())
        quoted = shape in seen.quotes or any(line == number for line, _ in seen.quotes.values())
        if len(seen.quotes) < MOST_QUOTES and not quoted:
            seen.quotes[shape] = number, text
            self.counted_as[shape] = passage.raw[index].translate(_LETTERS, _DIGITS)
            self.counts.setdefault(self.counted_as[shape], 0)

    def sightings(self) -> Mapping[str, Sighting]:
        return {
            name: Sighting(
                name,
                tuple(self._quotes(seen)),
                seen.last_line,
                seen.last_place,
                seen.values,
                seen.sequel,
                warned=seen.warned,
            )
            for name, seen in self.seen.items()
        }

    def _quotes(self, seen: _Seen) -> Iterator[Quote]:
        for shape, (line, text) in seen.quotes.items():
            yield Quote(line, text, max(self.counts[self.counted_as[shape]], 1))


def scan(stream: IO[Any], patterns: Iterable[Pattern], cues: Iterable[str]) -> Digest:
    """Of a long log, only the end and the blocks around the first few uses of each cue are kept."""
    state, line_count = _Scan(patterns, cues), 0
    for block in blocks(stream):
        state.read(block)
        if block.last and (block.text.strip() or block.repeated):
            line_count = block.first_line + block.text.rstrip(b"\n").count(b"\n")
    return Digest(dict(state.sightings()), list(dict.fromkeys(state.lines)), line_count)

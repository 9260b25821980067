"""A stream as blocks of UTF-8, and a block without the decoration that loggers and mailers add."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from cudamatrix.model.errors import InputError
from cudamatrix.read.text import byte_order_mark

BLOCK = 1 << 16
OVERLAP = 1 << 10
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]{0,40}[ -/]{0,2}[@-~]|\][^\x07\x1b\n]{0,400}(?:\x07|\x1b\\)|\([0-B])")
# A line break as JSON and syslog write it. A Windows folder such as \nn goes on in lower case.
_WRITTEN_BREAK = re.compile(rb"\\n(?=[A-Z ])")
_PREFIX = re.compile(
    rb"\n(?: ?(?:"
    rb">(?!=)"  # quoted mail
    rb"|\[(?!pip|conda|WARN|[Ww]arn|ERROR\]|[WE][\] ])"  # [rank0]: and the kernel's clock, but not a level
    rb"[^\]\n]{1,50}\](?!\(http)(?:<std(?:err|out)>)?:?"
    rb"|\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d[\d:.,]{0,13}(?:Z|[+-]\d\d:?\d\d)?:?"
    rb"|\d\d:\d\d:\d\d[\d.,]{0,10}"
    rb"|(?:[A-Z][a-z]{2} \d\d? [\d:]{8} )?(?:[\w.-]{1,60} )?kernel:"
    rb"|NVRM:"
    rb"|\d{1,4}[:>](?= )"  # srun's and MSBuild's task numbers
    rb"|#\d{1,3} \d{1,5}\.\d{1,3}"  # docker build
    rb"|[\w.-]{1,60}[-_]\d{1,2} \|"  # docker compose
    rb"|\([\w :.-]{0,40}pid=[^)\n]{1,40}\)"  # Ray and vLLM
    rb")){1,8}"
)
_SPACES = re.compile(rb"  +")
_BLANKS = bytes.maketrans(b"\t\v\f", b"   ")
_LOOKALIKES = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\xa0": " ", "\u2502": " "}


class Block(NamedTuple):
    text: bytes
    first_line: int
    repeated: int  # this many bytes at its start were also the end of the block before
    last: bool


def _chunks(stream: IO[Any]) -> Iterator[bytes]:
    """The stream's content as UTF-8, a piece at a time."""
    decoder = None
    started = False
    interactive = stream.isatty()
    while chunk := stream.read(BLOCK):
        short = len(chunk) < BLOCK
        if isinstance(chunk, str):
            chunk = chunk.encode(errors="replace")
        if not started:
            if chunk.startswith(_PACKED):
                raise InputError("the log is compressed: unpack it, as in zcat log.gz | cudamatrix diagnose")
            mark, encoding = byte_order_mark(chunk)
            chunk = chunk.removeprefix(mark)
            if encoding != "utf-8":
                decoder = codecs.getincrementaldecoder(encoding)("replace")
            started = True
        if decoder:
            yield decoder.decode(chunk).encode()
        else:
            # UTF-16 that has no byte-order mark, or is appended to other text, reads well without its zeros.
            yield chunk.replace(b"\0", b"")
        # A terminal would wait for a second Ctrl-D.
        if interactive and short:
            return


def _plain(text: bytes) -> bytes:
    """With line feeds alone between lines. A lone carriage return stays: it ends no line for grep."""
    if b"\x1b" in text:
        text = _ESCAPES.sub(b"", text)
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n")
    # Services log a message as a quoted string, with its own breaks and quotation marks escaped.
    return _WRITTEN_BREAK.sub(b"\r", text).replace(b"#012", b"\r").replace(b'\\"', b'"')


def blocks(stream: IO[Any]) -> Iterator[Block]:
    """Each overlaps the one before, so that a message which straddles two is whole in one."""
    pending, carried, line = b"", b"", 1
    for chunk in _chunks(stream):
        pending += chunk
        # What is held back makes the last block a full one: the fatal error is most often there.
        if len(pending) < 2 * BLOCK:
            continue
        cut = _boundary(pending, len(pending) - BLOCK)
        text, pending = carried + _plain(pending[:cut]), pending[cut:]
        yield Block(text, line, len(carried), last=False)
        start = _boundary(text, max(len(text) - OVERLAP, 0))
        carried, line = text[start:], line + text.count(b"\n", 0, start)
    if line == 1 and b"\n" not in pending:
        pending = pending.replace(b"\r", b"\n")
    yield Block(carried + _plain(pending), line, len(carried), last=True)


def _boundary(text: bytes, near: int) -> int:
    """The start of a line a little before `near`, or else of a word."""
    for separator in (b"\n", b" "):
        if (found := text.rfind(separator, max(near - OVERLAP, 0), near)) >= 0:
            return found + 1
    return near


def undecorated(text: bytes) -> bytes:
    """Without prefixes, indentation and runs of spaces, and with as many line feeds as before."""
    if not text.isascii():
        for odd, plain in _LOOKALIKES.items():
            text = text.replace(odd.encode(), plain.encode())
    text = _SPACES.sub(b" ", b"\n" + text.translate(_BLANKS).replace(b"\rNVRM:", b"\r"))
    return _PREFIX.sub(b"\n", text).replace(b"\n ", b"\n").replace(b" \n", b"\n")[1:]

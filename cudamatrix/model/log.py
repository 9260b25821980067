"""What a log shows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from packaging.version import Version

from cudamatrix.model.findings import Finding
from cudamatrix.model.report import Report
from cudamatrix.model.versions import Cuda

Confidence = Literal["certain", "likely", "possible"]
CONFIDENCE: tuple[Confidence, ...] = ("certain", "likely", "possible")
NOT_COMPATIBILITY = ("out-of-memory", "program-bug", "gpu-hidden", "gpu-busy")


@dataclass(frozen=True)
class Quote:
    """A line of a log, without its prefixes, and how often it stands there with whatever numbers."""

    line: int
    text: str
    count: int = 1


@dataclass(frozen=True)
class Fact:
    """Something understood of the set-up, for people to check."""

    what: str
    value: str
    line: int | None = None  # None where an option gave it


class Sighting(NamedTuple):
    """A signature that a log matches."""

    signature: str
    quotes: tuple[Quote, ...]
    last_line: int
    last_place: tuple[int, int]  # the block and the offset in it, which order errors within a line too
    values: Mapping[str, str]  # the named groups of its patterns
    sequel: str  # the text from its last match on, in lower case
    doubtful: bool = False  # read from a bare error number that has had another meaning
    guessed: bool = False  # no signature knows the message, and it is read by its words
    meaning: str = ""  # a sentence on what its error number stands for
    warned: bool = False  # every line that shows it has the level of a warning


class Mention(NamedTuple):
    """A package that a log names with its version."""

    name: str
    version: Version
    line: int | None
    firm: bool  # a tool printed it, or an option gave it; otherwise someone mentioned it
    variant: str | None = None
    cuda: Cuda | None = None
    conda: bool = False
    extras: tuple[str, ...] = ()


class MemoryFigures(NamedTuple):
    """The figures of an out-of-memory message, in bytes."""

    asked: float
    total: float
    free: float
    allocated: float
    spare: float  # reserved by the allocator, and not in use
    own: float | None = None  # all that this process holds


@dataclass(frozen=True, kw_only=True)
class Cause(Finding):
    confidence: Confidence
    evidence: tuple[Quote, ...] = ()
    advice: str | None = None
    settle: str | None = None  # the command whose output would settle it
    shortage: str | None = None  # of memory: too-small, other-process, fragmentation or unexplained
    cure: str = field(default="", repr=False)  # install or compile: the kind of fix that applies

    def adding(self, sentence: str, sources: Sequence[str] = ()) -> Cause:
        if sentence in self.message:
            return self
        every = tuple(dict.fromkeys((*self.sources, *sources)))
        return replace(self, message=f"{self.message} {sentence}", sources=every)


@dataclass(frozen=True, kw_only=True)
class Diagnosis(Report):
    findings: tuple[Cause, ...] = ()
    facts: tuple[Fact, ...] = ()  # what was understood of the set-up
    lines: int = 0
    # True only where the GPU, the driver and the build are all known, and the rules find no fault in them.
    setup_checks_out: bool = False
    # Of an error that follows mere warnings, and matches nothing.
    unexplained_line: int | None = None
    # The last error that does not merely report another, and the installed package that raised it.
    last_error: Quote | None = None
    raised_in: str | None = None
    only_warnings: bool = False  # it has warnings, and no sign of an error
    options_needed: tuple[str, ...] = ()  # for the first cause's exact command
    users: tuple[str, ...] = field(default=(), repr=False)  # to leave out of a public report

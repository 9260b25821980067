"""signatures/*.toml, the wordings of known errors; causes.toml; and error_codes.csv."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple, cast

from cudamatrix.dataset.files import Dataset, Row, sources
from cudamatrix.model.errors import InputError
from cudamatrix.model.findings import Severity
from cudamatrix.model.log import Confidence
from cudamatrix.model.versions import Cuda

_LEAD = r"(certain|likely|possible) (\S+)(?: (if|unless) (\S+(?: or \S+)*))?"
_PHRASE = r"(?<!\?P)<([a-z-]+)>"


class KnownCause(NamedTuple):
    code: str
    says: str
    advice: str
    severity: Severity = "error"
    settle: str | None = None
    remedy: str = ""
    rules: Sequence[str] | None = None  # the codes of the rules' findings that confirm it; default, its own
    advice_for: Mapping[str, str] = {}  # by circumstance, in place of `advice`
    settle_for: Mapping[str, str] = {}
    given: str = ""  # a circumstance that makes it the cause of any error that could be one of `displaces`
    displaces: Sequence[str] = ()


class Caution(NamedTuple):
    """What must not be done in a circumstance, though the advice for a cause may suggest it."""

    codes: Sequence[str]
    says: str


class Lead(NamedTuple):
    """A cause that a signature points to."""

    confidence: Confidence
    cause: str
    when: frozenset[str]  # any of these circumstances
    unless: frozenset[str]


class Signature(NamedTuple):
    """docs/diagnose.md describes each field."""

    patterns: Sequence[str]
    causes: Sequence[str]
    examples: Sequence[str]
    near: str
    source: Sequence[str]
    around: str = ""
    unless: str = ""
    yields_to: Sequence[str] = ()
    effect: str = "fatal"
    tool: str = ""
    error: str = ""
    says: str = ""
    words: Sequence[str] = ()
    culprit: str = ""
    in_gpu_package: bool = False
    caught: bool = False


class ErrorCode(NamedTuple):
    name: str
    old_number: int | None
    number: int | None
    message: str
    sources: tuple[str, ...]
    library: str
    driver_name: str  # of the same error in CUDA's driver API
    signature: str  # whose causes it shares, if none is written for it


@cache
def known_causes(data: Dataset) -> dict[str, KnownCause]:
    return data.sections("causes.toml", "cause", KnownCause)


@cache
def cautions(data: Dataset) -> dict[str, Caution]:
    """By circumstance."""
    return data.sections("causes.toml", "caution", Caution)


def signature_groups(data: Dataset) -> dict[str, dict[str, Signature]]:
    """The signatures of each file, under the file's title."""
    files = (f"signatures/{name}.toml" for name in data.names("signatures", ".toml"))
    phrases = {name: f"(?:{regex})" for name, regex in data.toml("causes.toml").get("phrases", {}).items()}
    return {
        data.toml(file)["title"]: {
            name: _with_phrases(signature, phrases)
            for name, signature in data.sections(file, "signature", Signature).items()
        }
        for file in files
    }


def _with_phrases(signature: Signature, phrases: Mapping[str, str]) -> Signature:
    def spelled_out(regex: str) -> str:
        return re.sub(_PHRASE, lambda found: phrases.get(found[1], found[0]), regex)

    return signature._replace(
        patterns=list(map(spelled_out, signature.patterns)),
        words=list(map(spelled_out, signature.words)),
        around=spelled_out(signature.around),
        unless=spelled_out(signature.unless),
    )


@cache
def signatures(data: Dataset) -> dict[str, Signature]:
    return {name: signature for group in signature_groups(data).values() for name, signature in group.items()}


def leads_of(data: Dataset, name: str) -> list[Lead]:
    leads = []
    for text in signatures(data)[name].causes:
        match = re.fullmatch(_LEAD, text)
        if not match or match[2] not in known_causes(data):
            raise InputError(f"the dataset's signature {name} has a bad cause: {text!r}")
        conditions = frozenset(match[4].split(" or ") if match[4] else ())
        when, unless = (conditions, frozenset()) if match[3] == "if" else (frozenset(), conditions)
        leads.append(Lead(cast(Confidence, match[1]), match[2], when, unless))
    return leads


def check_signatures(data: Dataset) -> None:
    """For `data validate`, which runs every loader. A diagnosis reads only what its log calls for."""
    for name, signature in signatures(data).items():
        leads_of(data, name)
        if unknown := set(signature.yields_to) - signatures(data).keys():
            raise InputError(f"the dataset's signature {name} yields to an unknown one: {min(unknown)!r}")
        for regex in (*signature.patterns, *signature.words, signature.around, signature.unless):
            re.compile(regex.encode())
    for code in error_codes(data).values():
        signature_of(data, code)


def _error_code(row: Row) -> ErrorCode:
    old, new = (int(row[column]) if row[column] else None for column in ("old_number", "number"))
    return ErrorCode(
        name=row["name"],
        old_number=old,
        number=new,
        message=row["message"],
        sources=sources(row["source"]),
        library=row["library"],
        driver_name=row["driver_name"],
        signature=row["signature"],
    )


@cache
def error_codes(data: Dataset) -> dict[str, ErrorCode]:
    return {code.name: code for code in data.records("error_codes.csv", _error_code)}


@cache
def _written_for(data: Dataset) -> dict[str, str]:
    return {signature.error: name for name, signature in signatures(data).items()}


def signature_of(data: Dataset, code: ErrorCode) -> str | None:
    if code.signature and code.signature not in signatures(data):
        raise InputError(f"the dataset's error {code.name} has an unknown signature: {code.signature!r}")
    return code.signature or _written_for(data).get(code.name)


def renumbered_in(data: Dataset) -> Cuda:
    """The first CUDA whose errors have today's numbers."""
    return Cuda.parse(data.toml("causes.toml")["errors_renumbered_in"])

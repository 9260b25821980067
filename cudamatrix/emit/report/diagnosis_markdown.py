"""A diagnosis for a public bug report, without home folders and user names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from cudamatrix.emit.install.commands import command_lines
from cudamatrix.emit.report.diagnosis_text import (
    advice_text,
    fatal_quote,
    next_step_text,
    quote_text,
    split_causes,
    verdict_text,
)
from cudamatrix.emit.report.plan_text import change_text
from cudamatrix.emit.report.terminal import paragraphs
from cudamatrix.model.log import Cause, Diagnosis

_HOME = (
    r"(?i)(?:[a-z]:|/mnt/[a-z])?[/\\]{1,2}(?:home\d?|users)[/\\]{1,2}"
    r"(?:[^/\\\n\"':]{1,40}(?=[/\\])|[^/\\\s\"':]+)"
)
_PATH = r"(?<![\w.+<>)/\\])(?:[A-Za-z]:[/\\]|~[\w.-]*[/\\]|\.{0,2}/|\\\\)[^\s\"'`,;()]*[/\\]"
_SYSTEM = ("/usr/", "/proc/", "/sys/", "/dev/", "/lib/", "/job:", "/device:")
# Accounts of images and clouds. They name nobody, and they are ordinary words in a message.
_COMMON = ("root", "user", "ubuntu", "nvidia", "admin", "runner", "test", "data", "cuda", "gpu", "torch")


def _shortened(match: re.Match[str]) -> str:
    """Any folder may be named after its owner, as on a cluster, so only those within a package stay."""
    if match[0].startswith(_SYSTEM):
        return match[0]
    inside = re.search(r"(?:site|dist)-packages[/\\].*", match[0])
    return f"...{match[0][-1]}{inside[0] if inside else ''}"


def anonymous(text: str, users: Iterable[str]) -> str:
    text = re.sub(_PATH, _shortened, re.sub(_HOME, "/~", text))
    text = re.sub(r"[\w.+-]+@[A-Za-z][\w.-]*", "USER@HOST", text)
    text = re.sub(r"(?i)\b(user(?:name)?=|hostname=|on this host \()[\w.-]+", r"\1...", text)
    for user in users:
        if len(user) > 1 and user not in _COMMON:
            text = re.sub(rf"(?i)(?<![a-z0-9]){re.escape(user)}(?![a-z0-9])", "USER", text)
    return text


def escaped(text: str) -> str:
    """Text that stays text. The commands that a sentence puts in backticks stay code."""
    parts = re.split(r"(`[^`]*`)", text)
    return "".join(
        part if n % 2 else re.sub(r"([\\`*_\[\]<>|&@#~$])", r"\\\1", part) for n, part in enumerate(parts)
    )


def fenced(lines: Iterable[str], margin: str = "") -> list[str]:
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return [margin + line for line in (f"{fence}text", *text.splitlines(), fence)] if text else []


def _cause(cause: Cause, label: str, users: Iterable[str]) -> Iterator[str]:
    margin = " " * len(label)
    confidence = f"**{cause.confidence.capitalize()}** " if cause.blocks else ""
    said = " ".join(filter(None, (cause.message, advice_text(cause))))
    yield f"{label}{confidence}(`{cause.code}`): {escaped(said)}"
    if cause.settle:
        yield f"{margin}To settle it: `{cause.settle}`"
    yield from fenced((anonymous(quote_text(quote), users) for quote in cause.evidence), margin)


def diagnosis_markdown(report: Diagnosis) -> str:
    faults, calm = split_causes(report)
    rows = [
        f"| {fact.what} | {escaped(anonymous(fact.value, ()).replace('`', ''))} |" for fact in report.facts
    ]
    fixes = (
        [f"Fix: {escaped('; '.join(map(change_text, fix.changes)))}", *fenced(command_lines(fix.plan))]
        for fix in report.fixes[:1]
    )
    return paragraphs(
        f"### cudamatrix diagnose (dataset {report.dataset})",
        escaped(verdict_text(report)),
        fenced(anonymous(line, report.users) for line in fatal_quote(report)),
        ["| Set-up | |", "| --- | --- |", *rows] if rows else [],
        *(_cause(cause, f"{n}. ", report.users) for n, cause in enumerate(faults, 1)),
        ["Compile with:", *fenced([report.flags])] if report.flags else [],
        *fixes,
        escaped(next_step_text(report)),
        *(_cause(cause, "- ", report.users) for cause in calm),
    )

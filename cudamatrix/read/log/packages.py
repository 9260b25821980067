"""The packages that a log lists, and the programs whose errors it shows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from cudamatrix.dataset.builds import conda_distributions
from cudamatrix.dataset.files import Dataset
from cudamatrix.dataset.libraries import common_libraries
from cudamatrix.dataset.modules import importables
from cudamatrix.dataset.packages import aliases, is_cuda_part, package, package_named, package_names
from cudamatrix.dataset.programs import programs
from cudamatrix.model.errors import InputError
from cudamatrix.model.log import Mention
from cudamatrix.model.requirement import Requirement
from cudamatrix.model.setup import Machine
from cudamatrix.model.versions import Cuda
from cudamatrix.read.log.lines import IS, Lines
from cudamatrix.read.requirements import read_requirement

_VERSION = (
    r"(?P<version>(?:20)?\d{1,2}\.\d{1,2}(?:\.\d{1,3}){0,3}(?:\.?(?:post|dev|rc|a|b)\d{1,9})?"
    r"(?:\+(?:cu(?:da)?\d|pt\d|cpu|rocm|xpu|nv|git|[0-9a-f]{7})[a-z0-9]{0,20}(?:\.[a-z0-9]{1,20}){0,3})?)"
)
_ABSENT = r".{0,20}\bnot (?:installed|available|found)"


def read_traces(data: Dataset, lines: Lines) -> tuple[tuple[int, str], ...]:
    """Each line that shows a program at work, with that program, in order."""
    found = []
    for name, facts in programs(data).items():
        found += [(lines.number(match), name) for match in lines.all(facts.trace)]
    return tuple(sorted(found))


@cache
def _spellings(data: Dataset) -> dict[str, str]:
    """What a log may call each package that matters, the longest first, with the name to record."""
    names = [*package_names(data), *aliases(data), *common_libraries(data)]
    for name in package_names(data):
        facts = package(data, name)
        # A bound may be on a library, and a front's kernels are in a package of their own.
        names += [Requirement.of(bound.requires).name for bound in facts.bounds]
        names += conda_distributions(data, name) if facts.conda_front else ()
    found = {name: name for name in names}
    for name, program in programs(data).items():
        found |= dict.fromkeys(program.spellings, name)
    for name, importable in importables(data).items():
        found |= dict.fromkeys((name, *importable.spellings), name)
    return dict(sorted(found.items(), key=lambda item: -len(item[0])))


def _matches(data: Dataset, lines: Lines) -> Iterator[tuple[re.Match[str], bool]]:
    """Each with whether a tool printed it. The firmest forms come first."""
    present = [spelling for spelling in _spellings(data) if spelling.partition("-")[0] in lines.text]
    if not present:
        return
    name = "(?P<name>" + "|".join(spelling.replace("-", "[-_]") for spelling in present) + ")"
    own = (pattern for facts in programs(data).values() for pattern in facts.states_version)
    for regex in (
        rf"{name}\.__version__\)?(?: ?[:=]|\sout\[\d+\]:)?\s['\"]?{_VERSION}",
        *(pattern.replace("<version>", _VERSION) for pattern in own),
        rf"^name: {name}\nversion: {_VERSION}",
        rf"^(?:\[(?:pip3?|conda)\] |\+ )?{name}(?:==| \(?| ?: ){_VERSION}\)?"
        r"(?P<build> (?:py|cuda|cpu|h[0-9a-f]|\d)\S*(?: \S+)?)?$",
        rf"[/\\]{name}-{_VERSION}(?:\.dist-info|-py\d)",
    ):
        for match in lines.all(regex):
            yield match, True
    mention = rf"{name}(?:\[[\w,-]{{1,30}}\])?(?:[ _]versions?)?(?: \([\w ,.]{{1,30}}\))?{IS}['v]?{_VERSION}"
    for match in lines.mentions(mention):
        yield match, False


def read_packages(data: Dataset, lines: Lines) -> dict[str, Mention]:
    """The log's packages, by the dataset's name. A second listing of the same version may add its build."""
    found: dict[str, Mention] = {}
    for match, firm in _matches(data, lines):
        try:
            version = Version(match["version"])
        except InvalidVersion:
            continue
        name = _spellings(data)[canonicalize_name(match["name"])]
        listed = _mention(name, version, match.groupdict().get("build") or "", lines.number(match), firm)
        key = package_named(data, name) or name
        first = found.setdefault(key, listed)
        if first.version.release == listed.version.release and first.firm == listed.firm:
            found[key] = first._replace(
                name=max(first.name, listed.name, key=len),
                variant=first.variant or listed.variant,
                cuda=first.cuda or listed.cuda,
                conda=first.conda or listed.conda,
            )
    for name, facts in programs(data).items():
        if name in found and not found[name].variant and any(map(lines.has, facts.states_no_cuda)):
            found[name] = found[name]._replace(variant="cpu")
    return found


def _mention(name: str, version: Version, build: str, line: int, firm: bool) -> Mention:
    """`build` is what follows the version in conda's list. pip's packages have `pypi_0` there."""
    conda = bool(build.strip()) and "pypi_0" not in build and not build.endswith("pypi")
    variant = version.local or ("cpu" if "cpu" in build else None)
    # "torch 1.1" on a line of its own is a person's shorthand for any 1.1.x.
    firm = firm and len(version.release) > 2
    return Mention(
        name, Version(version.public), line, firm, variant, Cuda.named_in(version.local or build), conda
    )


def read_names(data: Dataset, lines: Lines) -> frozenset[str]:
    """The dataset's packages that the log speaks of as present, with or without a version."""
    found = set()
    for name in package_names(data):
        spelled = rf"(?<![\w-]){name.replace('-', '[-_]')}(?![\w-])"
        # A program that misses a package goes on to name it, in its advice.
        absent = rf"(?:named '|\bno ){spelled}(?!\.\w)|{spelled}(?:{_ABSENT})"
        if name.partition("-")[0] in lines.text and lines.has(spelled) and not lines.has(absent):
            found.add(name)
    return frozenset(found)


def read_cuda_parts(data: Dataset, lines: Lines, packages: Mapping[str, Mention]) -> frozenset[str]:
    """The packages that need a further one for a GPU, and whose log shows that part or the extra for it."""
    found = set()
    for name in packages.keys() & package_names(data):
        if not package(data, name).cuda_parts:
            continue
        named = lines.all(rf"({name}[\w-]*)\S? ?[=\d.]*(?:[+ ](\w+))?")
        parts = (is_cuda_part(data, name, canonicalize_name(match[1]), match[2] or "") for match in named)
        if lines.has(rf"{name}\[cuda") or any(parts):
            found.add(name)
    return frozenset(found)


def declared_packages(data: Dataset, texts: Sequence[str]) -> list[Mention]:
    """What --package says is installed."""
    mentions = []
    for text in texts:
        wanted = read_requirement(text, Machine())
        try:
            version = Version(wanted.specifier.removeprefix("==").removesuffix(".*") if wanted else "")
        except InvalidVersion:
            wanted = None
        if wanted is None:
            raise InputError(f"--package takes what is installed, such as torch==2.5.1+cu121, not {text!r}")
        name, cuda = _spellings(data).get(wanted.name, wanted.name), Cuda.named_in(wanted.variant or "")
        mentions.append(Mention(name, version, None, True, wanted.variant, cuda, extras=wanted.extras))
    return mentions

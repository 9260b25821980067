"""What to look for in a log, and which of the dataset's signatures were found."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from cudamatrix.dataset.files import Dataset
from cudamatrix.dataset.signatures import signatures
from cudamatrix.model.log import Sighting
from cudamatrix.model.versions import Cuda
from cudamatrix.read.log.codes import by_number, code_patterns, exceptions_of
from cudamatrix.read.log.scan import Pattern

# Any error at all, even far from the lines that are kept: beside one, a log is not called harmless.
FAILURE = "failure"
_FAILURES = (
    Pattern(FAILURE, r"traceback \(most recent call last\)"),
    Pattern(FAILURE, "error:", around=r"^[\w.]{0,80}error: |: (?:fatal )?error: "),
    Pattern(FAILURE, "segmentation fault"),
    Pattern(FAILURE, "core dumped"),
    Pattern(FAILURE, "check failed:"),
)


def patterns(data: Dataset) -> Iterator[Pattern]:
    for name, signature in signatures(data).items():
        particular = tuple(pattern for other in signature.yields_to for pattern in _written(data, other))
        yield from (pattern._replace(yields_to=particular) for pattern in _written(data, name))
    yield from code_patterns(data)
    yield from _FAILURES


def _written(data: Dataset, name: str) -> list[Pattern]:
    signature = signatures(data)[name]
    unless = exceptions_of(data).get(name, signature.unless)
    return [Pattern(name, regex, signature.around, unless) for regex in signature.patterns]


def sightings_of(data: Dataset, found: Mapping[str, Sighting], cuda: Cuda | None) -> list[Sighting]:
    """The signatures that were seen. `cuda` is the program's, if that is known."""
    seen = {name: found[name] for name in signatures(data) if name in found}
    lines = {quote.line for sighting in seen.values() for quote in sighting.quotes}
    for sighting in by_number(data, found, cuda):
        # Numbers were reused, so a message beside one comes first.
        if not lines & {sighting.quotes[0].line, sighting.quotes[0].line + 1}:
            seen.setdefault(sighting.signature, sighting)
    return list(seen.values())

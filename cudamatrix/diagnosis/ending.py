"""How a log ends: in an error that a signature explains, in one that none does, or in mere warnings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from cudamatrix.dataset.files import Dataset
from cudamatrix.dataset.signatures import leads_of, signatures
from cudamatrix.diagnosis.causes import effect_of
from cudamatrix.diagnosis.culprit import culprit_of
from cudamatrix.model.log import Quote, Sighting
from cudamatrix.read.log.lines import Lines
from cudamatrix.read.log.matching import FAILURE
from cudamatrix.read.log.trouble import error_lines, fatal_line, has_only_warnings, troubled_lines
from cudamatrix.read.log.vocabulary import by_words

_SHORT_TRACEBACK = 16  # lines
_LONG_TRACEBACK = 200
_REACH = 12_000  # characters


class Ending(NamedTuple):
    found: dict[str, Sighting]  # what the scan found, without what has no bearing on the run
    error: Quote | None
    only_warnings: bool
    lines: Lines

    def unexplained_line(self, data: Dataset, sightings: Sequence[Sighting]) -> int | None:
        """The line of an error that follows mere warnings, and matches nothing."""
        if self.error is None:
            return None
        for sighting in sightings:
            if effect_of(data, sighting) != "warning" or sighting.last_line >= self.error.line:
                return None
            if self._fails_in(signatures(data)[sighting.signature].culprit, self.error):
                return None
        return self.error.line

    def _fails_in(self, package: str, error: Quote) -> bool:
        """A warning that a package is broken does explain an error whose traceback goes through it."""
        above, message = self.lines.up_to(error.line + _LONG_TRACEBACK, _REACH)
        _, start, traceback = f"{above}\n{message}".rpartition("traceback (most recent call last)")
        return bool(package and start) and package.replace("-", "_") in traceback


def ending_of(data: Dataset, lines: Lines, scanned: Mapping[str, Sighting]) -> Ending:
    errors = error_lines(lines)
    caught = _caught_lines(data, scanned, errors)
    errors = [error for error in errors if error.line not in caught]
    found = {}
    for name, sighting in scanned.items():
        if sighting.last_line in caught or _is_cut_short(data, sighting, scanned):
            continue
        if _applies(data, lines, sighting):
            found[name] = sighting
    if not any(_outweighs_guesses(data, sighting) for sighting in found.values()):
        quoted = {quote.line for name in found if name != FAILURE for quote in found[name].quotes}
        found |= _guesses(data, lines, errors, quoted | caught)
    error = fatal_line(errors)
    failure = found.get(FAILURE)
    if error is None and failure and not failure.warned:
        error = failure.quotes[-1]
    return Ending(found, error, error is None and has_only_warnings(lines, caught), lines)


def _guesses(data: Dataset, lines: Lines, errors: Sequence[Quote], read: set[int]) -> dict[str, Sighting]:
    """What the words of an error point to; or else those of a line beside it, or of its whole message.

    A state, such as running on the CPU, counts only where no line tells what led to it.
    """
    unread = [quote for quote in errors if quote.line not in read]
    beside = [quote for quote in troubled_lines(lines, errors) if quote.line not in read]
    states: dict[str, Sighting] = {}
    for guess in chain(
        by_words(data, lines, unread),
        by_words(data, lines, beside),
        by_words(data, lines, unread, with_sequel=True),
    ):
        if signatures(data)[guess.signature].effect == "state":
            states.setdefault(guess.signature, guess)
        elif _applies(data, lines, guess):
            return {guess.signature: guess}
    return states


def _applies(data: Dataset, lines: Lines, sighting: Sighting) -> bool:
    """Python words many errors alike in any program. They count only where a GPU package is involved."""
    signature = signatures(data).get(sighting.signature)
    return not (signature and signature.in_gpu_package) or culprit_of(data, lines, sighting).in_gpu_package


def _is_cut_short(data: Dataset, sighting: Sighting, scanned: Mapping[str, Sighting]) -> bool:
    """A report's title repeats a part of its error, and may leave out what makes it a particular one."""
    signature = signatures(data).get(sighting.signature)
    particular = scanned.keys() & (signature.yields_to if signature else ())
    whole = [quote.text for name in particular for quote in scanned[name].quotes]
    return all(any(quote.text in text for text in whole) for quote in sighting.quotes)


def _outweighs_guesses(data: Dataset, sighting: Sighting) -> bool:
    if sighting.signature not in signatures(data):
        return sighting.signature != FAILURE  # an error's number
    effect, usual = effect_of(data, sighting), leads_of(data, sighting.signature)[0]
    # A state that has a usual cause counts as an error does.
    return effect in ("fatal", "symptom") or (effect == "state" and usual.confidence == "likely")


def _caught_lines(data: Dataset, scanned: Mapping[str, Sighting], errors: Sequence[Quote]) -> set[int]:
    """Some warnings go on with the traceback of an exception that the program has caught."""
    caught: set[int] = set()
    for name, signature in signatures(data).items():
        if signature.caught and name in scanned:
            start = scanned[name].last_line
            ends = (error.line for error in errors if start < error.line < start + _SHORT_TRACEBACK)
            caught.update(range(start + 1, next(ends, start) + 1))
    return caught

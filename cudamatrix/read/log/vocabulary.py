"""An error whose wording no signature knows, read by the words that it has."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from cudamatrix.dataset.files import Dataset
from cudamatrix.dataset.signatures import signatures
from cudamatrix.model.log import Quote, Sighting
from cudamatrix.read.log.failure import without_folders
from cudamatrix.read.log.lines import Lines
from cudamatrix.read.log.trouble import is_warning

_MOST_ERRORS = 8
_LONGEST = 900
_SEQUEL = 2  # lines over which a message may go on


def by_words(
    data: Dataset, lines: Lines, errors: Sequence[Quote], with_sequel: bool = False
) -> Iterator[Sighting]:
    """The last error first, and for each the signatures in the dataset's order."""
    for error in reversed(errors[-_MOST_ERRORS:]):
        text, warned = _message(lines, error, with_sequel), is_warning(error.text)
        for name, signature in signatures(data).items():
            excepted = signature.unless and re.search(signature.unless, text)
            if signature.words and not excepted and all(re.search(regex, text) for regex in signature.words):
                yield Sighting(name, (error,), error.line, (0, 0), {}, text, guessed=True, warned=warned)


def _message(lines: Lines, error: Quote, with_sequel: bool) -> str:
    """From where the quote starts, which may be cut short. A line that ends in a colon always goes on."""
    last = error.line + (_SEQUEL if with_sequel else error.text.endswith(":"))
    whole = " ".join(text for number, text in lines.numbered if error.line <= number <= last)
    start = max(whole.find(error.text.removesuffix(" ...")), 0)
    return without_folders(whole[start : start + _LONGEST].lower()).replace('"', "'").replace("`", "'")

"""The lines of a log that are errors or warnings, or that speak of trouble."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from cudamatrix.model.log import Quote
from cudamatrix.read.log.lines import Lines
from cudamatrix.read.log.scan import WARNING_LEVEL

_LONGEST_QUOTE = 400
_EXCEPTION = (
    r"(?<![\w.'\"(])(?:\w{1,40}\.){0,6}(?:\w{1,40}(?:Error|Exception)|Exception|Fail|StopIteration)(?::|$)"
)
_OTHER_ERROR = (
    r"(?i)(?:^|[:\]>] )(?:fatal )?error(?: c\d{4}| lnk\d{4})? ?:|^cmake error|check failed:"
    r"|segmentation fault|core dumped|^killed$|undefined reference to|^\w{1,20} fatal ?:|^what\(\):"
    r"|^error (?:while|during|using) |^panic:|panicked at|assertion .{1,400} failed\.?$"
    r"|exited with (?:status )?code (?!0\b)|^uncaught exception"
)
_TROUBLE = (
    r"(?i)error|exception|fail|fatal|crash|abort|killed|\b(?:hang|stuck|freez|nan\b)|cannot|can't"
    r"|not work|could not|unable to|not found|insufficient|mismatch|must be|no such file"
    r"|is undefined|too much"
)
# A program's last words need no word of trouble: "no devices", "use the GPU version".
_COMPLAINT = (
    r"(?i:\b(?:no|not|only|without|should|please|requires?|unsupported|invalid|illegal|panic|critical|missing"
    r"|problem|undefined|exited|incompatible|already)\b|n't\b|too (?:old|new|low)|or (?:above|higher))"
    r"|^assert |^[EF]\d{4} |\b0x[Cc]0000"
)
_GIVES_UP = (
    r"(?i), skipping|not possible|(?:will|may) not (?:work|be (?:used|available))|undefined behavio"
    r"|unable to|(?:cannot|failed to) load"
)
# A reporter's own sentence has words of every kind.
_PROSE = r"(?:^|[.,!] ?)(?:I|[Ww]e)(?: [a-z]|'[mv])(?!.{0,400}(?:get|got|error)\b.{0,40}[:\"`])"
_NOTICE = r"\b(?:INFO|DEBUG|NOTE)\b|^I\d{4} |^-- "
_WITHOUT_GPU = (
    r"(?i)(?:switch|fall|revert|default)\w{0,4}(?: ?back)? to (?:the |using )?cpu"
    r"|(?:us(?:e|es|ing)|run(?:s|ning)? (?:only )?(?:on|in)) (?:only )?(?:the )?cpu\b"
    r"(?! (?:for|thread|core|offload|\d))"
    r"|(?:cuda|gpu).{0,20} (?:disabled|(?:not |un)(?:available|installed|detected|used)|failed to init)"
    r"|(?:cuda|gpu)[ _]available ?[:=] ?false"
    r"|(?:not|n't) (?:us|utili[sz])(?:e|ing) (?:my |the )?(?:gpu|cuda)|use_cuda ?[:=] ?(?:off|0|false)"
)
_NEARBY = 3  # lines
_SOURCE = r"^(?:-{0,9}> ?)?(?:\d{1,5} )?(?:raise|except|class|warnings\.warn)\b"
# These say only that something else has failed.
_WRAPPER = (
    r"(?i)calledprocesserror|childfailederror|error compiling objects|error building extension|exit status \d"
    r"|subprocess-exited|metadata-generation|failed building|could not build wheels|failed to build"
    r"|see root cause above|failed with exit code|exited with (?:status )?code|core dumped"
)


def is_warning(text: str) -> bool:
    return WARNING_LEVEL.search(text[:_LONGEST_QUOTE].encode()) is not None


def error_lines(lines: Lines) -> list[Quote]:
    found = []
    for number, text in lines.numbered:
        error = re.search(_EXCEPTION, text) or re.search(_OTHER_ERROR, text)
        if not error or re.search(_SOURCE, text) or is_warning(text[: error.start()]):
            continue
        found.append(Quote(number, _shortened(text, error.start())))
    return found


def has_only_warnings(lines: Lines, caught: Collection[int]) -> bool:
    """Whether it has a warning, and no other line that speaks of trouble. `caught` belong to warnings."""
    warned = False
    for number, text in lines.numbered:
        if is_warning(text):
            warned = True
        elif number not in caught and re.search(_TROUBLE, text):
            return False
    return warned


def troubled_lines(lines: Lines, errors: Sequence[Quote]) -> list[Quote]:
    """The other lines that speak of trouble: near an error, or anywhere in a log with none.

    A sound run prints many a complaint at a low level. Those count only where something is given up.
    """
    near = {error.line + step for error in errors for step in range(-_NEARBY, _NEARBY + 1)}
    near -= {error.line for error in errors}
    without_gpu = any(re.search(_WITHOUT_GPU, text) for _, text in lines.numbered)
    found = []
    aside_until = 0
    for number, text in lines.numbered:
        warned = is_warning(text)
        if warned or (not errors and re.search(_NOTICE, text)):
            aside_until = number + (_NEARBY if text.endswith(":") else 0)
        if (errors and number not in near) or re.search(_SOURCE, text):
            continue
        if number > aside_until or without_gpu:
            signs = (_WITHOUT_GPU,) if re.search(_PROSE, text) else (_WITHOUT_GPU, _TROUBLE, _COMPLAINT)
            troubled = any(re.search(sign, text) for sign in signs)
        else:
            troubled = warned and re.search(_GIVES_UP, text) is not None
        if troubled:
            found.append(Quote(number, _shortened(text, 0)))
    return found


def _shortened(text: str, start: int) -> str:
    """Cut between words, so that no path is left without the start that shows whose it is."""
    if len(text) <= _LONGEST_QUOTE:
        return text
    words = text[start : start + _LONGEST_QUOTE].split(" ")
    return " ".join(words[:-1]) + " ..."


def fatal_line(errors: list[Quote]) -> Quote | None:
    """The last error that says something of its own."""
    telling = [error for error in errors if not re.search(_WRAPPER, error.text)]
    return (telling or errors)[-1] if errors else None

"""The errors of CUDA and of its libraries, which a log may give by name, by message or by number."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache

from cudamatrix.dataset.files import Dataset
from cudamatrix.dataset.signatures import ErrorCode, error_codes, renumbered_in, signature_of, signatures
from cudamatrix.model.log import Sighting
from cudamatrix.model.versions import Cuda
from cudamatrix.read.log.scan import Pattern

_NUMBER = r"(?P<number>[1-9]\d{0,3})(?![\w%]|[.,]\d)"
_FAILED = r" (?:runtime |driver )?(?:api )?(?:error|err|failure|failed|status)(?: with)?"
_CALLED = r"(?: error| status)?(?: code)?[ :=(#!]{1,3}"
_FIRST_CALLS = ("cudasetdevice", "cudagetdevicecount", "cudamalloc")
_SUCCESS = {
    "cuBLAS": "cublas_status_success",
    "cuDNN": "cudnn_status_success",
    "cuFFT": "cufft_success",
    "cuRAND": "curand_status_success",
    "cuSOLVER": "cusolver_status_success",
    "cuSPARSE": "cusparse_status_success",
    "NCCL": "ncclsuccess",
}
_NUMBERED = {
    "CUDA": (
        rf"cudasuccess \({_NUMBER} vs",
        rf"cuda{_FAILED}{_CALLED}{_NUMBER}",
        rf"cuda (?:initialization|execution) (?:failure|failed) with error{_CALLED}{_NUMBER}",
        rf"linkererror: \[{_NUMBER}\] call to cu",
        rf"cudaerror_t{_CALLED}{_NUMBER}",
        rf"cudagetdevicecount returned {_NUMBER}",
        rf"cuda error in \w{{1,40}}: {_NUMBER}",
        *(rf"{call}\b(?:\(\))? (?:err|error|failed){_CALLED}{_NUMBER}" for call in _FIRST_CALLS),
        *(rf"{word}\b{_CALLED}{_NUMBER}" for word in ("cudaerror", "cuda_error", "curesult")),
        rf"cuinit\b(?:\(0?\))?:? (?:err|error|failed|returned){_CALLED}{_NUMBER}",
    ),
    **{
        library: (rf"{success} \({_NUMBER} vs", rf"{library.lower()}{_FAILED}{_CALLED}{_NUMBER}")
        for library, success in _SUCCESS.items()
    },
}
# In a program's own sentence, only a number of three digits is taken for an error, and never with confidence.
_IN_A_SENTENCE = "number in a sentence"
_SENTENCE = r"cuda [a-z ]{0,30}(?:fail|error)[a-z ]{0,40}[ :=(]{1,3}(?P<number>[1-9]\d\d)(?![\d%x]|[.,]\d)"
_OTHER_NUMBER = (
    r"\b(?:line|step|epoch|iteration|batch|rank|size|after|allocate|version|driver|status code)[ :]{1,2}\d{3}"
)
# A message of this length is the library's, whichever program prints it as its error.
_DISTINCT_WORDS = 4
# Source code and advice name errors that did not happen.
_NOT_RAISED = (
    r"\bcase |[=!]= ?cudaerror|search for|enumeration value|plan failed with"
    r"|did you mean|not declared|undeclared|is undefined|^\| cu\w{1,60}$"
)


@cache
def exceptions_of(data: Dataset) -> dict[str, str]:
    """For each signature of an error, what a line must not have for the error to count as raised."""
    names = filter(None, (signature_of(data, code) for code in error_codes(data).values()))
    return {name: "|".join(filter(None, (_NOT_RAISED, signatures(data)[name].unless))) for name in names}


def code_patterns(data: Dataset) -> Iterator[Pattern]:
    for code in error_codes(data).values():
        name = signature_of(data, code)
        if name is None:
            continue
        excepted = exceptions_of(data)[name]
        for spelling in filter(None, (code.name.lower(), code.driver_name.lower())):
            yield Pattern(name, spelling, unless=rf"{spelling}\w|{excepted}")
        message = re.sub(r"[.()+]", r"\\\g<0>", code.message.lower())
        library = rf"{code.library.lower()}(?:{_FAILED}|_?error)|\[cuda\]|gpuassert"
        if len(message.split()) >= _DISTINCT_WORDS:
            yield Pattern(name, message, rf"{library}|error\b.{{0,80}}: {message}", excepted)
        # A signature that is written for one error has that error's message among its patterns.
        elif code.signature and message:
            yield Pattern(name, message, library, excepted)
    for library, regexes in _NUMBERED.items():
        yield from (Pattern(library, regex) for regex in regexes)
    yield Pattern(_IN_A_SENTENCE, _SENTENCE, unless=_OTHER_NUMBER)


def by_number(data: Dataset, found: Mapping[str, Sighting], cuda: Cuda | None) -> Iterator[Sighting]:
    """The signatures of the errors that are given by their number. `cuda` is the program's, if known."""
    for form in (*_NUMBERED, _IN_A_SENTENCE):
        if form not in found:
            continue
        sighting, in_a_sentence = found[form], form == _IN_A_SENTENCE
        number, quote = int(sighting.values["number"]), sighting.quotes[0]
        meanings = _meanings(data, "CUDA" if in_a_sentence else form, number, cuda)
        for code in meanings:
            if name := signature_of(data, code):
                meaning = f"{code.library} error {number} is {code.name}."
                doubtful = in_a_sentence or len(meanings) > 1
                yield sighting._replace(signature=name, quotes=(quote,), doubtful=doubtful, meaning=meaning)


def _meanings(data: Dataset, library: str, number: int, cuda: Cuda | None) -> list[ErrorCode]:
    own = [code for code in error_codes(data).values() if code.library == library]
    old = [code for code in own if code.old_number == number]
    new = [code for code in own if code.number == number]
    change = renumbered_in(data)
    if cuda is None or (cuda.any_minor and cuda.major == change.major):
        return list(dict.fromkeys((*new, *old)))
    return (old or new) if cuda < change else (new or old)

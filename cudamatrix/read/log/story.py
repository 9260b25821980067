"""What a report tells of a program: how it was built and started, and when it fails."""

from __future__ import annotations

from cudamatrix.read.log.lines import Lines

_NOW_AND_THEN = (
    r"\b(?:sometimes|randomly|intermittent\w{0,2}|at some point"
    r"|after (?:a while|(?:some|a few|several|a couple of|\d{1,3}) (?:time|days|hours)))\b"
)
_GOES_WRONG = (
    r"\b(?:fail|crash|stop|error|lose|losing|lost|disappear|happen|occur|break|dies|no longer|works?\b)"
)
_SAME_SENTENCE = r"(?:[^.\n]|\.\S){0,100}"
_SLEEP = r"(?:suspen(?:d|sion)|hibernat|sleep)"
_MACHINE = r"(?:laptop|computer|machine|system|pc|desktop)"
_SIGNS = {
    "about-cuda": r"\bcuda|\bcudnn",
    "cuda-works": r"cuda\.is_available\(\)\)?\s{1,3}true\b",
    "devices-chosen": r"cuda_visible_devices['\"\]]{0,2} ?=|\b(?:slurm|sbatch|srun)",
    "recurring": (
        rf"{_NOW_AND_THEN}{_SAME_SENTENCE}{_GOES_WRONG}|{_GOES_WRONG}{_SAME_SENTENCE}{_NOW_AND_THEN}"
        r"|restart\w{0,3} (?:of )?the (?:container|docker|pod)"
    ),
    "on-import": r"\b(?:when(?:ever)?|on|after|during) (?:\w{1,5} ){0,3}import",
    "just-updated": (
        r"(?:updat|upgrad)(?:ed|ing) (?:\w{1,12} ){0,2}(?:nvidia|drivers?|kernel|system|windows|ubuntu)\b"
        r"|after (?:\w{1,12} ){0,4}(?:nvidia|driver|kernel|system|windows(?: 1[01])?|apt) (?:update|upgrade)"
    ),
    "suspended": (
        rf"\b(?:after|from) (?:an? |the )?{_SLEEP}(?:e|ion)?\b(?!\()|\bsuspend(?:/|-| and )resume"
        rf"|\b{_MACHINE} (?:\w{{1,6}} ){{0,2}}{_SLEEP}|\b{_SLEEP}\w{{0,3}} (?:my|the) {_MACHINE}"
    ),
}


def story_of(lines: Lines) -> frozenset[str]:
    """Each is one of the dataset's circumstances."""
    return frozenset(circumstance for circumstance, regex in _SIGNS.items() if lines.has(regex))

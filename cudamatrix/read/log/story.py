"""What a report tells of a program: how it was built and started, and when it fails."""

from __future__ import annotations

from cudamatrix.read.log.lines import Lines

_SIGNS = {
    "about-cuda": r"\bcuda|\bcudnn",
    "devices-chosen": r"cuda_visible_devices['\"\]]{0,2} ?=|\b(?:slurm|sbatch|srun)",
    "recurring": (
        r"\bsometimes|\brandomly(?! init)|intermittent|at some point"
        r"|restart\w{0,3} (?:of )?the (?:container|docker|pod)"
        r"|after (?:a while|(?:some|a few|several|a couple of|\d{1,3}) (?:time|days|hours))"
    ),
    "just-updated": (
        r"(?:updat|upgrad)(?:ed|ing) (?:\w{1,12} ){0,2}(?:nvidia|drivers?|kernel|system|windows|ubuntu)\b"
        r"|after (?:\w{1,12} ){0,4}(?:nvidia|driver|kernel|system|windows(?: 1[01])?|apt) (?:update|upgrade)"
    ),
    "suspended": r"\b(?:suspend|hibernat|wak(?:e|ing) (?:up )?from|from sleep)",
}


def story_of(lines: Lines) -> frozenset[str]:
    """Each is one of the dataset's circumstances."""
    return frozenset(circumstance for circumstance, regex in _SIGNS.items() if lines.has(regex))

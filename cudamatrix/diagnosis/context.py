"""The circumstances that a log's figures and surroundings give, beside those of its set-up."""

from __future__ import annotations

from collections.abc import Sequence

from cudamatrix.dataset.files import Dataset
from cudamatrix.diagnosis.culprit import Culprit
from cudamatrix.model.hardware import Gpu, Target
from cudamatrix.model.log import Sighting
from cudamatrix.read.log.facts import LogFacts
from cudamatrix.read.log.figures import asked_size, free_memory
from cudamatrix.read.log.story import story_of
from cudamatrix.rules.kernels import cubin_runs

# No model asks for this much at once. A size that a kernel never wrote can be any number.
_ABSURD_SIZE = 10 << 40
# With less, cuDNN and cuBLAS cannot make their handles.
_LITTLE_MEMORY = 250 << 20


def context_of(
    data: Dataset, log: LogFacts, sightings: Sequence[Sighting], culprit: Culprit, gpus: Sequence[Gpu]
) -> frozenset[str]:
    free = free_memory(log.lines)
    holding = {
        "container": "container" in log.read,
        "wsl": "wsl" in log.read,
        "no-gpu": "no_gpu" in log.read and not gpus,
        "bare-notebook": "notebook" in log.read and not (gpus or log.gpu_answers),
        "memory-full": free is not None and free < _LITTLE_MEMORY,
        "absurd-size": any((asked_size(seen.sequel) or 0) > _ABSURD_SIZE for seen in sightings),
        "highest-runs": any(_highest_runs(data, seen, gpus) for seen in sightings),
        "companion": culprit.is_companion,
        "index-given": log.lines.has(r"^(?:stdout: )?looking in (?:links:|indexes: .{0,300}/whl/)"),
        "within-itself": culprit.within_itself,
        "source-folder": culprit.in_source_folder,
        "in-build-script": culprit.in_build_script,
        culprit.package.name if culprit.package else "": True,
    }
    return frozenset(circumstance for circumstance, holds in holding.items() if holds) | story_of(log.lines)


def _highest_runs(data: Dataset, sighting: Sighting, gpus: Sequence[Gpu]) -> bool:
    """Whether the kernels for the top of a range that a program printed run on the GPUs above it."""
    if "highest" not in sighting.values or not gpus:
        return False
    highest = Target.parse(sighting.values["highest"])
    return all(cubin_runs(data, highest, gpu.capability) for gpu in gpus)

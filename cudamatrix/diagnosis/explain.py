"""What the names, figures and versions in a log add to a cause."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from cudamatrix.dataset.architectures import architectures
from cudamatrix.dataset.files import Dataset
from cudamatrix.dataset.signatures import cautions
from cudamatrix.dataset.toolkits import toolkits
from cudamatrix.diagnosis.culprit import Culprit
from cudamatrix.diagnosis.memory import explain_shortage
from cudamatrix.diagnosis.missing import about_file, about_library, about_symbol
from cudamatrix.diagnosis.setup import LogSetup
from cudamatrix.model.findings import blocking
from cudamatrix.model.hardware import Target
from cudamatrix.model.log import Cause, Sighting
from cudamatrix.read.log.figures import memory_figures
from cudamatrix.rules import toolkit as compilers
from cudamatrix.rules.compiling import judge_host
from cudamatrix.rules.driver import first_branch, last_branch


def behind(cause: Cause, sightings: Sequence[Sighting]) -> list[Sighting]:
    """The sightings that a cause quotes, the one that speaks for it first."""
    return [sighting for quote in cause.evidence for sighting in sightings if sighting.quotes[0] == quote]


def value_of(cause: Cause, sightings: Sequence[Sighting], name: str) -> str | None:
    return next((seen.values[name] for seen in behind(cause, sightings) if name in seen.values), None)


def explained(
    data: Dataset, cause: Cause, sightings: Sequence[Sighting], setup: LogSetup, culprit: Culprit
) -> Cause:
    cause = _with_figures(data, cause, sightings, setup, culprit)
    advice = cause.advice and culprit.put_into(cause.advice, setup.tool)
    return replace(cause, message=culprit.put_into(cause.message, setup.tool), advice=advice)


def cautioned(data: Dataset, cause: Cause, circumstances: frozenset[str]) -> Cause:
    """With the first caution that bears on its advice."""
    for circumstance, caution in cautions(data).items():
        if cause.advice and circumstance in circumstances and cause.code in caution.codes:
            return replace(cause, advice=f"{cause.advice} {caution.says}")
    return cause


def _with_figures(
    data: Dataset, cause: Cause, sightings: Sequence[Sighting], setup: LogSetup, culprit: Culprit
) -> Cause:
    machine = setup.shown.machines[0]
    if cause.code == "out-of-memory":
        all_figures = (memory_figures(sighting.sequel) for sighting in behind(cause, sightings))
        if figures := next(filter(None, all_figures), None):
            shortage = explain_shortage(figures)
            return replace(
                cause.adding(shortage.says), advice=shortage.advice, settle=None, shortage=shortage.kind
            )
    if cause.code == "toolkit-arch" and (target := value_of(cause, sightings, "target")):
        return cause.adding(_about_target(data, Target.parse(target), setup))
    if cause.code == "host-compiler" and machine.nvcc:
        refusal = next(iter(blocking(judge_host(data, machine.nvcc, machine))), None)
        limit = compilers.newest_compiler(
            data, machine.nvcc, "msvc" if "windows" in setup.circumstances else "gcc"
        )
        if refusal or limit:
            return cause.adding(refusal.message if refusal else f"nvcc {machine.nvcc} accepts up to {limit}.")
    if cause.code == "missing-library" and (library := value_of(cause, sightings, "library")):
        return about_library(data, cause, library, setup, culprit)
    if cause.code in ("missing-library", "host-compiler") and (file := value_of(cause, sightings, "file")):
        return about_file(data, cause, file, setup)
    if cause.code == "package-mismatch" and (symbol := value_of(cause, sightings, "symbol")):
        return about_symbol(data, cause, symbol)
    if cause.code in ("driver-too-new", "driver-too-old") and len(setup.shown.gpus) == 1:
        gpu = setup.shown.gpus[0]
        first, last = first_branch(data, gpu), last_branch(data, gpu)
        if cause.code == "driver-too-old" and first and not (cause.cure or machine.driver):
            return cause.adding(f"The first branch for {gpu.name} is {first}.")
        if last and (cause.code == "driver-too-old" or not machine.driver):
            return cause.adding(f"The last branch for {gpu.name} is {last}: install none after it.")
    return cause


def _about_target(data: Dataset, target: Target, setup: LogSetup) -> str:
    if target.capability not in architectures(data):
        return f"The dataset knows no toolkit with sm_{target.digits}."
    accepting = compilers.toolkits_accepting(data, [target])
    said = f"sm_{target.digits} takes {compilers.describe_toolkits(data, accepting)}."
    if setup.toolkit in accepting:
        said += f" The log names CUDA {setup.toolkit}, which has it, so the build ran another compiler."
    elif setup.toolkit in toolkits(data):
        said += f" The log names CUDA {setup.toolkit}."
    gpus = setup.shown.gpus
    if gpus and all(gpu.capability != target.capability for gpu in gpus):
        said += f" It is not the target of {' or '.join(map(str, gpus))}, so it can be dropped."
    return said

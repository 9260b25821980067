"""The set-up that a log and the options describe together, and what the rules say of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from packaging.version import Version

from cudamatrix.dataset.arch_lists import arch_list
from cudamatrix.dataset.architectures import any_tegra
from cudamatrix.dataset.files import Dataset
from cudamatrix.dataset.libraries import common_libraries
from cudamatrix.dataset.packages import is_framework, package, package_named, package_names
from cudamatrix.dataset.programs import program
from cudamatrix.dataset.toolkits import toolkits
from cudamatrix.diagnosis.causes import Rated, judge_loaded_cudnn
from cudamatrix.diagnosis.identify import Identified, identify_all
from cudamatrix.diagnosis.rating import rate_builds, rate_cuda, rate_targets
from cudamatrix.model.findings import DRIVER, Subject
from cudamatrix.model.log import Confidence, Fact, Mention
from cudamatrix.model.requirement import Requirement
from cudamatrix.model.selection import Basis, Pick, Selection
from cudamatrix.model.setup import Machine, Setup
from cudamatrix.model.versions import Cuda
from cudamatrix.read.log.facts import LogFacts
from cudamatrix.rules.driver import at_least, branch_driver, drivers_for, last_common_branch
from cudamatrix.rules.toolkit import is_recent, is_retired
from cudamatrix.solver.candidates import requirement_for

_MACHINE_FACTS = ("driver", "python", "nvcc", "cudnn", "compiler", "glibc", "jetpack", "wsl")
_LABELS = {
    "driver": "Driver",
    "driver_cuda": "Driver's CUDA",
    "nvcc": "nvcc's CUDA",
    "cudatoolkit": "conda's CUDA",
    "wheel_cuda": "pip's CUDA",
    "own_cuda": "Build's CUDA",
    "build_cuda": "Build's CUDA",
    "some_cuda": "CUDA mentioned",
    "arch_list": "Build's targets",
    "cudnn": "cuDNN",
    "wheel_cudnn": "pip's cuDNN",
    "compiler": "Compiler",
    "glibc": "glibc",
    "jetpack": "JetPack",
    "python": "Python",
    "platform": "Platform",
    "container": "Container",
    "no_gpu": "NVIDIA GPU",
}


@dataclass(frozen=True)
class LogSetup:
    shown: Setup  # just what was read or declared
    selection: Selection  # with what that implies, and the packages that the error can come from
    tool: str | None  # the program that failed
    builds: Mapping[str, Identified]
    cuda: Cuda | None  # the failing program's, as far as anything says
    toolkit: Cuda | None  # the one that compiles here
    rated: tuple[Rated, ...]
    circumstances: frozenset[str]  # as the signatures name them
    facts: tuple[Fact, ...]
    unlisted: tuple[str, ...]  # packages that it shows in use, without their build
    guessed: tuple[str, ...]  # the options for what is only assumed of the machine


def _completed(machine: Machine, log: LogFacts, platform_given: bool) -> Machine:
    """What the options leave open is taken from the log."""
    fields: dict[str, Any] = {
        name: log.value(name) for name in _MACHINE_FACTS if name in log.read and not getattr(machine, name)
    }
    gpus = machine.gpus or tuple(log.gpus.gpus)
    if platform_given:
        fields.pop("wsl", None)
    else:
        implied = next((gpu.platform for gpu in gpus if gpu.platform), None)
        fields["platform"] = implied or log.value("platform") or machine.platform
    return replace(machine, gpus=gpus, **fields)


def _suspects(data: Dataset, packages: Mapping[str, Mention], tool: str | None) -> dict[str, Mention]:
    """The framework that failed, and its companions. One that is merely listed is left alone."""
    known = [name for name in packages if name in package_names(data)]
    frameworks = [name for name in known if is_framework(data, name) and tool in (None, name)]
    companions = [name for name in known if package(data, name).follows in frameworks]
    return {name: packages[name] for name in (*frameworks, *companions)}


def _with_implied(data: Dataset, machine: Machine, log: LogFacts) -> Machine:
    """The driver's CUDA gives its branch, and conda's toolkit is loaded before the machine's."""
    supported = toolkits(data).get(log.value("driver_cuda"))
    driver = machine.driver or (branch_driver(supported.driver_branch) if supported else None)
    return replace(machine, driver=driver, nvcc=log.value("cudatoolkit") or machine.nvcc)


def _selection(
    data: Dataset,
    shown: Setup,
    log: LogFacts,
    mentions: Sequence[Mention],
    suspects: Mapping[str, Mention],
    builds: Mapping[str, Identified],
) -> Selection:
    requirements = []
    for name, mention in suspects.items():
        # Where the build is not known, a fix still stays near its version.
        near = Requirement(name, f"=={mention.version.base_version}")
        requirements.append(requirement_for(builds[name].build) if name in builds else near)
    libraries: dict[str, Version] = {}
    for mention in mentions:
        name = package_named(data, mention.name) or ""
        if not name and (mention.firm or mention.name in common_libraries(data)):
            libraries[mention.name] = mention.version
        elif name in suspects and mention.line is None and mention.name != suspects[name].name:
            requirements.append(Requirement(mention.name))  # a second distribution of it
    if suspects:
        requirements += [
            Requirement(name, f"=={libraries[name]}") for name in common_libraries(data) if name in libraries
        ]
    machines = tuple(_with_implied(data, machine, log) for machine in shown.machines)
    setup = replace(shown, machines=machines, requirements=tuple(requirements), cuda=None, findings=())
    if any(mention.conda for name, mention in suspects.items() if is_framework(data, name)):
        setup = replace(setup, installer="conda")
    picks = tuple(Pick(name, identified.build, Basis.INSTALLED, setup) for name, identified in builds.items())
    return Selection(setup, picks, libraries=libraries)


def _firm(given: Machine, log: LogFacts, suspects: Mapping[str, Mention]) -> set[Subject]:
    """What a tool printed or an option gave, as against what someone mentioned."""
    firm = {Subject.of_package(name) for name, mention in suspects.items() if mention.firm}
    if given.gpus or log.gpus.firm:
        firm.add(Subject("gpu"))
    if given.driver or ("driver" in log.read and log.read["driver"].firm):
        firm.add(DRIVER)
    return firm


def log_setup(
    data: Dataset,
    declared: Setup,
    platform_given: bool,
    log: LogFacts,
    named: Sequence[Mention],
    tool: str | None,
    ran_on_gpu: bool | None,
    unexplained: bool,
) -> LogSetup:
    """`named` are the packages that options give, which outrank the log's.

    `ran_on_gpu` is False where the log hints at a build without CUDA, and None where it shows neither.
    `unexplained` says that the log ends in an error that no signature knows.
    """
    machines = tuple(_completed(machine, log, platform_given) for machine in declared.machines)
    shown, machine = replace(declared, machines=machines), machines[0]
    packages = dict(log.packages)
    # Of two distributions of one package, the one for a GPU counts.
    for mention in sorted(named, key=lambda mention: mention.name.endswith("-gpu")):
        packages[package_named(data, mention.name) or mention.name] = mention
    suspects = _suspects(data, packages, tool)
    builds = identify_all(data, shown, log, suspects, ran_on_gpu)
    selection = _selection(data, shown, log, [*log.packages.values(), *named], suspects, builds)
    if unexplained:
        # Any feature may be what failed, so the package that serves it is judged as if asked for alone.
        alone = replace(selection.setup, requirements=())
        selection = selection._replace(picks=tuple(pick._replace(setup=alone) for pick in selection.picks))
    firm = _firm(declared.machines[0], log, suspects)
    rated = list(rate_builds(data, selection, builds, firm))
    frameworks = [name for name in suspects if is_framework(data, name)]
    if len(frameworks) > 1 and ran_on_gpu:
        rated = [finding._replace(confidence="possible") for finding in rated]

    only = frameworks[0] if len(frameworks) == 1 else None
    name, framework = tool or only, builds.get(only or "")
    told, compiled = _told_cuda(data, declared, log, packages, name), program(data, tool).compiled
    mentioned = (None if compiled else log.value("wheel_cuda")) or log.value("some_cuda")
    toolkit = Cuda.of(machine.nvcc) if machine.nvcc else (told if compiled else None) or mentioned
    cuda = framework.build.cuda if framework else told or (toolkit if compiled else mentioned)
    if framework is None and cuda and (told or ran_on_gpu):
        confidence: Confidence = "certain" if told and Subject("gpu") in firm else "likely"
        rated += rate_cuda(data, selection.setup, name or "program", cuda, confidence, bool(told))
    if framework is None and (targets := log.stated("arch_list", tool)):
        rated += rate_targets(data, selection.setup, log.read["arch_list"].program or "program", targets)
    cudnn = log.value("wheel_cudnn") or (None if program(data, name).own_libraries else machine.cudnn)
    if cudnn and cuda and ran_on_gpu and all(finding.code != "cudnn-mismatch" for finding, *_ in rated):
        rated += judge_loaded_cudnn(data, cudnn, cuda, shown.gpus)
    rated += (Rated(finding, "certain") for finding in declared.findings)

    sure = bool(framework and framework.sure and framework.build.cuda)
    known_cuda = cuda if sure or told else None
    troubles = {finding.code for finding, *_ in rated if finding.severity != "note"}
    extends = tool is None or arch_list(data, tool)
    covered = shown.gpus and not troubles & {"arch-not-in-build", "cuda-predates-gpu", "ptx-jit"}
    fits = sure and covered
    recent = [is_recent(data, gpu.capability) for gpu in shown.gpus]
    retired = any(is_retired(data, gpu.capability) for gpu in shown.gpus)
    holding = {
        "fits": fits,
        "unfit": "arch-not-in-build" in troubles,
        "may-fit": framework and not sure and covered,
        "driver-fits": known_cuda and machine.driver and "driver-too-old" not in troubles,
        "driver-may-fit": cuda and not known_cuda and _driver_runs(data, cuda, machine),
        "nvcc-differs": extends
        and known_cuda
        and machine.nvcc
        and not Cuda.of(machine.nvcc).matches(known_cuda),
        "old-toolkit": "cuda-predates-gpu" in troubles,
        "last-driver": cuda and _is_past_last_driver(data, cuda, shown),
        "cuda-build": known_cuda,
        "cpu-build": only and packages[only].variant == "cpu",
        "default-is-cpu": framework and framework.build.cpu_only,
        "gpu-unjudged": shown.gpus and not cuda,
        "recent-gpu": any(recent),
        "only-recent-gpus": recent and all(recent),
        "retired-gpu": retired,
        "new-gpu": any(recent) and not fits,
        "old-gpu": retired and not fits,
        "gpu-answers": log.gpu_answers,
        "jetson": any_tegra(data, shown.gpus) or ("jetson" in log.read and not shown.gpus),
        "windows": shown.platform.startswith("windows"),
        "compiled": compiled,
        name or "": True,
    }
    circumstances = frozenset(circumstance for circumstance, holds in holding.items() if holds)
    facts = tuple(_facts(declared, log, packages, machine, platform_given))
    guessed = tuple(_guessed(declared, log, shown, platform_given))
    unlisted = tuple(sorted(log.names - builds.keys()))
    return LogSetup(
        shown, selection, tool, builds, cuda, toolkit, tuple(rated), circumstances, facts, unlisted, guessed
    )


def _driver_runs(data: Dataset, cuda: Cuda, machine: Machine) -> bool:
    needed = drivers_for(data, cuda, machine.windows_driver)
    return bool(machine.driver and needed and at_least(data, machine.driver, needed.min))


def _is_past_last_driver(data: Dataset, cuda: Cuda, shown: Setup) -> bool:
    last = last_common_branch(data, shown.gpus)
    needed = drivers_for(data, cuda, shown.machines[0].windows_driver)
    return bool(last and needed and not at_least(data, branch_driver(last), needed.min))


def _guessed(declared: Setup, log: LogFacts, shown: Setup, platform_given: bool) -> Iterator[str]:
    """Several GPUs that a tool lists are one machine. Those that someone names need not be."""
    if not (declared.gpus or log.gpus.firm) and len({gpu.capability for gpu in shown.gpus}) > 1:
        yield "--gpu"
    if not (platform_given or "platform" in log.read or any(gpu.platform for gpu in shown.gpus)):
        yield "--platform"


def _told_cuda(
    data: Dataset, declared: Setup, log: LogFacts, packages: Mapping[str, Mention], tool: str | None
) -> Cuda | None:
    """The CUDA that the program is built with, where an option or the program itself says so."""
    listed = packages[tool].cuda if tool and tool in packages else None
    other: Cuda | None = None if program(data, tool).own_libraries else log.value("build_cuda")
    return declared.cuda or listed or log.stated("own_cuda", tool) or other


def _facts(
    declared: Setup, log: LogFacts, packages: Mapping[str, Mention], machine: Machine, platform_given: bool
) -> Iterator[Fact]:
    """What was understood, for people to check."""
    given = declared.machines[0]
    if declared.gpus:
        yield from (Fact("GPU", str(gpu)) for gpu in declared.gpus)
    else:
        yield from (Fact("GPU", str(gpu), log.gpus.gpus[gpu]) for gpu in machine.gpus)
        yield from (Fact("GPU", f"{name} (not identified: name it with --gpu)") for name in log.gpus.unread)
    options = {name: getattr(given, name) for name in _MACHINE_FACTS}
    options |= {"platform": given.platform if platform_given else None, "build_cuda": declared.cuda}
    # A CUDA that someone mentions is no news if it is one of these.
    cudas: set[Cuda | None] = {
        Cuda.of(log.value(name)) for name in ("nvcc", "cudatoolkit") if name in log.read
    }
    cudas |= {log.value("own_cuda"), *(mention.cuda for mention in packages.values())}
    overridden = {
        "own_cuda": declared.cuda,
        "no_gpu": declared.gpus,
        "driver_cuda": given.driver,
        "some_cuda": log.value("some_cuda") in cudas,
    }
    for name, label in _LABELS.items():
        if options.get(name):
            yield Fact(label, str(options[name]))
        elif name in log.read and not overridden.get(name):
            value = machine.platform + " (WSL)" * machine.wsl if name == "platform" else log.value(name)
            yield Fact(label, str(value), log.read[name].line)
    for mention in packages.values():
        build = f" (CUDA {mention.cuda})" if mention.cuda else ""
        yield Fact(
            mention.name,
            f"{mention.version}{f'+{mention.variant}' if mention.variant else build}",
            mention.line,
        )

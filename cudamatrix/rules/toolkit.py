"""What a toolkit can compile for, and with which host compilers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache

from packaging.version import Version

from cudamatrix.dataset.architectures import architectures, is_tegra
from cudamatrix.dataset.files import Dataset
from cudamatrix.dataset.rule_facts import stable_library_names_from
from cudamatrix.dataset.toolkits import ToolkitRelease, toolkit_releases, toolkits
from cudamatrix.model.findings import COMPILER, Finding, Subject, cannot_tell
from cudamatrix.model.hardware import Capability, Gpu, Target, Targets
from cudamatrix.model.versions import Compiler, Cuda
from cudamatrix.rules.kernels import cubin_runs, judge_targets


def accepts(data: Dataset, cuda: Cuda, target: Target) -> bool:
    """Whether a toolkit that the dataset knows takes this target."""
    if target.capability not in toolkits(data)[cuda].targets:
        return False
    architecture = architectures(data)[target.capability]
    since = {"": cuda, "a": architecture.a_suffix_from, "f": architecture.f_suffix_from}[target.suffix]
    return since is not None and since <= cuda


def toolkits_accepting(data: Dataset, targets: Iterable[Target]) -> list[Cuda]:
    wanted = tuple(targets)
    return [cuda for cuda in toolkits(data) if all(accepts(data, cuda, target) for target in wanted)]


def describe_toolkits(data: Dataset, cudas: list[Cuda]) -> str:
    if not cudas:
        return "no toolkit"
    if cudas[-1] == max(toolkits(data)):
        return f"CUDA {cudas[0]} and newer"
    return f"CUDA {cudas[0]}" + (f" to {cudas[-1]}" if len(cudas) > 1 else "")


def toolkits_for(data: Dataset, *targets: Target) -> str:
    """In words, the toolkits that accept all of these."""
    return describe_toolkits(data, toolkits_accepting(data, targets))


def dropped(data: Dataset, cuda: Cuda, capability: Capability) -> bool:
    architecture = architectures(data).get(capability)
    return bool(architecture and architecture.last_toolkit and cuda > architecture.last_toolkit)


def predates(data: Dataset, cuda: Cuda, capability: Capability) -> bool:
    architecture = architectures(data).get(capability)
    if architecture is None:
        return cuda <= max(toolkits(data))
    first = architectures(data)[architecture.formerly or capability].first_toolkit
    return cuda.major < first.major if cuda.any_minor else cuda < first


def is_retired(data: Dataset, capability: Capability) -> bool:
    return dropped(data, max(toolkits(data)), capability)


def is_recent(data: Dataset, capability: Capability) -> bool:
    """Whether it came after the previous major release of CUDA, with which many programs are still built."""
    newest = max(toolkits(data))
    previous = min(cuda for cuda in toolkits(data) if cuda.major >= newest.major - 1)
    return predates(data, previous, capability)


def toolkit_serves(data: Dataset, toolkit: Cuda, built_with: Cuda) -> bool:
    """Whether a toolkit has libraries of the names that a build loads."""
    stable = stable_library_names_from(data)
    same_names = toolkit.major == built_with.major and min(toolkit, built_with) >= stable
    return same_names or toolkit.matches(built_with)


def judge_toolkit_known(data: Dataset, cuda: Cuda) -> list[Finding]:
    if cuda in toolkits(data):
        return []
    known = list(toolkits(data))
    message = f"The dataset has no CUDA {cuda} among its toolkits, {known[0]} to {known[-1]}."
    return [cannot_tell(message)]


def judge_toolkit_accepts(data: Dataset, cuda: Cuda, target: Target, subject: str = "") -> list[Finding]:
    """Whether this nvcc or NVRTC knows the target."""
    if cuda not in toolkits(data):
        if not dropped(data, cuda, target.capability):
            return judge_toolkit_known(data, cuda)
    elif accepts(data, cuda, target):
        return []
    working = toolkits_accepting(data, [target])
    message = f"CUDA {cuda} cannot compile for {subject or f'sm_{target.digits}'}"
    if working and working[-1] < cuda:
        message += f": the last toolkit that can is {working[-1]}."
    elif working:
        message += f": the first toolkit that can is {working[0]}."
    else:
        message += ", and neither can any other toolkit in the dataset."
    sources = toolkits(data)[cuda].sources if cuda in toolkits(data) else ()
    return [Finding("toolkit-arch", "error", message, sources)]


def _virtual(data: Dataset, capability: Capability) -> Target:
    architecture = architectures(data).get(capability)
    return Target(architecture.virtual if architecture else capability)


@cache
def _nearest(
    data: Dataset, cuda: Cuda | None, capability: Capability, among: frozenset[Target] | None
) -> Capability | None:
    """The best target this toolkit has for a GPU: its own, else the nearest below but no Tegra part."""
    if cuda and dropped(data, cuda, capability):
        return None
    if cuda not in toolkits(data):
        return capability
    known = {target for target in toolkits(data)[cuda].targets if among is None or Target(target) in among}
    architecture = architectures(data).get(capability)
    for own in (capability, architecture.formerly if architecture else None):
        if own in known:
            return own
    return max((below for below in known if below < capability and not is_tegra(data, below)), default=None)


def targets_for(
    data: Dataset,
    gpus: Iterable[Gpu],
    cuda: Cuda | None,
    arch_specific: bool = False,
    among: frozenset[Target] | None = None,
) -> Targets:
    """A cubin for each GPU that can have one, and PTX for the highest and for each that cannot."""
    sass, ptx, highest = set(), set(), None
    for gpu in sorted(gpus, key=lambda gpu: gpu.capability):
        nearest = _nearest(data, cuda, gpu.capability, among)
        if nearest is None:
            continue
        highest = _virtual(data, nearest)
        specific = Target(nearest, "a")
        usable = toolkits_accepting(data, [specific]) if arch_specific else []
        if usable and (cuda is None or cuda in usable) and cubin_runs(data, specific, gpu.capability):
            sass.add(specific)
        elif cubin_runs(data, Target(nearest), gpu.capability, cuda):
            sass.add(Target(nearest))
        else:
            ptx.add(highest)
    return Targets(tuple(sorted(sass)), tuple(sorted(ptx | ({highest} if highest else set()))))


def all_targets(data: Dataset, cuda: Cuda, platform: str, arch_specific: bool = False) -> Targets:
    """Everything a known toolkit compiles for; Tegra parts only where the platform can have them."""
    on_arm = platform == "linux-aarch64"
    gpus = [Gpu(str(capability), capability) for capability in toolkits(data)[cuda].targets]
    there = [gpu for gpu in gpus if on_arm or not is_tegra(data, gpu.capability)]
    return targets_for(data, there, cuda, arch_specific)


def judge_compiling_for(data: Dataset, subject: str, cuda: Cuda, gpu: Gpu) -> list[Finding]:
    """How code that this toolkit compiles, with the best flags, will run on a GPU."""
    targets = targets_for(data, [gpu], cuda)
    if not targets:
        refusals = judge_toolkit_accepts(data, cuda, Target(gpu.capability), str(gpu))
        return [refusal.about(None, Subject.of_gpu(gpu)) for refusal in refusals]
    return judge_targets(data, subject, targets, gpu, cuda)


def _release(data: Dataset, nvcc: Version) -> ToolkitRelease | None:
    """The update that was named, else the minor's last, since later updates accept more compilers."""
    releases = toolkit_releases(data).get(Cuda.of(nvcc), [])
    named = (release for release in releases if release.version.release == nvcc.release)
    return next(named, releases[-1] if releases else None)


def newest_compiler(data: Dataset, nvcc: Version, family: str) -> Compiler | None:
    release = _release(data, nvcc)
    limit = release.newest_compilers.get(family) if release else None
    return Compiler(family, limit) if limit else None


def _too_new(compiler: Compiler, limit: Compiler) -> bool:
    return compiler.version.release[: len(limit.version.release)] > limit.version.release


def _toolkits_taking(data: Dataset, compiler: Compiler) -> Iterator[Cuda]:
    for cuda, releases in toolkit_releases(data).items():
        limit = newest_compiler(data, releases[-1].version, compiler.family)
        if limit and not _too_new(compiler, limit):
            yield cuda


def judge_host_compiler(data: Dataset, nvcc: Version, compiler: Compiler) -> list[Finding]:
    release, limit = _release(data, nvcc), newest_compiler(data, nvcc, compiler.family)
    if release is None or limit is None:
        message = f"The dataset does not say which {compiler.family} versions CUDA {nvcc} accepts."
        return [Finding("unknown", "note", message)]
    if not _too_new(compiler, limit):
        return []
    message = (
        f"nvcc {nvcc} refuses {compiler}: the newest it accepts is {limit}. Point nvcc at that with -ccbin"
    )
    first = next(_toolkits_taking(data, compiler), None)
    message += f", or use CUDA {first} or newer." if first else "."
    finding = Finding("host-compiler", "error", message, release.sources, subjects=(COMPILER,))
    return [finding.unless_inferred(f"max_{compiler.family}" in release.inferred)]

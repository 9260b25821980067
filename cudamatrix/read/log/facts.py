"""What a log says of the machine. The driver's CUDA, nvcc's and the build's are three facts."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from packaging.version import Version

from cudamatrix.dataset.builds import conda_distributions
from cudamatrix.dataset.files import Dataset
from cudamatrix.dataset.libraries import common_libraries
from cudamatrix.dataset.packages import package, package_names
from cudamatrix.dataset.programs import programs
from cudamatrix.model.hardware import Targets
from cudamatrix.model.log import Mention
from cudamatrix.model.versions import Cuda, Driver, unpacked_cuda
from cudamatrix.read import values
from cudamatrix.read.log.gpus import NamedGpus, read_gpus
from cudamatrix.read.log.lines import IS, Lines, Read
from cudamatrix.read.log.packages import read_cuda_parts, read_names, read_packages, read_traces
from cudamatrix.read.log.system import read_system
from cudamatrix.read.smi_text import read_smi_text

# In a long log, facts are looked for near these words, and near the names of packages and programs.
_CUES = (
    *("nvidia", "smi", "geforce", "tesla", "quadro", "rtx", "gtx", "titan", "jetson", "orin", "nvrm", "gpu"),
    *("driver", "nvcc", "compilation", "cuda", "cudnn", "cudatoolkit", "capability", "version", "python"),
    *("gcc", "libc", "windows", "traceback", "packages", "collecting"),
)

_DRIVER = r"([3-9]\d\d(?:\.\d{1,3}){1,2})(?!\d)"
_CUDA = r"((?:[5-9]|1\d)\.\d)(?!\d)"
_ANSWERS = (
    r"created (?:tensorflow )?device|name='/physical_device:gpu|is cuda available: (?:true|yes)"
    r"|configuration:\s+gpu 0: \w|nvidia-smi (?:is )?(?:ok|works|fine)\b"
)
_WANTED = r"(?:\+| (?:is )?required| or (?:higher|newer|later|above))"
_LISTED = r"^(?:\[(?:pip3?|conda)\] |\+ )?"
_SHOWN = r"(?:\)?(?: ?[:=]|\sout\[\d+\]:| returns)?\s['\"]?)"


def _cuda(text: str) -> Cuda:
    return Cuda.parse(text) if "." in text or len(text) < 3 else unpacked_cuda(int(text))


def _python(text: str) -> str:
    return values.read_python(text.replace("-", ""))


def _arch_list(text: str) -> Targets:
    sass, ptx = (re.findall(rf"{kind}_(\d{{2,3}}[af]?)\b", text) for kind in ("sm", "compute"))
    return Targets.parse(" ".join(sass), " ".join(ptx))


def _compiler(text: str) -> Any:
    name, _, version = text.replace("gnu", "gcc").partition(" ")
    return values.read_compiler(f"{name}-{version.rpartition(' ')[2]}")


class Form(NamedTuple):
    convert: Callable[[str], Any]
    printed: Sequence[str]
    mentioned: Sequence[str] = ()


_FORMS = {
    "driver": Form(
        Driver.parse,
        [
            rf"kernel module (?:for \w+ |has\sthe version )?{_DRIVER}",
            rf"kernel reported version is: {_DRIVER}",
            rf"the {_DRIVER} nvidia driver will",
            rf"or later, but\s?version {_DRIVER} was detected",
            rf"not supported by the\s(?:nvidia )?{_DRIVER}",
        ],
        [
            rf"(?:nvidia[ _-])?drivers?(?:[ _]?version)?{IS}[rv]?([3-9]\d\d(?:\.\d{{1,3}}){{0,2}})",
            r"r?([3-9]\d\d(?:\.\d{2,3}(?:\.\d\d)?)?) (?:nvidia )?drivers?",
            r"([3-9]\d\d\.\d{2,3}\.\d\d)",
        ],
    ),
    "driver_cuda": Form(
        _cuda,
        [
            r"too old \(found version (\d{4,5})\)",
            r"cuda driver version ?: (\d{4,5})\b",
            rf"(?:driver api version:|driver's cuda version is|driver version / runtime version) {_CUDA}",
        ],
    ),
    "nvcc": Form(
        Version,
        [
            rf"detected cuda version \({_CUDA}",
            rf"cuda compiler identification is nvidia {_CUDA}",
            rf"cuda compilation tools, release {_CUDA}",
            rf"^cuda runtime version: {_CUDA}\.\d",
            rf"cuda(?:-|[/\\]v?){_CUDA}[\d.]{{0,4}}[/\\](?:bin[/\\]nvcc|[\w/\\.-]{{0,60}}host_config\.h)",
        ],
        [rf"nvcc(?: version| -v| --version)?(?: says| shows)?{IS}v?{_CUDA}(?:\.\d+)?"],
    ),
    "build_cuda": Form(
        _cuda,
        [
            r"(?:^cuda-version:|cuda build version ?:) (\d{4,5})\b",
            rf"(?:runtime api version:|driver version / runtime version [\d.]+ /) {_CUDA}",
            r"successfully opened (?:dynamic|cuda) library lib(?:cudart|cublas)\.so\.((?:[5-9]|10)\.\d)\b",
        ],
    ),
    "cudatoolkit": Form(Version, [rf"cudatoolkit[ =]{{1,2}}{_CUDA}"]),
    "cudnn": Form(
        values.read_cudnn,
        [r"loaded runtime cudnn library: (\d[\d.]{0,8}\d)", r"^cuda-version: .{1,30}cudnn: (\d[\d.]{0,8}\d)"],
        [rf"cudnn(?: version)?{IS}v?([2-9](?:\.\d{{1,2}}){{0,3}})"],
    ),
    "wheel_cudnn": Form(Version, [rf"{_LISTED}nvidia[-_]cudnn[-_]cu\d\d(?:==| )(\d\.\d{{1,2}}\.\d)"]),
    "python": Form(
        _python,
        [
            r"^python version ?: ([23]\.\d{1,2})",
            r"[/\\]python([23]\.\d{1,2}t?)[/\\](?:site|dist)-packages",
            r"\\python(3\d{1,2})\\lib",
            r"\.cpython-(3\d{1,2}t?)-",
        ],
        [
            rf"python(?: version)?{IS}v?(2\.7|3\.\d{{1,2}})(?![\d.]{{0,4}}{_WANTED})(?:\.\d{{1,2}})?",
            r"[\w.+-]{1,80}-cp(3\d{1,2})-cp3\d{1,2}m?-[\w.]{1,80}\.whl",
        ],
    ),
    "compiler": Form(
        _compiler,
        [
            r"cxx compiler identification is ((?:gnu|clang|msvc) \d{1,2}\.\d{1,2})",
            r"(?:^|^gcc: )((?:gcc|g\+\+) (?:version: )?\([^)\n]{1,60}\) \d{1,2}\.\d{1,2})",
        ],
        [r"(?<!\[)(?<!^- )(gcc \d{1,2}(?:\.\d)?)(?:\.\d)?"],
    ),
    "glibc": Form(Version, [r"^libc version: glibc-(2\.\d\d)"]),
    "jetpack": Form(Version, [], [rf"jetpack(?: version)?{IS}v?(\d(?:\.\d){{0,2}})"]),
}


@dataclass(frozen=True)
class LogFacts:
    lines: Lines
    gpus: NamedGpus
    read: dict[str, Read]
    packages: dict[str, Mention]
    names: frozenset[str]  # of the packages that it speaks of, with a version or without
    traces: tuple[tuple[int, str], ...]
    gpu_answers: bool  # the log shows that the driver sees a GPU
    cuda_parts: frozenset[str]  # the packages that are shown with the part that gives them a GPU
    users: tuple[str, ...]

    def value(self, name: str) -> Any:
        return self.read[name].value if name in self.read else None

    def stated(self, name: str, program: str | None) -> Any:
        """What a program said of its own build. With no `program`, what any did."""
        return self.value(name) if name in self.read and program in (None, self.read[name].program) else None


def cues(data: Dataset) -> tuple[str, ...]:
    names = [*package_names(data), *common_libraries(data), *programs(data)]
    names += [
        spelling for facts in programs(data).values() for spelling in facts.spellings if len(spelling) > 2
    ]
    for name in package_names(data):
        names += conda_distributions(data, name) if package(data, name).conda_front else ()
    return tuple(dict.fromkeys((*_CUES, *(name.partition("-")[0] for name in names))))


def _own_statements(data: Dataset, lines: Lines) -> Iterator[tuple[str, Read]]:
    for name, facts in programs(data).items():
        for fact, form in (
            ("own_cuda", Form(_cuda, facts.states_cuda)),
            ("arch_list", Form(_arch_list, facts.states_targets)),
        ):
            printed = [regex.replace("<cuda>", _CUDA).replace("<shown>", _SHOWN) for regex in form.printed]
            if reading := next(_readings(lines, form._replace(printed=printed)), None):
                yield fact, reading._replace(program=name)


def _readings(lines: Lines, form: Form) -> Iterator[Read]:
    for firm, regexes, search in ((True, form.printed, lines.all), (False, form.mentioned, lines.mentions)):
        for match in (match for regex in regexes for match in search(regex)):
            try:
                yield Read(form.convert(match[1]), lines.number(match), firm)
            except ValueError:
                continue


def _some_cuda(lines: Lines) -> Read | None:
    """A CUDA that someone names without saying whose it is."""
    words = rf"(?:nvidia/|cupy-)?cuda(?:/cudnn)?(?:[ _-]?(?:version|toolkit)){{0,2}}{IS}v?"
    for match in lines.mentions(
        rf"{words}((?:[5-9]|1\d)\.\d|(?<![:=])(?:[89]|1[0-3]))(?:\.\d+|x)?|((?:cupy-cuda|cu)\d{{2,3}})"
    ):
        # nvidia-smi's banner, a package's own tag, and messages about a build that is not installed.
        if re.search(r"driver version|nvidia-smi|has $|detected $|\$ |\+$", lines.before(match)):
            continue
        # unsloth's banner gives the capability under this name, and then the toolkit.
        if lines.text.startswith(". cuda toolkit", match.end()):
            continue
        if cuda := Cuda.parse(match[1]) if match[1] else Cuda.named_in(match[2]):
            return Read(cuda, lines.number(match), False)
    return None


def _runtime_wheel(lines: Lines) -> Read | None:
    """Of nvidia-cuda-runtime in a list of packages. With two of them, one is left over."""
    regex = rf"{_LISTED}nvidia[-_]cuda[-_]runtime(?:[-_]cu\d\d)?(?:==| ){_CUDA}"
    listed = {match[1]: match for match in lines.all(regex)}
    if len(listed) != 1:
        return None
    version, match = listed.popitem()
    return Read(Cuda.parse(version), lines.number(match), True)


def _users(lines: Lines) -> tuple[str, ...]:
    regexes = (
        r"[/\\](?:home\d?|users|media)[/\\]{1,2}([^/\\\n\"':]{1,40})[/\\]",
        r"(?<![\w.-])([a-z_][\w.-]{0,31})@[\w.-]{1,60}(?::[~/]| [~\w])",
    )
    return tuple(sorted({match[1] for regex in regexes for match in lines.all(regex)}))


def read_facts(data: Dataset, kept: Sequence[tuple[int, str]]) -> LogFacts:
    lines = Lines(kept)
    smi = read_smi_text(lines.original)
    read = dict(_own_statements(data, lines))
    for name, form in _FORMS.items():
        if reading := next(_readings(lines, form), None):
            read[name] = reading
    read.update(read_system(lines, smi.windows))
    if smi.driver:
        read["driver"] = Read(smi.driver, lines.line_with(str(smi.driver)), True)
    # Only nvidia-smi's own "CUDA Version" is the driver's: an issue template has the same words.
    banner = next(lines.all(rf"(?:driver|kmd) version ?: [\d.]+\scuda (?:umd )?version ?: {_CUDA}"), None)
    if banner:
        read["driver_cuda"] = Read(Cuda.parse(banner[1]), lines.number(banner), True)
    if smi.wsl:
        read["wsl"] = Read(True, lines.line_with("nvidia-smi"), True)
    if cuda := _some_cuda(lines):
        read["some_cuda"] = cuda
    if wheel := _runtime_wheel(lines):
        read["wheel_cuda"] = wheel
    packages = read_packages(data, lines)
    gpus = read_gpus(data, lines, smi)
    if gpus.gpus or gpus.unread or "driver" in read:
        read.pop("no_gpu", None)
    return LogFacts(
        lines=lines,
        gpus=gpus,
        read=read,
        packages=packages,
        names=read_names(data, lines),
        traces=read_traces(data, lines),
        gpu_answers=bool(smi.gpus) or lines.has(_ANSWERS),
        cuda_parts=read_cuda_parts(data, lines, packages),
        users=_users(lines),
    )

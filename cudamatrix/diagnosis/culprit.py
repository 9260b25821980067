"""Which package an error is about."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from cudamatrix.dataset.files import Dataset
from cudamatrix.dataset.libraries import common_libraries, library_names
from cudamatrix.dataset.modules import GpuPackage, gpu_package
from cudamatrix.dataset.signatures import signatures
from cudamatrix.model.log import Sighting
from cudamatrix.read.log.failure import Failure, failure_at
from cudamatrix.read.log.lines import Lines


class Culprit(NamedTuple):
    package: GpuPackage | None = None  # the one whose compiled code is involved
    binary: str = ""  # the module whose file the message names, where it is no package that is known
    named: str = ""  # the module that the message says lacks something
    caller: str = ""  # the module that wanted it
    in_gpu_package: bool = False  # the error names a GPU package, or is raised in one
    in_build_script: bool = False  # an installer ran the code that failed
    within_itself: bool = False  # the named module's own code failed to import a part of it
    in_source_folder: bool = False  # the named module is imported from one, and not from an installation

    @property
    def is_companion(self) -> bool:
        return self.package.name != self.package.framework if self.package else bool(self.binary)

    def put_into(self, text: str, framework: str | None) -> str:
        """The text of a cause, with the names in their places."""
        own = self.package.name if self.package else self.binary
        names = {
            "{package}": own or "the package",
            "{extension}": own if self.is_companion else "the extension",
            "{framework}": self.package.framework if self.package else framework or "the framework",
            "{named}": self.named or "the package",
            "{caller}": self.caller or "the program",
        }
        for place, name in names.items():
            text = text.replace(place, name)
        return text


def culprit_of(data: Dataset, lines: Lines, sighting: Sighting) -> Culprit:
    failure = failure_at(lines, sighting.last_line)
    caller = next((module for module in reversed(failure.frames) if module != failure.named), "")
    stated = signatures(data)[sighting.signature].culprit
    # What a build script fails to import is not the package that is being built.
    lacking = "" if failure.in_build else failure.named
    package = _first_package(data, (stated, failure.binary, failure.built, lacking))
    # NVIDIA's wheels are the libraries under a package, and never what has to be rebuilt.
    binary = failure.built or (failure.binary if failure.binary != "nvidia" else "")
    mentioned = None if failure.named else _first_package(data, failure.words)
    involved = _first_package(data, (failure.named, caller)) or _is_library(data, failure.named)
    inside = package or mentioned or involved
    if package is None and not binary:
        package = _innermost(data, failure) or mentioned
    return Culprit(
        package,
        binary,
        failure.named,
        caller,
        in_gpu_package=bool(inside),
        in_build_script=failure.in_build,
        within_itself=_fails_within(failure),
        in_source_folder=_in_source_folder(failure),
    )


def _in_source_folder(failure: Failure) -> bool:
    if not failure.named or failure.named in failure.frames:
        return False
    return failure.named == failure.uninstalled or failure.named in failure.folders


def _fails_within(failure: Failure) -> bool:
    """Only an import counts: torch and NumPy raise a caller's AttributeError in their own code."""
    if not (failure.named and failure.frames) or "attribute" in failure.words:
        return False
    last = failure.frames[-1]
    return last == failure.named if last else failure.named in failure.folders


def _is_library(data: Dataset, module: str) -> bool:
    return module in common_libraries(data) or module.replace("_", "-") in library_names(data)


def _first_package(data: Dataset, modules: Iterable[str]) -> GpuPackage | None:
    return next(filter(None, (gpu_package(data, module) for module in modules)), None)


def _innermost(data: Dataset, failure: Failure) -> GpuPackage | None:
    """A companion loads its library through its framework, so it counts before the framework's own frames."""
    packages = list(filter(None, (gpu_package(data, module) for module in reversed(failure.frames))))
    in_folders = filter(None, (gpu_package(data, folder) for folder in sorted(failure.folders)))
    for package in (*packages, *in_folders):
        if package.name != package.framework and not package.carrier:
            return package
    return next((package for package in packages if not package.carrier), None)

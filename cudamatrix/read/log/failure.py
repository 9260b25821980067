"""The modules that an error and its traceback involve."""

from __future__ import annotations

import re
from typing import NamedTuple

from cudamatrix.model.log import Quote
from cudamatrix.read.log.lines import Lines

_REACH = 12_000  # characters of traceback above an error
_LONGEST_MESSAGE = 400
_INSTALLED = r"(?:site|dist)-packages[/\\]{1,2}(?:[\w.+-]{1,80}\.egg[/\\]{1,2})?(\w{1,60})"
# Copied from Colab, a frame's file is a Markdown link.
_FRAME = (
    r"^.{0,200}?(?:file [\"~/].{1,300}|\.py(?::\d{1,6}|\]\(\S{1,40}\))? in .{1,200}"
    r"|\.py:\d{1,6}: \w{0,30}warning)"
)
_BUILD_FAILED = r"subprocess-exited-with-error|did not run successfully|failed to build"
_BUILD_FRAME = r"setup\.py['\"]?, line|setup\.py egg_info|build_meta\.py|pip-build-env"
_BUILT = (
    r"(?:building (?:wheel|editable) for |failed to build (?!installable)|pip-install-\w{1,20}[/\\]"
    r"|(?:using cached|downloading) (?=\S{1,60}\.tar\.gz))([a-z][a-z\d_-]{1,40}?)(?=-\d|_[0-9a-f]{8}|[^\w-])"
)
_NAMED = (
    r"(?:module|from|no module named) '(\w{1,60})[.']|no module named (\w{1,60})|while importing (\w{1,60})"
)
_PACKAGE_FILE = r"[/\\](\w{1,60})[/\\]__init__\.py\)"
_BINARY = (
    rf"{_INSTALLED}[\w./\\-]{{0,200}}\.(?:so|pyd|dll)\b",
    r"(?<![\w.-])((?!lib)[a-z]\w{1,60})\.(?:[\w-]{1,40}\.)?so: undefined",
)


class Failure(NamedTuple):
    """What a line and the traceback above it say of who is involved. Each is a top-level module."""

    named: str  # in the message, as the one that lacks something or cannot be imported
    binary: str  # whose compiled file the message names
    frames: tuple[str, ...]  # innermost last; blank for a frame that is in no installed package
    folders: frozenset[str]  # of those other frames, since a package may be run from its source
    words: tuple[str, ...]  # of the message
    built: str  # the package that an installer was compiling
    in_build: bool  # it is raised in a build script
    uninstalled: str  # the package whose file the message shows outside any installation


def without_folders(text: str) -> str:
    """A folder may be named after anything."""
    return " ".join(
        re.split(r"[/\\]", word)[-1] if word.count("/") + word.count("\\") > 1 else word
        for word in text.split()
    )


def raising_module(lines: Lines, error: Quote) -> str | None:
    frames = failure_at(lines, error.line).frames
    return frames[-1] if frames and frames[-1] else None


def failure_at(lines: Lines, number: int) -> Failure:
    above, message = lines.up_to(number, _REACH)
    traceback = f"{above}\n{message}".rpartition("traceback (most recent call last)")[2]
    frames, folders = [], set()
    for frame in re.findall(_FRAME, traceback, re.MULTILINE):
        if installed := re.search(_INSTALLED, frame):
            frames.append(installed[1])
        elif not re.search(r"importlib|<frozen|[/\\]lib[/\\]|\.p(?:yx|xi)\b", frame):
            frames.append("")
            folders.update(re.split(r"[/\\]", frame)[:-1])
    named = re.search(_NAMED, message) or re.search(
        r"from (\w{1,60})[\w.]{0,60} import _\w{1,20}$", above[-200:]
    )
    binaries = (re.search(regex, message) for regex in _BINARY)
    build_failed = re.search(_BUILD_FAILED, above)
    uninstalled = None if re.search(_INSTALLED, message) else re.search(_PACKAGE_FILE, message)
    built = re.findall(_BUILT, above) if build_failed else []
    return Failure(
        named=next(filter(None, named.groups())) if named else "",
        binary=next((binary[1] for binary in binaries if binary), ""),
        frames=tuple(frames),
        folders=frozenset(folders),
        words=tuple(re.findall(r"[a-z][\w-]{2,40}", without_folders(message[:_LONGEST_MESSAGE]))),
        built=built[-1] if built else "",
        in_build=bool(build_failed or re.search(_BUILD_FRAME, traceback)),
        uninstalled=uninstalled[1] if uninstalled else "",
    )

"""The kind of system that a log comes from: its platform, a container, a machine with no NVIDIA GPU."""

from __future__ import annotations

import re
from collections.abc import Iterator

from cudamatrix.read.log.lines import Lines, Read

_LINUX = (
    r"/(?:site|dist)-packages/|\.so\b|^os: (?!microsoft|windows)|ubuntu|debian|centos|\brhel\b|/usr/(?:bin|l)"
    r"|/home/\w|linux[_-]x86[_-]64|x86_64-linux|manylinux|(?:platform|system|os)[ :=|]{1,3}linux|\bon linux"
)
_WINDOWS = r"\\site-packages\\|\.(?:dll|pyd)\b|^os: microsoft|win[_-]amd64|winerror"
_WINDOWS_HINT = (
    r"\b[a-z]:(?:\\{1,2}\w|/program files|/users)|\bwindows(?: ?1[01]| 7|$|[,.]\s)|\bwin(?:1[01]|32)\b"
    r"|\bon windows|visual studio|\bcl\.exe|\bnmake\b"
)
_MAC = (
    r"/opt/homebrew|/library/frameworks|\bmac ?os\b|macosx|\bmacbook|\bmy mac\b|\bon darwin"
    r"|apple (?:silicon|m[1-9])"
)
# Macs once had NVIDIA GPUs.
_CUDA_ON_MAC = r"/developer/nvidia|/usr/local/cuda|libcu\w{1,12}[\d.]{0,9}\.dylib"
_CONTAINER = (
    r"docker|(?<![/\\.\w])container(?!\.\w|_|\w*\()|podman|kubernetes|\bk8s\b|singularity|apptainer|nvcr\.io|/vllm-workspace"
    r"|root@[0-9a-f]{12}\b|cuda[\d.-]{0,6}/compat"
)
# Messages say "if you do not have a GPU" to everyone, so only statements count.
_NO_GPU = (
    r"\b(?:i|we) (?:do not|don'?t) (?:have|own) (?:an? |any )?(?:nvidia|gpu|cuda gpu|graphics card)"
    r"(?! driver| container| toolkit| support)"
    r"|\b(?:computer|machine|laptop|pc|server|host|i|we) (?:ha(?:s|ve) no|with no|without(?: an?)?) "
    r"(?:nvidia (?:gpu|card|graphics)|gpu\b(?! support| driver))"
    r"|\bradeon (?:rx|pro|vii)|\bamd (?:gpu\b|rx ?\d)"
)


def _first(lines: Lines, regex: str) -> int | None:
    return next(map(lines.number, lines.all(regex)), None)


def read_system(lines: Lines, windows_table: bool) -> Iterator[tuple[str, Read]]:
    """`windows_table` says that nvidia-smi's table has the layout of Windows."""
    mac = _first(lines, _MAC)
    # Messages tell everyone what to do if they are in one.
    stated = (match for match in lines.all(_CONTAINER) if not re.search(r"\bif\b", lines.before(match)))
    if container := next(map(lines.number, stated), None):
        yield "container", Read("yes", container, False)
    # Only their folders count: people name Colab as the place where it does work.
    if notebook := _first(lines, r"(?<![\w.])/(?:content|kaggle)/"):
        yield "notebook", Read(True, notebook, False)
    if jetson := _first(lines, r"\bjetson|\btegra\b|\bl4t\b|\bjetpack"):
        yield "jetson", Read(True, jetson, False)
    mac_without_cuda = mac if mac and not lines.has(_CUDA_ON_MAC) else None
    if no_gpu := _first(lines, _NO_GPU) or mac_without_cuda:
        yield "no_gpu", Read("none", no_gpu, False)
    linux = None if mac else _first(lines, _LINUX)
    windows = _first(lines, _WINDOWS)
    if wsl := _first(lines, r"\bwsl2?\b|microsoft-standard"):
        yield "wsl", Read(True, wsl, True)
    elif not linux:
        windows = windows or _first(lines, _WINDOWS_HINT)
    if (windows or windows_table) and not wsl:
        yield "platform", Read("windows-x86_64", windows, True)
    elif arm := _first(lines, "aarch64"):
        yield "platform", Read("linux-aarch64", arm, True)
    elif jetson and not lines.has("x86[_-]64|amd64"):
        yield "platform", Read("linux-aarch64", jetson, False)
    elif linux or wsl:
        yield "platform", Read("linux-x86_64", linux or wsl, False)

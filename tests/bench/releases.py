"""Releases that grow in files. Half are fatbins for two GPUs, and half are per-GPU files of PTX."""

import functools
import io
import struct
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import OUT, STDOUT, Contender, printed_json, verified
from tools import KBUNDLE, Command, ask_kbundle, cached, run

KEPT, DROPPED = 80, 90
FATBIN_MAGIC, FATBIN_PTX = 0xBA55ED50, 1

Files = Iterator[tuple[str, bytes]]


def ptx(kernel: str, sm: int) -> bytes:
    header = f".version 7.8\n.target sm_{sm}\n.address_size 64\n"
    return f"{header}.visible .entry {kernel}()\n{{\nret;\n}}\n".encode()


def _fatbin(kernel: str) -> bytes:
    entries = b""
    for sm in KEPT, DROPPED:
        text = ptx(kernel, sm)
        text += bytes(8 - len(text) % 8)
        fields = FATBIN_PTX, 0x101, 64, len(text), 8, 7, sm, 1
        entries += struct.pack("<HHIQ8xHHI8xQ16x", *fields) + text
    return struct.pack("<IHHQ", FATBIN_MAGIC, 1, 16, len(entries)) + entries


def _files(count: int, is_deep: bool, last_kernel: str) -> Files:
    """A deep release has a level of directories for each digit of a file's number but the last."""
    for n in range(count // 4):
        stem = "/".join(f"{n:05}") if is_deep else str(n)
        yield f"{stem}a.fatbin", _fatbin(f"a{n}")
        yield f"{stem}b.fatbin", _fatbin(last_kernel if n == count // 4 - 1 else f"b{n}")
        for sm in KEPT, DROPPED:
            yield f"{stem}c_sm_{sm}.ptx", ptx(f"c{n}", sm)


def _write_directory(path: Path, files: Files) -> None:
    for name, data in files:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)


def _write_tar(path: Path, files: Files) -> None:
    with tarfile.open(path, "w") as archive:
        for name, data in files:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def _write_zip(path: Path, files: Files) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files:
            archive.writestr(name, data)


SHAPES: dict[str, tuple[str, Callable[[Path, Files], None]]] = {
    "flat directory": ("flat", _write_directory),
    "deep directory": ("deep", _write_directory),
    "tar": ("deep.tar", _write_tar),
    "zip": ("deep.zip", _write_zip),
}


@functools.cache
def _release(shape: str, count: int, last_kernel: str = "old") -> Path:
    name, write = SHAPES[shape]
    files = _files(count, name != "flat", last_kernel)
    path = cached(f"{name}-{count}-{last_kernel}", lambda where: write(where / name, files)) / name
    run([KBUNDLE, "list", "--summary", path])  # It brings the files into the cache.
    return path


def _contender(command: str, shape: str, count: int) -> Contender:
    images, release = count * 3 // 2, _release(shape, count)
    output = OUT / release.name

    def mentions(text: bytes) -> Callable[[], bool]:
        return lambda: STDOUT.read_bytes().count(text) == images

    def covers_both() -> bool:
        return all(printed_json()["release"][f"sm_{sm}"] == "jit" for sm in (KEPT, DROPPED))

    def keeps_one() -> bool:
        kept = [image["target"] for image in ask_kbundle("list", output)["images"]]
        return kept == [f"sm_{KEPT}"] * (images // 2)

    def names_the_change() -> bool:
        return b'"new"' in STDOUT.read_bytes() and len(printed_json()["changes"]) < 10

    jobs: dict[str, tuple[Command, Callable[[], bool]]] = {
        "list": (["--json"], mentions(b'"index"')),
        "show": (["--json"], mentions(b'"index"')),
        "kernels": (["--json"], mentions(b'"name"')),
        "size": (["--json"], lambda: printed_json()["images"] == images),
        "coverage": (["--json"], covers_both),
        "verify": (["--json", "--supports", f"sm_{KEPT}"], lambda: verified(images)),
        "diff": (["--json"], names_the_change),
        "unbundle": (["-o", output], lambda: len(list(output.glob("*/*.ptx"))) == images),
        "report": (["-o", output], lambda: f'"images": {images},' in output.read_text()),
        "prune": (["--keep", f"sm_{KEPT}", "--remove-files", "-o", output], keeps_one),
    }
    words, is_right = jobs[command]
    operands = [release, _release(shape, count, "new")] if command == "diff" else [release]
    line: Command = [KBUNDLE, command, *operands, *words]
    return Contender(f"kbundle, on {count},", [line], is_right, status=int(command == "diff"))


# Commands share the code that walks a release, so few need to meet every shape.
COMMANDS = {
    "flat directory": "list show kernels size coverage verify diff unbundle report prune",
    "deep directory": "list coverage prune",
    "tar": "list diff prune",
    "zip": "list prune",
}

JOBS: dict[str, Callable[[int], Contender]] = {
    f"{command}, files in a {shape}": functools.partial(_contender, command, shape)
    for shape, commands in COMMANDS.items()
    for command in commands.split()
}

"""Jobs that grow in one way each: in images, entries, properties or kernels."""

import functools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import releases
import spirv
from measure import OUT, STDOUT, Contender, verified
from tools import KBUNDLE, WORK, Command, ask_kbundle, cached, empty_directory, run

COUNTS = 1_000, 10_000, 100_000
COMMANDS = "bundle", "link", "verify", "diff"

# Each of these writes payloads that hold the numbered items, and gives the images of a spec.
Images = list[dict[str, Any]]
Maker = Callable[[Path, str, Sequence[int]], Images]


def _item(number: int) -> str:
    return f"item{number}"


def _payload(directory: Path, stem: str, module: bytes) -> str:
    (directory / f"{stem}.spv").write_bytes(module)
    return f"{stem}.spv"


def _many_images(directory: Path, _stem: str, numbers: Sequence[int]) -> Images:
    """Each imports a function from one with half its number, which gives `link` work to do."""
    for n in numbers:
        if not (directory / f"{n}.spv").exists():
            imports = [f"helper{n // 2}"] if n else []
            _payload(directory, str(n), spirv.module([_item(n)], [f"helper{n}"], imports))
    return [{"file": f"{n}.spv"} for n in numbers]


def _many_entries(directory: Path, stem: str, numbers: Sequence[int]) -> Images:
    names = [_item(n) for n in numbers]
    file = _payload(directory, stem, spirv.module([f"from{numbers[0]}"], names))
    return [{"file": file, "entries": [f"from{numbers[0]}", *names]}]


def _many_properties(directory: Path, stem: str, numbers: Sequence[int]) -> Images:
    file = _payload(directory, stem, spirv.module([f"from{numbers[0]}"]))
    return [{"file": file, "properties": {"app": {_item(n): n for n in numbers}}}]


def _many_kernels(directory: Path, stem: str, numbers: Sequence[int]) -> Images:
    return [{"file": _payload(directory, stem, spirv.module([_item(n) for n in numbers]))}]


DIMENSIONS: dict[str, Maker] = {
    "images": _many_images,
    "entries": _many_entries,
    "properties": _many_properties,
    "kernels": _many_kernels,
}


def _specs(dimension: str, count: int) -> Path:
    variants: dict[str, Sequence[int]] = {
        "all": range(count),
        "first-half": range(count // 2),
        "second-half": range(count // 2, count),
        "changed": [*range(count - 1), count],
    }

    def fill(directory: Path) -> None:
        for stem, numbers in variants.items():
            images = DIMENSIONS[dimension](directory, stem, numbers)
            (directory / f"{stem}.json").write_text(json.dumps({"images": images}))

    return cached(f"{dimension}-{count}", fill)


@functools.cache
def _containers(dimension: str, count: int) -> Path:
    """Made anew in each run, since they depend on the kbundle that is measured."""
    directory = empty_directory(WORK / f"own-{dimension}-{count}")
    for spec in _specs(dimension, count).glob("*.json"):
        run([KBUNDLE, "bundle", "--spec", spec, "-o", directory / f"{spec.stem}.kb"])
    return directory


def _holds_all(count: int) -> bool:
    images = ask_kbundle("show", OUT / "x.kb")["images"]
    names = [name for i in images for name in [*i["entries"], *i["properties"].get("app", [])]]
    return sorted(n for n in names if n.startswith("item")) == sorted(map(_item, range(count)))


def _contender(command: str, dimension: str, count: int) -> Contender:
    def kbundle(words: Command, is_right: Callable[[], bool], status: int = 0) -> Contender:
        return Contender(f"kbundle, on {count},", [[KBUNDLE, command, *words]], is_right, status)

    if command == "bundle":
        spec = _specs(dimension, count) / "all.json"
        return kbundle(["--spec", spec, "-o", "x.kb"], lambda: _holds_all(count))
    own = _containers(dimension, count)
    if command == "link":
        halves = own / "first-half.kb", own / "second-half.kb"
        return kbundle([*halves, "-o", "x.kb"], lambda: _holds_all(count))
    if command == "verify":
        images = count if dimension == "images" else 1
        words: Command = ["--json", "--strict", own / "all.kb"]
        return kbundle(words, lambda: verified(images))

    def names_the_change() -> bool:
        text = STDOUT.read_text()
        return _item(count) in text and len(json.loads(text)["changes"]) < 10

    return kbundle(["--json", own / "all.kb", own / "changed.kb"], names_the_change, status=1)


def _ptx_spec(count: int) -> Path:
    def fill(directory: Path) -> None:
        for n in range(count):
            (directory / f"{n}.ptx").write_bytes(releases.ptx(_item(n), 80))
        images = [{"file": f"{n}.ptx"} for n in range(count)]
        (directory / "all.json").write_text(json.dumps({"images": images}))

    return cached(f"ptx-{count}", fill) / "all.json"


def _to_container(command: str, container: str, count: int) -> Contender:
    inputs: Command
    if container == "cuda-fatbin":
        inputs = ["--spec", _ptx_spec(count)]
    elif command == "bundle":
        inputs = ["--spec", _specs("images", count) / "all.json"]
    else:
        inputs = [_containers("images", count) / f"{half}-half.kb" for half in ("first", "second")]
    # Bundles and fatbins are meant to have one image for each target, and there are not so many.
    line: Command = [KBUNDLE, command, *inputs, "--emit", container, "--force", "-o", "x"]

    def is_right() -> bool:
        return f"\n{count} images" in run([KBUNDLE, "list", OUT / "x"])

    return Contender(f"kbundle, on {count},", [line], is_right)


CONTAINERS = {
    "bundle": ("sycl-object", "offload-binary", "cuda-fatbin"),
    "link": ("sycl-object", "offload-bundle"),
}

JOBS: dict[str, Callable[[int], Contender]] = {
    f"{command}, {dimension}": functools.partial(_contender, command, dimension)
    for dimension in DIMENSIONS
    for command in COMMANDS
} | {
    f"{command}, images to {container}": functools.partial(_to_container, command, container)
    for command, containers in CONTAINERS.items()
    for container in containers
}

"""rocSPARSE's code objects as files. LLVM takes them out, so that checks do not rest on kbundle."""

import functools
import json
import re
from collections import defaultdict
from pathlib import Path

from tools import OBJDUMP, READOBJ, ROCSPARSE, Failure, cached, digests, run

IMAGE_COUNT, KERNEL_COUNT = 777, 88137

# The code objects of one bundle by their IDs, such as hipv4-amdgcn-amd-amdhsa--gfx906:xnack-.
Bundle = dict[str, Path]


def _extract(directory: Path) -> None:
    (directory / "lib").symlink_to(ROCSPARSE)
    run([OBJDUMP, "--offloading", "lib"], directory)
    if len(list(directory.glob("lib.*gfx*"))) != IMAGE_COUNT:
        raise Failure(f"{ROCSPARSE} is not the rocSPARSE of Debian 12")


@functools.cache
def bundles() -> list[Bundle]:
    found: dict[int, Bundle] = defaultdict(dict)
    for file in sorted(cached("rocsparse", _extract).glob("lib.*gfx*")):
        _, number, label = file.name.split(".", 2)
        found[int(number)][label] = file
    return [found[number] for number in sorted(found)]


def _size(bundle: Bundle) -> int:
    return sum(file.stat().st_size for file in bundle.values())


def small() -> Bundle:
    return min(bundles(), key=_size)


def big() -> Bundle:
    return max(bundles(), key=_size)


def files() -> list[Path]:
    return [file for bundle in bundles() for file in bundle.values()]


def targets() -> list[str]:
    return sorted(label.split("--")[1] for bundle in bundles() for label in bundle)


def names_in_notes(notes: str) -> list[str]:
    """The kernels in what `llvm-readobj --notes` prints."""
    return sorted(re.findall(r"^    \.name: +(\S+)$", notes, re.MULTILINE))


def _describe(directory: Path) -> None:
    names = names_in_notes(run([READOBJ, "--notes", *files()]))
    if len(names) != KERNEL_COUNT:
        raise Failure(f"{READOBJ} finds {len(names)} kernels, not {KERNEL_COUNT}")
    images = [
        {"file": f"../rocsparse/{file.name}", "bundle": number}
        for number, bundle in enumerate(bundles())
        for file in bundle.values()
    ]
    (directory / "spec.json").write_text(json.dumps({"images": images}))
    (directory / "kernels").write_text("\n".join(names))
    (directory / "digests").write_text("\n".join(digests(files())))


def spec() -> Path:
    return cached("rocsparse-facts", _describe) / "spec.json"


def kernel_names() -> list[str]:
    return spec().with_name("kernels").read_text().split()


def all_digests() -> list[str]:
    return spec().with_name("digests").read_text().split()

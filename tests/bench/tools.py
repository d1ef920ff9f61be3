"""Where the programs and libraries are, and running them without a clock."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]


class Failure(Exception):
    """A tool is missing, has failed, or has given a wrong result."""


def _from_environment(name: str) -> Path:
    return Path(os.environ[name]).absolute()


BUILD = _from_environment("BUILD")
WORK = Path(os.environ.get("BENCH_DIR") or BUILD / "bench").absolute()
KBUNDLE = BUILD / "kbundle"
STOPWATCH = BUILD / "tests/bench/stopwatch"

# tests/support/tools.sh sets these variables.
INTEL = _from_environment("DPCPP") / "bin/compiler"
CUOBJDUMP = _from_environment("CUOBJDUMP")
ROCSPARSE = _from_environment("ROCM_LIBRARIES") / "librocsparse.so.0"
BUNDLER, OBJDUMP, READOBJ = "clang-offload-bundler-22", "llvm-objdump-22", "llvm-readobj-22"
CLANG, PACKAGER, WRAPPER = "clang-22", "llvm-offload-binary-22", "llvm-offload-wrapper-22"


def cuda_library(name: str) -> Path:
    found = sorted(_from_environment("CUDA").glob(f"lib*/lib{name}.so.[0-9]*"))
    if not found:
        raise Failure(f"lib{name} is missing")
    return found[0]


def run(command: Command, directory: Path | None = None) -> str:
    """Gives the standard output."""
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Failure(f"{command[0]} exits with {done.returncode}: {done.stderr[:300]}")
    return done.stdout


def release(name: str) -> Path:
    """Fetches a release of tests/corpus, and gives its directory, or with an ending its package."""
    run([Path(__file__).parent.parent / "corpus/fetch", re.sub(r"\.(conda|deb|tgz)$", "", name)])
    return _from_environment("KBUNDLE_CORPUS") / name


def ask_kbundle(*words: str | Path) -> Any:
    return json.loads(run([KBUNDLE, *words, "--json"]))


def digests(files: Iterable[Path]) -> list[str]:
    """In sorted order, since each tool names its files in its own way."""

    def digest(file: Path) -> str:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    return sorted(map(digest, files))


def cached(name: str, fill: Callable[[Path], object]) -> Path:
    """Gives a directory of inputs, which `fill` makes unless an earlier run has."""
    directory = WORK / "inputs" / name
    if not directory.exists():
        unfinished = empty_directory(directory.with_name(f"{name}.part"))
        fill(unfinished)
        unfinished.rename(directory)
        os.sync()  # or the disk would be busy with these while the clock runs
    return directory


def empty_directory(directory: Path) -> Path:
    if directory.exists():
        shutil.rmtree(directory)
    directory.mkdir(parents=True)
    return directory

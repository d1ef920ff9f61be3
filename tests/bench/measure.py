"""Checks and times the ways of doing one job."""

import json
import shutil
import statistics
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools import STOPWATCH, WORK, Command, Failure, empty_directory

# Commands run here. What they print goes to the file STDOUT.
OUT = WORK / "out"
STDOUT = OUT / "stdout"


@dataclass
class Contender:
    name: str
    commands: Sequence[Command]
    is_right: Callable[[], bool]  # looks at OUT
    status: int = 0
    prepare: Callable[[], object] = lambda: None  # puts into OUT what must be there beforehand


@dataclass
class Result:
    seconds: float
    memory: int  # the highest peak, in bytes
    size: int  # of what was written, in bytes


@dataclass
class Effort:
    """A job is repeated until it has reached either of these."""

    rounds: int
    seconds: float


def printed_json() -> Any:
    return json.loads(STDOUT.read_bytes())


def verified(images: int) -> bool:
    """Whether `verify --json` has passed that many images."""
    report = printed_json()
    return bool(report["ok"] and report["images"] == images)


def _run_command(command: Command, status: int) -> tuple[float, int]:
    program = shutil.which(command[0])
    if not program:
        raise Failure(f"{command[0]} is missing")
    report, stderr = WORK / "report", WORK / "stderr"
    with STDOUT.open("wb") as output, stderr.open("wb") as messages:
        words = [STOPWATCH, report, program, *command[1:]]
        done = subprocess.run(words, cwd=OUT, stdout=output, stderr=messages, check=False)
    if done.returncode != status:
        message = stderr.read_text(errors="replace")[:300]
        raise Failure(f"{command[0]} exits with {done.returncode}: {message}")
    nanoseconds, memory = map(int, report.read_text().split())
    return nanoseconds / 1e9, memory


def _run(contender: Contender) -> Result:
    empty_directory(OUT)
    contender.prepare()
    times, peaks = zip(*(_run_command(each, contender.status) for each in contender.commands))
    size = sum(file.stat().st_size for file in OUT.rglob("*") if not file.is_symlink())
    return Result(sum(times), max(peaks), size)


def _seconds(runs: list[list[Result]]) -> float:
    return sum(result.seconds for results in runs for result in results)


def measure(
    contenders: Sequence[Contender], effort: Effort, inputs_are_warm: bool = False
) -> list[Result]:
    """Contenders take turns. The first round is checked, and only counts if the inputs are warm."""
    runs: list[list[Result]] = [[] for _ in contenders]
    try:
        for results, contender in zip(runs, contenders):
            result = _run(contender)
            if inputs_are_warm:
                results.append(result)
            if not contender.is_right():
                raise Failure(f"{contender.name} gives a wrong result")
        while len(runs[0]) < effort.rounds and _seconds(runs) < effort.seconds:
            for results, contender in zip(runs, contenders):
                results.append(_run(contender))
    finally:
        empty_directory(OUT)
    return [
        Result(
            statistics.median(result.seconds for result in results),
            max(result.memory for result in results),
            max(result.size for result in results),
        )
        for results in runs
    ]

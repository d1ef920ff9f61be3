"""Prints the tables of `make bench`, in Markdown.

ONLY=PATTERN   picks rows by a regular expression, such as 'rocSPARSE' or '^scaling: diff'
ROUNDS=N       timed runs of each contender; without it, 5, or fewer once a row has taken 3 s
BENCH_DIR=DIR  keeps the prepared inputs and takes the outputs ($BUILD/bench); needs 7 GB

The status is 1 if a tool failed or gave a wrong result. A missed goal only shows in its row.
"""

import functools
import math
import os
import re
import sys
from collections.abc import Callable, Iterator

import releases
import scaling
from measure import Contender, Effort, Result, measure
from races import RACES, Peer, Race
from tools import Failure

# What n log n makes of the step from 10,000 to 100,000.
MOST_GROWTH = 12.5
MOST_BYTES_PER_IMAGE = 1500

USUAL_EFFORT = Effort(rounds=5, seconds=3)

Rows = Callable[[Effort], Iterator[list[str]]]


def cost(result: Result) -> str:
    milliseconds = result.seconds * 1000
    digits = 1 if milliseconds < 100 else 0
    return f"{milliseconds:,.{digits}f} ms, {result.memory / 1e6:,.1f} MB"


def verdict(goals: dict[str, bool]) -> str:
    missed = [name for name, holds in goals.items() if not holds]
    return f"**no**: {', '.join(missed)}" if missed else "yes"


def comparison(ours: Result, theirs: Result, peer: Peer, megabytes: int) -> list[str]:
    speedup = theirs.seconds / ours.seconds
    ratios, goals = [f"{speedup:.2f}×"], [f"{peer.speedup:g}×"]
    holds = {"time": speedup >= peer.speedup, "memory": ours.memory <= megabytes * 1e6}
    if peer.growth is not None:
        growth = ours.size / theirs.size - 1
        ratios.append(f"size {growth:+.1%}")
        goals.append(f"size {peer.growth:+.0%}")
        holds["size"] = growth <= peer.growth
    goals.append(f"{megabytes} MB")
    peer_cell = f"{peer.contender.name}: {cost(theirs)}"
    return [cost(ours), peer_cell, ", ".join(ratios), ", ".join(goals), verdict(holds)]


def race_rows(prepare: Callable[[], Race], effort: Effort) -> Iterator[list[str]]:
    race = prepare()
    contenders = [race.ours, *(peer.contender for peer in race.peers)]
    ours, *others = measure(contenders, Effort(effort.rounds * race.repeats, effort.seconds))
    for peer, theirs in zip(race.peers, others):
        yield comparison(ours, theirs, peer, race.megabytes)


def scaling_rows(
    name: str, contender: Callable[[int], Contender], effort: Effort
) -> Iterator[list[str]]:
    results = measure([contender(n) for n in scaling.COUNTS], effort, inputs_are_warm=True)
    steps = list(zip(results, results[1:]))
    time = max(large.seconds / small.seconds for small, large in steps)
    memory = max(large.memory / small.memory for small, large in steps)
    holds = {"time": time <= MOST_GROWTH, "memory": memory <= MOST_GROWTH}
    if ", images" in name:
        each = results[-1].memory / scaling.COUNTS[-1]
        holds[f"{each:,.0f} bytes for each image"] = each <= MOST_BYTES_PER_IMAGE
    yield [*map(cost, results), f"{time:.1f}×, {memory:.1f}×", verdict(holds)]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cell.replace("|", r"\|") for cell in cells), "|", flush=True)


def print_table(titles: list[str], jobs: dict[str, Rows], effort: Effort) -> bool:
    """Tells whether every job could be measured."""
    succeeded = True
    if jobs:
        print_row(*titles)
        print("|---" * len(titles) + "|")
    for name, rows in jobs.items():
        try:
            for cells in rows(effort):
                print_row(name, *cells)
        except (Failure, OSError) as failure:
            print_row(name, "**failed**: " + " ".join(str(failure).split()))
            succeeded = False
    if jobs:
        print()
    return succeeded


def main() -> int:
    rounds = os.environ.get("ROUNDS")
    if rounds and not re.fullmatch("[1-9][0-9]*", rounds):
        sys.exit(f"ROUNDS must be a number from 1, not '{rounds}'")
    effort = Effort(int(rounds), math.inf) if rounds else USUAL_EFFORT
    try:
        only = re.compile(os.environ.get("ONLY", ""), re.IGNORECASE)
    except re.error as error:
        sys.exit(f"ONLY is not a regular expression: {error}")

    races: dict[str, Rows] = {
        name: functools.partial(race_rows, prepare)
        for name, prepare in RACES.items()
        if only.search(name)
    }
    growing: dict[str, Rows] = {
        name: functools.partial(scaling_rows, name, contender)
        for name, contender in (scaling.JOBS | releases.JOBS).items()
        if only.search(f"scaling: {name}")
    }
    if not races and not growing:
        sys.exit(f"ONLY picks no row; the rows are: {'; '.join(RACES)}; scaling: COMMAND, WHAT")

    race_titles = ["Work", "kbundle", "Peer", "Faster by", "Goal", "Holds"]
    counts = [f"{count:,}" for count in scaling.COUNTS]
    goal = f"At most {MOST_GROWTH}×, and {MOST_BYTES_PER_IMAGE / 1000} KB an image"
    growth_titles = ["Scaling", *counts, "Steepest step", goal]
    raced = print_table(race_titles, races, effort)
    grown = print_table(growth_titles, growing, effort)
    return 0 if raced and grown else 1


if __name__ == "__main__":
    sys.exit(main())

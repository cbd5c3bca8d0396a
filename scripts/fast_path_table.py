"""Turns what -verbose says of a GPU's fast paths into a table of their gains."""

import re
from collections import defaultdict
from dataclasses import dataclass

from kernel_table import markdown_table

LINE = re.compile(
    r"^Fast path (\S+): (not )?taken, (?:([0-9.]+) ms against ([0-9.]+) ms|as (.*))$", re.MULTILINE
)


@dataclass(frozen=True)
class Outcome:
    path: str
    taken: bool
    fast_ms: float
    plain_ms: float
    fault: str


def read_outcomes(log: str) -> list[Outcome]:
    """One for each contest, however many runs have printed it."""
    outcomes: dict[str, Outcome] = {}
    for name, refused, fast, plain, fault in LINE.findall(log):
        outcome = Outcome(name.partition(",")[0], not refused, float(fast or 0), float(plain or 0), fault)
        outcomes.setdefault(name, outcome)
    return list(outcomes.values())


def format_paths(outcomes: list[Outcome]) -> str:
    """A path that holds a contest for each layer has one row, with the sums."""
    by_path = defaultdict(list)
    for outcome in outcomes:
        by_path[outcome.path].append(outcome)
    rows: list[tuple[str, ...]] = [("path", "taken", "ms without", "ms as chosen", "gain", "fault")]
    for path, contests in by_path.items():
        plain = sum(contest.plain_ms for contest in contests)
        chosen = sum(contest.fast_ms if contest.taken else contest.plain_ms for contest in contests)
        figures = (f"{plain:.3f}", f"{chosen:.3f}", f"{plain / chosen:.2f}x") if chosen else ("", "", "")
        taken = f"{sum(contest.taken for contest in contests)} of {len(contests)}"
        rows.append((path, taken, *figures, max(contest.fault for contest in contests)))
    return markdown_table(rows)

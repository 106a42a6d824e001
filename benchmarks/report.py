"""Print each result of a run, and check it against its target."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple


class Target(NamedTuple):
    limit: float
    is_maximum: bool

    def __str__(self) -> str:
        return f"at {'most' if self.is_maximum else 'least'} {self.limit:,g}"

    def is_met(self, value: float) -> bool:
        return value <= self.limit if self.is_maximum else value >= self.limit


def build_max_target(limit: float) -> Target:
    return Target(limit, is_maximum=True)


def build_min_target(limit: float) -> Target:
    return Target(limit, is_maximum=False)


@dataclass
class Report:
    missed_targets: list[str] = field(default_factory=list)
    _heading: str = ""
    _start_time: float = field(default_factory=time.monotonic)

    @property
    def elapsed_time(self) -> str:
        """The time since the start of the run, as minutes and seconds."""
        return "{}:{:02}".format(*divmod(round(time.monotonic() - self._start_time), 60))

    def print_heading(self, text: str) -> None:
        self._heading = text
        print(f"\n## [{self.elapsed_time}] {text}", flush=True)

    def add_result(
        self, name: str, value: float, unit: str, target: Target | None = None, note: str = ""
    ) -> None:
        status = ""
        if target:
            status = f"{'ok' if target.is_met(value) else 'MISSED'}, {target}"
            if not target.is_met(value):
                self.missed_targets.append(
                    f"{self._heading}: {name}: {format_number(value)} {unit}, {target}"
                )
        line = f"{name:<52} {format_number(value):>9} {unit:<12} {status:<24} {note}"
        print(line.rstrip(), flush=True)


def format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def compute_percentile(values: list[float], fraction: float) -> float:
    return sorted(values)[min(int(fraction * len(values)), len(values) - 1)]

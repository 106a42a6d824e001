"""The progress and the outcome of an import or an update."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from models.tennis.types import Tour
from scrapers.files.table import RowIssue


class ReportedIssue(NamedTuple):
    file_label: str
    issue: RowIssue


class TourTotals(NamedTuple):
    match_count: int
    added_count: int
    """The change in `match_count`; negative if matches were removed."""
    player_count: int


@dataclass(slots=True)
class ImportReport:
    """The outcome of an import or an update."""

    file_count: int = 0
    row_count: int = 0
    unchanged_file_count: int = 0
    tour_totals: dict[Tour, TourTotals] = field(default_factory=dict)
    added_odds_count: int | None = None
    """None if no odds file was read."""
    rejected_rows: list[ReportedIssue] = field(default_factory=list)
    repaired_rows: list[ReportedIssue] = field(default_factory=list)
    new_players: list[ReportedIssue] = field(default_factory=list)
    """The first row of each player who had no id."""
    skipped_files: dict[str, str] = field(default_factory=dict)
    """The reason, by file label, for each file that contains no results or odds."""
    file_errors: dict[str, str] = field(default_factory=dict)
    """The error message, by file label, for each rejected file."""

    def add_report(self, other: ImportReport) -> None:
        """Add the files and the issues of `other`, but not its `tour_totals`."""
        self.file_count += other.file_count
        self.row_count += other.row_count
        self.unchanged_file_count += other.unchanged_file_count
        if other.added_odds_count is not None:
            self.added_odds_count = (self.added_odds_count or 0) + other.added_odds_count
        self.rejected_rows += other.rejected_rows
        self.repaired_rows += other.repaired_rows
        self.new_players += other.new_players
        self.skipped_files |= other.skipped_files
        self.file_errors |= other.file_errors

    def add_issues(
        self, file_label: str, rejected_rows: Iterable[RowIssue], repaired_rows: Iterable[RowIssue]
    ) -> None:
        self.rejected_rows += [ReportedIssue(file_label, issue) for issue in rejected_rows]
        self.repaired_rows += [ReportedIssue(file_label, issue) for issue in repaired_rows]


class ProgressReporter(Protocol):
    def start_stage(self, description: str, total: float) -> None: ...

    def advance_stage(self, amount: float) -> None: ...


class NullProgressReporter:
    def start_stage(self, description: str, total: float) -> None:
        pass

    def advance_stage(self, amount: float) -> None:
        pass


NO_PROGRESS = NullProgressReporter()

"""Recompute the backtest tables of docs/accuracy.md and the bundled summaries."""

import argparse
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from sqlalchemy import Connection

from app.backtest.final_scores import MARKETS_TITLE
from app.backtest.in_play import ScoreDetail, run_in_play_backtest
from app.backtest.options import BacktestOptions
from app.backtest.pre_match import run_pre_match_backtest
from app.backtest.report import BacktestReport, format_estimate
from app.backtest.set_calibration import FAVOURITES_TITLE, SLOPES_TITLE
from app.backtest.summaries import BUNDLED_SUMMARIES_PATH, merge_summaries
from app.storage.schema import open_database
from benchmarks.elo_claims import evaluate_elo_claims
from models.evaluation.calibration import ForecastMetrics
from models.parameters.store import ParameterStore
from models.tennis.types import ModelName, Tour
from scrapers.files.points import read_points_file

PAGE_PATH = Path(__file__).parents[1] / "docs" / "accuracy.md"
MODELS = tuple(ModelName)
PRE_MATCH_OPTIONS = BacktestOptions(
    MODELS,
    ParameterStore(),
    date(2024, 1, 1),
    date(2025, 12, 31),
    frozenset(("team", "challenger", "itf", "qualifying")),
)
IN_PLAY_OPTIONS = BacktestOptions(
    MODELS, ParameterStore(), date(2014, 1, 1), date(2015, 12, 31), best_of=3
)
LISTED_MEASURES = re.compile(
    r"mean games|over (22|36)\.5|tiebreak|straight| [23]-0 |3: .*-4\.5|5: .*-6\.5"
)
"""The rows of the backtest's table of totals, set scores and handicaps that the page shows."""

type Rows = list[Sequence[str]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("database", help="the URL of a database that holds the results")
    parser.add_argument("points", type=Path, help="the directory of the point-by-point files")
    parser.add_argument("parameters", type=Path, help="the directory of parameters fitted to 2021")
    options = parser.parse_args()
    with open_database(options.database) as database, database.read() as connection:
        bundled_reports, tables = run_backtests(connection, options.points, options.parameters)
    summaries = [summary for report in bundled_reports for summary in report.summaries]
    BUNDLED_SUMMARIES_PATH.write_text(
        merge_summaries(BUNDLED_SUMMARIES_PATH, summaries), encoding="utf-8"
    )
    page = PAGE_PATH.read_text(encoding="utf-8")
    for name, rows in tables.items():
        page = replace_table_rows(page, name, rows)
    PAGE_PATH.write_text(page, encoding="utf-8")


def run_backtests(
    connection: Connection, points: Path, parameters_2021: Path
) -> tuple[list[BacktestReport], dict[str, Rows]]:
    """Return the backtests to bundle, and the rows of each table of the page by name."""
    files = {
        tour: read_points_file(points / f"pbp_matches_{tour}_main_archive.csv") for tour in Tour
    }

    def run_in_play(
        tour: Tour, options: BacktestOptions, detail: ScoreDetail = ScoreDetail.POINTS
    ) -> BacktestReport:
        return run_in_play_backtest(connection, files[tour], tour, options, detail)

    pre_match = {
        tour.upper(): run_pre_match_backtest(connection, tour, PRE_MATCH_OPTIONS) for tour in Tour
    }
    in_play = {tour.upper(): run_in_play(tour, IN_PLAY_OPTIONS) for tour in Tour}
    best_of_five = {"ATP, best of five": run_in_play(Tour.ATP, replace(IN_PLAY_OPTIONS, best_of=5))}
    games_only_reports = {
        f"{tour.upper()}, {label}": run_in_play(tour, IN_PLAY_OPTIONS, detail)
        for label, detail in (
            ("games only", ScoreDetail.GAMES),
            ("games, no server", ScoreDetail.GAMES_WITHOUT_SERVER),
        )
        for tour in Tour
    }
    in_2015 = replace(IN_PLAY_OPTIONS, start=date(2015, 1, 1), best_of=None)
    reports_2015 = {tour.upper(): run_in_play(tour, in_2015) for tour in Tour}
    slam_options = BacktestOptions(
        MODELS, ParameterStore(parameters_2021), date(2022, 1, 1), date(2024, 12, 31)
    )
    slams = {
        f"{tour.upper()}, Slams of 2022-24": run_in_play_backtest(
            connection,
            read_points_file(points / f"pbp_slams_{tour}_2020_2024.csv"),
            tour,
            slam_options,
            ScoreDetail.POINTS,
        )
        for tour in Tour
    }
    from_scores = {f"{tour}, set scores of 2024-25": item for tour, item in pre_match.items()}
    by_set = in_play | best_of_five | slams | from_scores
    claim_options = replace(PRE_MATCH_OPTIONS, start=IN_PLAY_OPTIONS.start)
    claims = [dict(evaluate_elo_claims(connection, tour, claim_options)) for tour in Tour]
    return [*pre_match.values(), *in_play.values()], {
        "pre-match": list(_format_overall_rows(pre_match)),
        "in-play": list(_format_overall_rows(in_play | best_of_five | games_only_reports | slams)),
        "by-set": [_format_set_row(name, report) for name, report in by_set.items()],
        "lengths": [
            (f"{tour}, {measure}", predicted, observed + _mark_outlier(is_within == "yes"))
            for tour, report in pre_match.items()
            for measure, _, predicted, observed, is_within in _get_rows(report, MARKETS_TITLE)
            if LISTED_MEASURES.search(measure)
        ],
        "calibration": list(_format_calibration_rows([*pre_match.values(), *in_play.values()])),
        "elo-claims": [(claim, *(item[claim] for item in claims)) for claim in claims[0]],
        "check-2015": [
            (tour, *map(_format_bucket_check, report.summaries[0].models.values()))
            for tour, report in reports_2015.items()
        ],
    }


def _format_overall_rows(backtests: dict[str, BacktestReport]) -> Iterator[Sequence[str]]:
    for name, report in backtests.items():
        models = report.summaries[0].models
        for (model, metrics), table_row in zip(models.items(), report.tables[0].rows, strict=True):
            yield (
                f"{name} ({metrics.matches:,})" if model is MODELS[0] else "",
                f"`{model}`",
                format_estimate(metrics.log_loss),
                table_row[-1],
                f"{metrics.brier.value:.4f}",
                f"{metrics.accuracy.value:.1%}",
                f"{metrics.calibration_error:.4f}",
            )


def _format_calibration_rows(backtests: Iterable[BacktestReport]) -> Iterator[Sequence[str]]:
    """Yield the favourite's buckets only; the other half mirrors them."""
    columns = (item.summaries[0].models[ModelName.NETCORD].buckets for item in backtests)
    for buckets in zip(*columns, strict=True):
        if buckets[0].start >= 0.5:
            cells = (
                f"{bucket.predicted:.1%} / {bucket.observed.value:.1%}"
                + _mark_outlier(bucket.is_within_interval)
                for bucket in buckets
            )
            yield f"{buckets[0].start:.0%} to {buckets[0].end:.0%}", *cells


def _format_set_row(name: str, report: BacktestReport) -> Sequence[str]:
    slopes = {label: slope for label, _, slope in _get_rows(report, SLOPES_TITLE)}
    favourites = (
        f"{predicted} / {observed.split()[0]}" + _mark_outlier(is_within == "yes")
        for _, _, predicted, observed, is_within in _get_rows(report, FAVOURITES_TITLE)
    )
    return (
        name,
        slopes["set 1"].split()[0],
        slopes["set 2"].split()[0],
        slopes["deciding set"],
        *favourites,
    )


def _get_rows(report: BacktestReport, title: str) -> Sequence[Sequence[str]]:
    return next(table.rows for table in report.tables if table.title.startswith(title))


def _mark_outlier(is_within_interval: bool) -> str:
    return "" if is_within_interval else " †"


def _format_bucket_check(metrics: ForecastMetrics) -> str:
    within_count = sum(bucket.is_within_interval for bucket in metrics.buckets)
    return f"{within_count} of {len(metrics.buckets)} ({metrics.calibration_error:.4f})"


def replace_table_rows(page: str, name: str, rows: Rows) -> str:
    """Replace the body of the table that follows the comment `<!-- name -->`."""
    body = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    table = rf"(<!-- {name} -->\n\|.*\n\|.*\n)(?:\|.*\n)*"
    page, match_count = re.subn(table, lambda header: header[1] + body, page)
    if not match_count:
        raise SystemExit(f"{PAGE_PATH} has no table marked {name}")
    return page


if __name__ == "__main__":
    main()

"""The bundled summaries equal the output of the commands in docs/accuracy.md."""

import re
import shlex
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from app.backtest.summaries import load_bundled_summaries, read_summaries
from app.cli.main import cli
from app.jobs.import_files import import_paths
from app.storage.schema import open_database
from models.tennis.types import Phase
from tests.support.reference import PROJECT_ROOT

ACCURACY_PAGE_TEXT = (PROJECT_ROOT / "docs" / "accuracy.md").read_text(encoding="utf-8")
COMMANDS = re.findall(
    r"^netcord (backtest --(?:tour|points) .* --to .*)$", ACCURACY_PAGE_TEXT, re.MULTILINE
)
DOCUMENTED_LOG_LOSSES = [
    float(number) for number in re.findall(r"` \| (0\.\d{4}) \(", ACCURACY_PAGE_TEXT)
]
OUTDATED_MESSAGE = "the models have changed: see 'Measuring again' in docs/accuracy.md"


def test_accuracy_page_has_command_and_figures_of_each_bundled_summary():
    assert len(COMMANDS) == len(load_bundled_summaries())
    for summary in load_bundled_summaries():
        for metrics in summary.models.values():
            assert f"{metrics.matches:,}" in ACCURACY_PAGE_TEXT
            assert (
                min(
                    abs(metrics.log_loss.value - documented) for documented in DOCUMENTED_LOG_LOSSES
                )
                < 6e-5
            )


def run_documented_command(command, reference_directory, database_url, output_path):
    arguments = [
        argument.replace("$POINTS", str(reference_directory / "data/points"))
        for argument in shlex.split(command)
    ]
    CliRunner().invoke(
        cli,
        [*arguments, "--summary", str(output_path)],
        env={"NETCORD_DATABASE_URL": database_url},
        catch_exceptions=False,
    )
    return read_summaries(output_path)


def assert_metrics_equal(metrics, forecast_count, log_loss):
    assert metrics.forecasts == forecast_count, OUTDATED_MESSAGE
    assert metrics.log_loss.value == pytest.approx(log_loss, abs=1e-4), OUTDATED_MESSAGE


@pytest.mark.parametrize(
    ("command", "forecast_count", "log_loss"),
    [(COMMANDS[0], 5270, 0.58156), (COMMANDS[-1], 654_641, 0.4852)],
    ids=["atp-pre-match", "wta-in-play"],
)
def test_documented_command_on_standard_history_gives_recorded_log_loss(
    command, forecast_count, log_loss, reference_directory, reference_database_url, tmp_path
):
    """Detects a change to `netcord` without the full history, which takes minutes to import."""
    (summary,) = run_documented_command(
        f"{command} --model netcord",
        reference_directory,
        reference_database_url,
        tmp_path / "summary.json",
    )
    assert_metrics_equal(summary.models["netcord"], forecast_count, log_loss)


def test_bundled_summaries_have_documented_order_and_full_history_reproduces_them(
    is_full_run, reference_directory, sqlite_url, tmp_path
):
    bundled = load_bundled_summaries()
    for command, summary in zip(COMMANDS, bundled, strict=True):
        assert summary.tour in command
        assert ("--points" in command) == (summary.phase is Phase.IN_PLAY)
    if is_full_run:
        paths = [reference_directory / "data" / name for name in ("results", "lower_levels")]
        with open_database(sqlite_url) as database:
            import_paths(database, paths, datetime.now(UTC))
        for index, (command, expected) in enumerate(zip(COMMANDS, bundled, strict=True)):
            (measured,) = run_documented_command(
                command, reference_directory, sqlite_url, tmp_path / f"{index}.json"
            )
            assert measured.title == expected.title
            for model, metrics in expected.models.items():
                assert_metrics_equal(
                    measured.models[model], metrics.forecasts, metrics.log_loss.value
                )

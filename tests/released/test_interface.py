from tests.released.interface import list_public_interface, number_csv_columns
from tests.support.feeds.polling import build_source_settings
from tests.support.feeds.server import FeedServer
from tests.support.server import create_test_client

LOVE_SET = "SSSS;RRRR;SSSS;RRRR;SSSS;RRRR"


def list_command_csv_columns(release, directory):
    points_path, results_path = directory / "points.csv", directory / "results.csv"
    # The players and date of the last final in the released results.
    points_path.write_text(
        "date,tour,server1,server2,winner,pbp\n"
        f"2025-06-08,ATP,Jonas Juxoss,Kasimir Kestrow,1,{LOVE_SET}.{LOVE_SET}\n"
    )
    results_path.write_text(
        "tourney_name,tourney_date,surface,winner_name,loser_name,score,round\n"
        "Testville,20250609,Hard,Arvo Quillow,Bruno Zarnet,6-4 6-4,F\n"
    )
    arguments_by_subject = {
        "csv backtest --out": ("backtest", "--tour", "atp", "--from", "2025-06-02", "--out"),
        "csv backtest --points --out": ("backtest", "--points", points_path, "--out"),
        "csv import --report": ("import", results_path, "--tour", "atp", "--report"),
    }
    columns = {}
    for subject, arguments in arguments_by_subject.items():
        release.run_command(*arguments, directory / "output.csv")
        columns[subject] = number_csv_columns((directory / "output.csv").read_text("utf-8"))
    return columns


def test_no_released_route_field_column_setting_option_or_metric_is_removed(
    release, clock, released_priors, tmp_path
):
    match_id = release.read_json("continuation.json")["polled_match"]["id"]
    with (
        # The metrics of sources have samples only if a source is enabled.
        FeedServer("kalshi") as kalshi,
        create_test_client(
            release.database_url, data_dir=release.data_directory, **build_source_settings(kalshi)
        ) as client,
    ):
        current = list_public_interface(client, match_id)
    current |= list_command_csv_columns(release, tmp_path)

    released = release.read_json("interface.json")
    released["route GET /"].remove(
        "since"
    )  # Only the board's own script sent it. It is now ignored.
    assert sorted(released.keys() - current.keys()) == []
    removed = {subject: set(names) - set(current[subject]) for subject, names in released.items()}
    assert {subject: names for subject, names in removed.items() if names} == {}

"""Time name resolution, and measure the search's tolerance of typing errors."""

import time
from collections.abc import Callable
from contextlib import suppress
from random import Random
from statistics import median

from app.ratings.snapshot import load_bundled_players
from benchmarks.report import Report, build_max_target, build_min_target
from models.domain.observation import Competitor
from models.domain.results import Player
from models.errors import InputError
from models.names.player_index import PlayerIndex
from tests.models.names.name_styles import add_typing_error, format_initials

SAMPLE_COUNT = 1_000


def time_names(report: Report, rng: Random) -> None:
    """Resolve each sampled player once per style, so that no call is answered from a cache."""
    report.print_heading("Names")
    all_players = list(load_bundled_players())
    index, players = PlayerIndex(all_players), rng.sample(all_players, SAMPLE_COUNT)
    found_ids = set()

    def resolve_initials(player: Player) -> None:
        assert player.last_played is not None
        index.resolve_competitor(
            Competitor(format_initials(player)), player.tour, player.last_played
        )

    def find_typed_name(player: Player) -> None:
        with suppress(InputError):
            index.find_player(player.name)

    def search_with_error(player: Player) -> None:
        if player in index.search_players(add_typing_error(player.name, rng), limit=3):
            found_ids.add(player.id)

    def measure_median_ms(function: Callable[[Player], None]) -> float:
        durations = []
        for player in players:
            start_time = time.perf_counter()
            function(player)
            durations.append(time.perf_counter() - start_time)
        return 1e3 * median(durations)

    for name, function, target in (
        ("resolve a source's `Surname G.`", resolve_initials, build_max_target(1)),
        ("resolve a typed full name", find_typed_name, build_max_target(1)),
        ("search with one typing error", search_with_error, None),
    ):
        report.add_result(name, measure_median_ms(function), "ms", target, "median")
    report.add_result(
        "right player in the first three results",
        100 * len(found_ids) / len(players),
        "%",
        build_min_target(95),
        f"{len(players):,} of {len(all_players):,} players",
    )

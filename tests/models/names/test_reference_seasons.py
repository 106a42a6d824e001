"""Name and event resolution on real seasons. Run with -s to print the figures of the docs."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from itertools import groupby

import pytest

from models.domain.observation import Competitor, TournamentInfo
from models.events.calendar import EventCalendar, build_editions
from models.events.rules import QUALIFYING_ROUNDS
from models.names.player_index import PlayerIndex
from models.names.spelling import tokenize_name
from models.tennis.types import Level, Tour
from tests.models.names.name_styles import NAME_STYLES

pytestmark = pytest.mark.slow

START_OF_2025 = date(2025, 1, 1)
START_OF_2026 = date(2026, 1, 1)
MINOR_LEVELS = (Level.CHALLENGER, Level.ITF)
INITIALS_STYLES = ("initials, country", "initials only")


@dataclass
class ResolutionCounts:
    """`total` and `correct` are keyed by circuit; `wrong` by (player, spelling, result)."""

    total: Counter = field(default_factory=Counter)
    correct: Counter = field(default_factory=Counter)
    wrong: Counter = field(default_factory=Counter)

    def compute_accuracy(self, circuit):
        return self.correct[circuit] / self.total[circuit]

    def add_appearances(self, appearances, player_index, players_by_id, style):
        """Resolve each appearance. For a player not in `player_index`, no player is correct."""
        for (player_id, match_date, circuit, is_main_draw), count in appearances.items():
            player = players_by_id[player_id]
            competitor = NAME_STYLES[style](player)
            # Only Flashscore, which writes initials, always reports the draw.
            is_main_draw &= competitor.name.endswith(".")
            resolved = player_index.resolve_competitor(
                competitor, player.tour, match_date, is_main_draw=is_main_draw
            ).player
            self.total[circuit] += count
            if resolved == player_index.get_player(player_id):
                self.correct[circuit] += count
            elif resolved is not None:
                self.wrong[player.name, competitor.name, resolved.name] += count

    def __str__(self):
        accuracies = ", ".join(
            f"{circuit} {self.compute_accuracy(circuit):.2%} of {count:,}"
            for circuit, count in sorted(self.total.items())
        )
        return f"{accuracies}; wrong {self.wrong.total()} {list(self.wrong)}"


def count_appearances(results):
    """Count matches by (player id, event start, circuit, is_main_draw)."""
    return Counter(
        (
            player_id,
            result.event_start,
            "challenger" if result.level in MINOR_LEVELS else "tour",
            result.level not in (*MINOR_LEVELS, Level.TEAM)
            and result.round not in QUALIFYING_ROUNDS,
        )
        for result in results
        for player_id in (result.winner_id, result.loser_id)
    )


def iterate_months(results, players_by_id):
    """Yield the results of each month from 2025, with an index of earlier months' players."""
    careers = {}
    for month, group in groupby(results, key=lambda result: result.event_start.replace(day=1)):
        month_results = list(group)
        if month >= START_OF_2025:
            player_index = PlayerIndex(
                replace(players_by_id[player_id], last_played=last_played, matches=count, rank=rank)
                for player_id, (last_played, count, rank) in careers.items()
            )
            yield player_index, month_results
        for result in month_results:
            for player_id, rank in (
                (result.winner_id, result.winner_rank),
                (result.loser_id, result.loser_rank),
            ):
                _, match_count, previous_rank = careers.get(player_id, (None, 0, None))
                careers[player_id] = (result.date, match_count + 1, rank or previous_rank)


@pytest.fixture(scope="module")
def players_by_id(reference_results):
    return {player.id: player for _, players in reference_results.values() for player in players}


@pytest.fixture(scope="module")
def player_index(players_by_id):
    return PlayerIndex(players_by_id.values())


@pytest.fixture(scope="module")
def appearances_by_tour(reference_results):
    return {
        tour: count_appearances(result for result in results if result.date >= START_OF_2025)
        for tour, (results, _) in reference_results.items()
    }


@pytest.fixture(scope="module")
def calendar_before_2026(reference_results):
    return EventCalendar(
        edition
        for tour, (results, _) in reference_results.items()
        for edition in build_editions((r for r in results if r.event_start < START_OF_2026), tour)
    )


@pytest.mark.parametrize("style", NAME_STYLES)
def test_names_since_2025_resolve_without_wrong_player(
    appearances_by_tour, player_index, players_by_id, style
):
    combined = ResolutionCounts()
    for tour, appearances in appearances_by_tour.items():
        counts = ResolutionCounts()
        counts.add_appearances(appearances, player_index, players_by_id, style)
        print(f"\n{tour}, {style}: {counts}")
        assert not counts.wrong
        # Wang Xinyu and Wang Xiyu together have 1% of the WTA appearances.
        min_accuracy = 0.98 if tour is Tour.WTA and style in INITIALS_STYLES else 0.99
        assert counts.compute_accuracy("tour") >= min_accuracy
        assert counts.compute_accuracy("challenger") >= 0.97
        combined.total += counts.total
        combined.correct += counts.correct
    print(f"both tours, {style}: {combined}")
    assert combined.compute_accuracy("tour") >= 0.99


@pytest.mark.parametrize("tour", Tour)
def test_newcomer_never_resolves_to_known_player(reference_results, players_by_id, tour):
    results, _ = reference_results[tour]
    styles = [style for style in NAME_STYLES if style != "one name omitted"]
    counts_by_style = {style: ResolutionCounts() for style in styles}
    for player_index, month_results in iterate_months(results, players_by_id):
        appearances = count_appearances(month_results)
        for style, counts in counts_by_style.items():
            counts.add_appearances(appearances, player_index, players_by_id, style)
    for style, counts in counts_by_style.items():
        print(f"\n{tour}, {style}, from earlier months: {counts}")
        assert not counts.wrong
        assert counts.compute_accuracy("tour") >= 0.97


def test_captured_espn_names_resolve_to_players_with_same_words(reference_directory, player_index):
    appearances = {
        (match["date"][:10], grouping["grouping"]["slug"], side["athlete"]["displayName"])
        for path in (reference_directory / "feeds" / "espn").glob("scoreboard_*")
        for event in json.loads(path.read_bytes())["events"]
        for grouping in event["groupings"]
        for match in grouping["competitions"]
        for side in match["competitors"]
        if "athlete" in side and side["athlete"]["displayName"] != "TBD"
    }
    players_by_name = {}
    for iso_date, draw, name in appearances:
        tour = Tour.WTA if draw.startswith("womens") else Tour.ATP
        match_date = date.fromisoformat(iso_date)
        resolution = player_index.resolve_competitor(Competitor(name), tour, match_date)
        players_by_name[name] = resolution.player
    rated = {name: player for name, player in players_by_name.items() if player}
    unrated = sorted(players_by_name.keys() - rated.keys())
    print(f"\nESPN: {len(rated)} of {len(players_by_name)}; unrated: {unrated}")
    assert len(rated) >= 0.97 * len(players_by_name) > 100
    for name, player in rated.items():
        assert all(word in "".join(tokenize_name(player.name)) for word in tokenize_name(name))


def find_wrong_conditions(calendar, results, levels, reported_level=None):
    """Return the number of events in 2026, and the conditions with a wrong surface or best-of."""
    results_by_event = {
        result.event_id: result
        for result in results
        if result.event_start >= START_OF_2026
        and result.level in levels
        and result.round not in QUALIFYING_ROUNDS
    }
    wrong = []
    for result in results_by_event.values():
        conditions = calendar.resolve_conditions(
            TournamentInfo(result.tournament, level=reported_level),
            Tour.ATP,
            result.event_start + timedelta(days=2),
        )
        if (conditions.surface, conditions.format.best_of) != (result.surface, result.best_of):
            wrong.append(conditions)
    return len(results_by_event), wrong


def test_earlier_seasons_predict_surface_and_best_of_in_2026(
    reference_results, calendar_before_2026
):
    results, _ = reference_results[Tour.ATP]
    levels = set(Level) - {Level.TEAM, Level.CHALLENGER}
    event_count, wrong = find_wrong_conditions(calendar_before_2026, results, levels)
    print(f"\nATP 2026: {event_count - len(wrong)} of {event_count}")
    assert event_count == 43
    assert len(wrong) <= 1


def test_wrong_challenger_surfaces_are_marked_as_assumed(reference_results, calendar_before_2026):
    results, _ = reference_results[Tour.ATP]
    event_count, wrong = find_wrong_conditions(
        calendar_before_2026, results, {Level.CHALLENGER}, Level.CHALLENGER
    )
    print(f"\nChallengers 2026: {event_count - len(wrong)} of {event_count}")
    assert len(wrong) <= 0.1 * event_count
    assert all("surface" in conditions.assumed for conditions in wrong)

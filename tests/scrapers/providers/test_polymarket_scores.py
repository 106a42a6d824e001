from dataclasses import replace
from datetime import UTC, datetime, timedelta

import orjson
import pytest

from models.tennis.notation import Scoreline
from models.tennis.types import Level, Status, Tour
from scrapers.errors import ParseError
from scrapers.providers.polymarket.catalogue import Resolution, parse_events
from scrapers.providers.polymarket.match import CATALOGUE_CACHE_TTL, PolymarketMatch
from scrapers.providers.polymarket.scores import parse_sports_frames
from tests.support.feeds.polling import open_polled_feed, open_source
from tests.support.feeds.polymarket import render_market, render_sports_frame
from tests.support.feeds.server import FeedServer
from tests.support.feeds.states import SCHEDULED_MATCH, STATES, get_only_observation, offset_now

NOW = datetime.now(UTC)
TTL = timedelta(seconds=120)
ENDED = {"period": "FT", "status": "finished", "live": False, "ended": True}


def parse_market(state, **event_fields):
    record = render_market(state)
    record["events"][0] |= event_fields
    (market,) = parse_events(orjson.dumps([record])).items
    return market


def create_match(state=SCHEDULED_MATCH):
    match = PolymarketMatch(parse_market(state), NOW)
    match.apply_market(match.market, NOW, TTL)
    assert match.build_observation(NOW)
    return match


def apply_frame(match, state=STATES[0], **fields):
    (frame,) = parse_sports_frames(orjson.dumps(render_sports_frame(state) | fields)).items
    match.apply_frame(frame, NOW, TTL)
    return match.build_observation(NOW)


def test_captured_frames_have_scores_unless_they_contradict_their_period(reference_directory):
    directory = reference_directory / "protocols/polymarket"
    lines = next(directory.glob("sports_ws_*.jsonl")).read_bytes().splitlines()
    records = [orjson.loads(line)["frame"] for line in lines]
    records += [orjson.loads(path.read_bytes()) for path in directory.glob("sports_ws_*.json")]
    parsed = parse_sports_frames(orjson.dumps(records))
    frames = {frame.players[0]: frame for frame in parsed.items}
    assert (parsed.errors, parsed.skipped_counts) == ([], {"other contests": 1})
    unusable = {name for name, frame in frames.items() if frame.report.scoreline is None}
    assert unusable == {"S D Prajwal Dev", "Hiroko Kuwata"}
    assert frames["Alexandra Shubladze"].report.scoreline == Scoreline(((6, 7), (6, 3), (2, 1)))
    assert (frames["Henri Squire"].tour, frames["Henri Squire"].round) == (Tour.ATP, "R16")


@pytest.mark.parametrize(
    ("score", "period", "expected"),
    [
        ("3-6, 6-6(9-9)", "TB2", Scoreline(((3, 6), (6, 6)), ("9", "9"))),
        ("6-7(3-7)", "S1", Scoreline(((6, 7),))),
        ("0-0", "S2", None),
        ("0-0, 0-0", "S2", None),
        ("6-4, 1-2", "S1", None),
        ("6-4, 1-2", "S3", None),
        ("1-2", "Live", None),
        ("", "S1", None),
    ],
)
def test_live_score_is_used_only_if_it_fits_its_period(score, period, expected):
    assert apply_frame(create_match(), score=score, period=period).scoreline == expected


def test_unusable_score_moves_a_future_start_time_to_the_present():
    match = create_match(replace(SCHEDULED_MATCH, starts_at=offset_now(hours=3)))
    observation = apply_frame(match, score="0-0", period="S2")
    assert (observation.status, observation.starts_at) == (Status.SCHEDULED, NOW)


def test_match_first_listed_with_unusable_score_is_not_observed():
    match = PolymarketMatch(parse_market(STATES[0], period="S2"), NOW)
    match.apply_market(match.market, NOW, TTL)
    assert match.build_observation(NOW) is None


def test_home_player_listed_second_in_outcomes_has_the_score_swapped():
    state = replace(STATES[110], level=Level.CHALLENGER)
    observation = apply_frame(create_match(), state.swap_players())
    assert observation.scoreline.sets == state.sets
    assert observation.tournament_info.level is Level.CHALLENGER
    market = parse_market(state, title="Testville: Marsh-Grove vs Quillfeather", score="6-7, 0-1")
    assert market.report.sets == ((7, 6), (1, 0))


def test_frame_with_other_players_raises_parse_error():
    with pytest.raises(ParseError, match="Cy Other"):
        apply_frame(create_match(), homeTeam="Cy Other")


@pytest.mark.parametrize(
    ("score", "tournament", "winner", "expected_status"),
    [
        ("6-4, 6-3", "Rome", None, Status.FINISHED),
        ("6-4, 3-1", "Rome", None, Status.SUSPENDED),
        ("6-4, 3-1", "Rome", 2, Status.RETIRED),
        ("0-0", "Rome", None, Status.SUSPENDED),
        ("6-4, 6-3", "Wimbledon", None, Status.SUSPENDED),
        ("6-4, 6-3", "Wimbledon", 2, Status.RETIRED),
        ("6-4, 6-3, 2-1", "Rome", None, Status.SUSPENDED),
    ],
)
def test_ending_needs_a_complete_score_or_a_settlement(score, tournament, winner, expected_status):
    match = create_match(replace(SCHEDULED_MATCH, tour=Tour.ATP, tournament=tournament))
    apply_frame(match, score="5-4")
    match.resolution = winner and Resolution(winner)
    observation = apply_frame(match, score=score, **ENDED)
    assert (observation.status, observation.winner) == (expected_status, winner)


def test_live_frame_repeated_after_the_final_frame_is_ignored():
    match = create_match()
    apply_frame(match, STATES[-1])
    assert apply_frame(match, STATES[-6]).status is Status.FINISHED


def test_catalogue_still_live_after_its_cache_ttl_does_not_reopen_a_finished_match():
    match, later = create_match(), NOW + 2 * CATALOGUE_CACHE_TTL
    apply_frame(match, STATES[-1])
    match.apply_market(parse_market(STATES[110]), later, TTL)
    assert match.build_observation(later).status is Status.FINISHED


def test_older_catalogue_score_neither_replaces_nor_confirms_a_frame():
    match, later = create_match(), NOW + TTL + timedelta(seconds=1)
    apply_frame(match, STATES[110])
    match.apply_market(parse_market(STATES[50]), later, TTL)
    assert match.build_observation(later) is None
    match.apply_market(parse_market(STATES[120]), later, TTL)
    assert match.build_observation(later).scoreline.sets == STATES[120].sets


def test_polling_alone_follows_a_match_from_schedule_to_winner():
    with open_source("polymarket", SCHEDULED_MATCH) as (server, poll):
        for state in (SCHEDULED_MATCH, STATES[0], STATES[50], STATES[110], STATES[-1]):
            server.put_matches(state)
            match = get_only_observation(poll())
            sets = match.scoreline.sets if match.scoreline else ()
            assert (match.status, sets, match.winner) == (state.status, state.sets, state.winner)
        assert poll.feed.dump_state() == ""


@pytest.mark.parametrize(
    ("final_state", "expected"),
    [
        (STATES[-1], (Status.FINISHED, 1)),
        (replace(STATES[110], status=Status.RETIRED, winner=2), (Status.RETIRED, 2)),
        (replace(STATES[0], status=Status.WALKOVER, winner=2), (Status.CANCELLED, None)),
    ],
)
def test_scheduled_match_that_ends_during_downtime_is_looked_up(final_state, expected):
    with FeedServer("polymarket", SCHEDULED_MATCH) as server:
        with open_polled_feed(server) as poll:
            poll()
        server.put_matches(final_state)
        with open_polled_feed(server) as poll_after_restart:
            poll_after_restart.feed.load_state(poll.feed.dump_state())
            match = get_only_observation(poll_after_restart(offset_now(days=5)))
    assert (match.status, match.winner) == expected

"""Test data and assertions that the providers' tests share."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from models.tennis.formats import get_default_format
from models.tennis.notation import Scoreline, parse_scoreline
from models.tennis.scoring import play_point
from models.tennis.types import SIDES, Tour
from tests.support.feeds.matches import FeedMatch, build_straight_sets_points, play_points
from tests.support.feeds.polling import open_source
from tests.support.feeds.server import FakeResponse

SCHEDULED_MATCH = FeedMatch("m1", ("Ada Quillfeather", "Bea Marsh-Grove"), Tour.WTA, price=0.6)
STATES = play_points(SCHEDULED_MATCH, build_straight_sets_points())
"""`STATES[n]` is the match after n points."""


def build_other_matches(count, **changes):
    state = replace(STATES[0], **changes)
    return [replace(state, id=f"n{n}", names=(f"Al One{n}", f"Bo Two{n}")) for n in range(count)]


def offset_now(**duration):
    return datetime.now(UTC) + timedelta(**duration)


def get_only_observation(result):
    assert (result.failure, result.errors) == (None, [])
    (observation,) = result.observations
    return observation


def replace_in_responses(server, old, new, path="", **headers):
    """Make `server` replace `old` with `new` in its responses to paths that contain `path`."""

    def respond(request):
        body = server.render_response(request).body.replace(old.encode(), new.encode())
        return path in request.path and FakeResponse(body, headers=headers)

    server.override = respond


def poll_with_replacement(source, match, old, new):
    with open_source(source, match) as (server, poll):
        replace_in_responses(server, old, new)
        return poll()


def summarize_observation(match):
    """Return (player 1's name, status, sets, points, server, winner)."""
    score = match.scoreline or Scoreline()
    return match.players[0].name, match.status, score.sets, score.points, match.server, match.winner


def index_by_first_player(parsed):
    assert parsed.errors == []
    return {match.players[0].name: match for match in parsed.items}


def index_prices(player_quotes):
    return {quote.player.name: (quote.bid, quote.ask, quote.ask_size) for quote in player_quotes}


def count_history_gaps(history):
    """Count the consecutive records whose scores and servers are not exactly one point apart."""
    match_format = get_default_format(3)
    states = [(parse_scoreline(point.scoreline, match_format), point.server) for point in history]
    gap_count = 0
    for (score, server), (next_score, next_server) in pairwise(states):
        outcomes = (play_point(score, server, winner, match_format) for winner in SIDES)
        gap_count += not any(
            next_score == expected_score and next_server in (None, expected_server)
            for expected_score, expected_server in outcomes
        )
    return gap_count

import pytest

from app.sources.check import parse_saved_response
from tests.support.feeds.polling import open_source
from tests.support.feeds.server import SOURCE_FORMATS
from tests.support.feeds.states import STATES

REQUESTED_CAPTURE_PATTERNS = [
    "espn/scoreboard_*",
    "flashscore/*",
    "kalshi/events_*",
    "kalshi/live_data_*",
    "kalshi/milestones_*",
    "livetennisapi/matches_*",
    "the-odds-api/*",
    "wta/*",
]


def test_captures_of_requested_endpoints_are_parsed_without_errors(reference_directory):
    parsed_by_name = {
        path.stem: parse_saved_response(path.read_bytes())
        for pattern in REQUESTED_CAPTURE_PATTERNS
        for path in (reference_directory / "feeds").glob(pattern)
    }
    assert len(parsed_by_name) >= 23
    assert [name for name, parsed in parsed_by_name.items() if parsed.errors] == []
    assert [name for name, parsed in parsed_by_name.items() if not parsed.items] == [
        "matches_doubles"
    ]


@pytest.mark.parametrize("source", SOURCE_FORMATS)
def test_each_response_of_poll_that_describes_match_is_parsed(source):
    with open_source(source, STATES[30]) as (server, poll):
        poll()
    bodies = [server.render_response(request).body for request in server.requests]
    markers = (b"m1", b"Testville", b"testville", b"pointNumber", "HC÷".encode(), "TS÷".encode())
    bodies = [body for body in bodies if any(marker in body for marker in markers)]
    assert bodies
    for body in bodies:
        parsed = parse_saved_response(body)
        assert (bool(parsed.items), parsed.errors) == (True, [])

"""For any input, a parser returns a value or raises ParseError."""

import random
import re
from contextlib import suppress
from dataclasses import replace

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.sources.check import parse_saved_response
from scrapers.errors import ParseError
from scrapers.registry import SOURCE_REGISTRY
from tests.support.feeds.polling import open_source
from tests.support.feeds.polymarket import render_resolution
from tests.support.feeds.server import SOURCE_FORMATS, FakeResponse
from tests.support.feeds.states import STATES

FEED_CLASSES = [spec.load_feed_class() for spec in SOURCE_REGISTRY.values() if spec.feed_path]
PARSERS = [
    parse
    for feed_class in FEED_CLASSES
    for parse in (*feed_class.json_parsers.values(), *feed_class.text_parsers.values())
]
# fmt: off
EDGE_CASE_STRINGS = [
    "", " ", "\0", "²", "٣", "-1", "1.5", "nan", "1e999", "A", "G", "/", "[", "[1,2]",
    "9" * 30, "9" * 5000, "x" * 300, "0001-01-01T00:00+23:00", "9999-12-31",
]
EDGE_CASE_VALUES = [
    *EDGE_CASE_STRINGS,
    None, True, 0, -1, 2.5, 1e300, 2**63, [], {}, [None], [[], []], [{}, {}], {"a": 1},
]
EDGE_CASE_TOKENS = [
    *EDGE_CASE_STRINGS,
    "¬", "¬~", "÷", "~", ":", " - ", "<", "<![x", "<br>", "<h4>", "</div>", "&#xd800;", "&#0;",
]
# fmt: on


def mutate_body(body, rng):
    """Replace one to three values of a JSON body, or tokens of a text body."""
    if not body.startswith((b"{", b"[")):
        tokens = re.split("([¬÷<>()])", body.decode())
        for _ in range(rng.randint(1, 3)):
            tokens[rng.randrange(len(tokens))] = rng.choice([*EDGE_CASE_TOKENS, rng.choice(tokens)])
        return "".join(tokens).encode()
    document = orjson.loads(body)
    locations = list(iterate_locations(document))
    for container, key in rng.sample(locations, min(len(locations), rng.randint(1, 3))):
        container[key] = rng.choice(EDGE_CASE_VALUES)
    return orjson.dumps(document)


def iterate_locations(node):
    """Yield (container, key or index) for each value nested in a JSON document."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from iterate_locations(node[key])


def wrap_polymarket_capture(name, body):
    """Embed captured records in the kind of response that the feed requests."""
    if not name.startswith(("gamma_", "clob_book")):
        return body
    document = orjson.loads(body)
    records = document if isinstance(document, list) else [document.get("match_info", document)]
    return orjson.dumps({"events": records} if name.startswith("gamma_") else records)


@given(
    st.binary(max_size=200)
    | st.lists(st.sampled_from([*EDGE_CASE_TOKENS, "AA÷", "HC÷", "HA÷", "score-data"]))
    .map("".join)
    .map(str.encode)
)
def test_arbitrary_bytes_return_value_or_raise_parse_error(body):
    for parse in (*PARSERS, parse_saved_response):
        with suppress(ParseError):
            assert parse(body) is not None


def test_mutated_captures_return_value_or_raise_parse_error(reference_directory):
    rng, outcomes = random.Random(1), set()
    for path in sorted((reference_directory / "feeds").glob("*/*")):
        body = wrap_polymarket_capture(path.name, path.read_bytes())
        for _ in range(60 if len(body) < 20_000 else 3):
            try:
                parsed = parse_saved_response(mutate_body(body, rng))
                outcomes.add("partly parsed" if parsed.errors else "parsed")
            except ParseError:
                outcomes.add("rejected")
    assert outcomes == {"parsed", "partly parsed", "rejected"}


def test_mutated_socket_frames_return_value_or_raise_parse_error(reference_directory):
    rng, outcomes = random.Random(3), set()
    paths = sorted((reference_directory / "protocols/polymarket").glob("*_ws_*.json"))
    resolution = orjson.dumps(render_resolution(STATES[-1]))
    for body in (resolution, *(path.read_bytes() for path in paths)):
        for _ in range(100 if len(body) < 2000 else 20):
            try:
                parsed = parse_saved_response(mutate_body(body, rng))
                outcomes.add("partly parsed" if parsed.errors else "parsed")
            except ParseError:
                outcomes.add("rejected")
    assert outcomes >= {"parsed", "partly parsed"}


@pytest.mark.parametrize("source", SOURCE_FORMATS)
def test_mutated_responses_in_poll_cause_no_internal_error_or_nul_character(source, caplog):
    rng, poll_count, error_poll_count = random.Random(2), 60, 0

    def respond(request):
        body = server.render_response(request).body
        # The first poll is valid: Kalshi sends so many requests that one is always mutated.
        return FakeResponse(mutate_body(body, rng) if index and rng.random() < 0.6 else body)

    with open_source(source, livetennisapi_daily_calls=1000) as (server, poll):
        server.override = respond
        for index in range(poll_count):
            server.matches = {"only": replace(STATES[110], id=f"m{index // 2}")}
            result = poll()
            error_poll_count += bool(result.failure or result.errors)
            # PostgreSQL cannot store NUL characters.
            assert b"\\u0000" not in orjson.dumps([result.observations, result.quotes])
            assert "\0" not in f"{result.failure}{''.join(result.errors)}{poll.feed.dump_state()}"
    assert caplog.text == ""
    assert 0 < error_poll_count < poll_count

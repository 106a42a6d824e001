import json
from dataclasses import replace

import numpy as np
import pytest
from pydantic import TypeAdapter

from app.matches.match import Match
from app.matches.serialization import encode_json
from app.matches.store import parse_match_state
from app.matches.views import MatchView, serialize_match
from models.tennis.types import Status
from tests.support.pipeline import run_pipeline_harness


@pytest.fixture
def matches(sqlite_database):
    """Return one match: scheduled, flagged during play, and retired between sets."""
    with run_pipeline_harness(sqlite_database) as harness:
        fake_match = harness.create_match()
        harness.submit_poll(fake_match.build_observation(), fake_match.build_quote(0.5))
        states = [harness.load_match(fake_match)]
        harness.submit_scores_with_edge(fake_match, "5-0 0-0", "5-0 15-0", "5-0 30-0")
        states.append(harness.load_match(fake_match))
        harness.submit_poll(fake_match.build_observation("6-0", status=Status.RETIRED, winner=1))
        return [*states, harness.load_match(fake_match)]


def test_payload_equals_json_of_validated_view(matches):
    for match in matches:
        payload = serialize_match(match, revision=1)
        assert payload == MatchView.model_validate_json(payload, extra="forbid").model_dump_json()
    assert [match.tracker_state.status for match in matches] == ["scheduled", "live", "retired"]


def test_encoded_state_equals_pydantic_json_and_is_parsed_back(matches):
    for match in matches:
        state = encode_json(replace(match, importance=np.float64(match.importance)))
        assert json.loads(state) == json.loads(TypeAdapter(Match).dump_json(match))
        assert parse_match_state(state) == match

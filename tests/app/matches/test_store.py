import json

import pytest
from pydantic import ValidationError
from sqlalchemy import select

from app.matches.store import parse_match_state
from app.storage.tables.matches import matches


def iterate_objects(value):
    """Yield every JSON object in `value`, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from iterate_objects(item)


def test_unknown_key_at_any_depth_of_match_state_is_rejected(harness):
    match = harness.create_match()
    harness.submit_scores_with_edge(match, "0-0 0-0", "0-0 15-0")
    with harness.database.read() as connection:
        state = json.loads(connection.scalar(select(matches.c.state)))
    assert parse_match_state(json.dumps(state)) == harness.load_match(match)
    json_objects = list(iterate_objects(state))
    assert state["market"]["venues"][0] in json_objects
    for json_object in json_objects:
        json_object["unknown_key"] = None
        with pytest.raises(ValidationError, match="unknown_key"):
            parse_match_state(json.dumps(state))
        del json_object["unknown_key"]

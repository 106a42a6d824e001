import pytest
from sqlalchemy import select, update

from app.alerts import store
from app.alerts.rules import AlertKind, AlertRule
from app.alerts.store import delete_alert_rule, load_alert_rules, save_alert_rule
from app.storage.database import Lock
from app.storage.tables.alerts import alerts
from app.storage.tables.matches import matches
from models.errors import InputError
from models.tennis.types import Level, Status, Tour
from tests.support.pipeline import TOURNAMENT_INFO, run_pipeline_harness

NAMES = ("Jannik Sinner", "Taylor Fritz")
SETTINGS = {
    "alert_urls": "json://127.0.0.1:9/never-delivered",
    "alert_kinds": "none",
    "public_url": "https://example.org/tennis/",
}
# Each is a score and its server. Sinner serves first, loses set 1, and wins the match.
SCORES = [
    ("0-0 0-0", 1),
    ("0-1 0-0", 2),
    ("0-2 0-0", 1),
    ("3-6 0-0 0-0", 2),
    ("3-6 0-1 0-0", 1),
    ("3-6 6-4 0-0 0-0", 2),
    ("3-6 6-4 5-0 0-0", 1),
]


@pytest.fixture
def harness(sqlite_database):
    with run_pipeline_harness(sqlite_database, **SETTINGS) as harness:
        yield harness


def load_alerts(harness):
    with harness.database.read() as connection:
        return connection.execute(select(alerts).order_by(alerts.c.due_at)).all()


def load_titles(harness):
    return [alert.title for alert in load_alerts(harness)]


def submit_repeatedly(harness, observation):
    for _ in range(2):
        harness.submit_poll(observation, after_seconds=30)


def play_match(harness, match):
    for score, server in SCORES:
        submit_repeatedly(harness, match.build_observation(score, server))
    final = match.build_observation("3-6 6-4 6-0", status=Status.FINISHED, winner=1)
    submit_repeatedly(harness, final)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (AlertRule(AlertKind.PRICE_BELOW, 0.6), ["Jannik Sinner falls below 60%"]),
        (AlertRule(AlertKind.PRICE_ABOVE, 0.9), ["Jannik Sinner rises above 90%"]),
        (
            AlertRule(AlertKind.PRICE_ABOVE, 0.405, "atp-taylor-fritz"),
            ["Taylor Fritz rises above 40.5%"],
        ),
        # Fritz opens at 20%, so his price never crosses 90% from above.
        (AlertRule(AlertKind.PRICE_BELOW, 0.9, "atp-taylor-fritz"), []),
        (AlertRule(AlertKind.BREAK_DOWN), ["A break down in set 1: Jannik Sinner began at 80%"]),
        (AlertRule(AlertKind.SET_DOWN), ["Trailing 0-1 in sets: Jannik Sinner began at 80%"]),
        (
            AlertRule(AlertKind.SET_END),
            ["Set 1 to Taylor Fritz", "Set 2 to Jannik Sinner", "Set 3 to Jannik Sinner"],
        ),
        (
            AlertRule(AlertKind.MATCH_END, levels=frozenset([TOURNAMENT_INFO.level])),
            ["Jannik Sinner wins"],
        ),
        (AlertRule(AlertKind.START), ["On court: Jannik Sinner v Taylor Fritz"]),
        (AlertRule(AlertKind.MATCH_END, levels=frozenset([Level.ITF])), []),
        (AlertRule(AlertKind.MATCH_END, tour=Tour.WTA), []),
        (AlertRule(AlertKind.MATCH_END, player_id="atp-casper-ruud"), []),
    ],
)
def test_stored_rule_queues_each_alert_once(harness, rule, expected):
    save_alert_rule(harness.database, rule)
    play_match(harness, harness.create_match(NAMES, probability=0.8))
    assert load_titles(harness) == expected


def test_favourite_listed_second_is_break_down_only_after_losing_serve(harness):
    save_alert_rule(harness.database, AlertRule(AlertKind.BREAK_DOWN))
    match = harness.create_match(NAMES, probability=0.3)
    for score, server in [("0-0 0-0", 1), ("1-0 0-0", 2)]:
        submit_repeatedly(harness, match.build_observation(score, server))
    assert load_titles(harness) == []
    submit_repeatedly(harness, match.build_observation("2-0 0-0", 1))
    assert load_titles(harness) == ["A break down in set 1: Taylor Fritz began at 70%"]


def test_first_observation_is_no_set_end_match_end_or_crossing(harness):
    for kind in (AlertKind.SET_END, AlertKind.MATCH_END):
        save_alert_rule(harness.database, AlertRule(kind))
    save_alert_rule(harness.database, AlertRule(AlertKind.PRICE_BELOW, 0.5, "atp-jannik-sinner"))
    live = harness.create_match(NAMES, probability=0.6).build_observation("0-6 0-3 0-0")
    finished = harness.create_match(("Casper Ruud", "Ben Shelton")).build_observation(
        "6-0 6-0", status=Status.FINISHED, winner=1
    )
    for observation in (live, finished):
        submit_repeatedly(harness, observation)
    assert load_titles(harness) == []


def test_overlapping_rules_queue_one_alert_that_links_to_match(database):
    with run_pipeline_harness(database, **SETTINGS) as harness:
        match = harness.create_match(NAMES)
        harness.submit_poll(match.build_observation("3-1 0-0"))
        match_id = harness.load_match(match).id
        save_alert_rule(database, AlertRule(AlertKind.MATCH_END, match_id=match_id))
        save_alert_rule(database, AlertRule(AlertKind.MATCH_END, player_id="atp-jannik-sinner"))
        retired = match.build_observation("3-1", status=Status.RETIRED, winner=2)
        submit_repeatedly(harness, retired)
        [alert] = load_alerts(harness)
    assert alert.title == "Taylor Fritz wins by retirement"
    assert alert.body.splitlines()[-1] == f"https://example.org/tennis/matches/{match_id}"


def test_deleted_rule_queues_no_alert(harness):
    rule_id = save_alert_rule(harness.database, AlertRule(AlertKind.SET_END))
    match = harness.create_match(NAMES)
    for score, server in SCORES[:4]:
        submit_repeatedly(harness, match.build_observation(score, server))
    delete_alert_rule(harness.database, rule_id)
    submit_repeatedly(harness, match.build_observation(*SCORES[5]))
    assert load_titles(harness) == ["Set 1 to Taylor Fritz"]


def test_rule_of_merged_match_applies_to_its_target(harness):
    duplicate, target = harness.create_match(), harness.create_match()
    harness.submit_poll(duplicate.build_observation(), target.build_observation())
    duplicate_id, target_id = (harness.load_match(match).id for match in (duplicate, target))
    rule_id = save_alert_rule(harness.database, AlertRule(AlertKind.START, match_id=duplicate_id))
    with harness.database.write(Lock.LIVE) as connection:
        connection.execute(update(matches).filter_by(id=duplicate_id).values(merged_into=target_id))
        assert load_alert_rules(connection)[rule_id].match_id == target_id


def test_rule_beyond_limit_is_rejected_unless_rule_of_ended_match_exists(harness, monkeypatch):
    monkeypatch.setattr(store, "MAX_RULE_COUNT", 1)
    match = harness.create_match(NAMES)
    harness.submit_poll(match.build_observation())
    match_id = harness.load_match(match).id
    save_alert_rule(harness.database, AlertRule(AlertKind.START, match_id=match_id))
    with pytest.raises(InputError, match="limit of 1 alert rules"):
        save_alert_rule(harness.database, AlertRule(AlertKind.SET_END))
    play_match(harness, match)
    rule_id = save_alert_rule(harness.database, AlertRule(AlertKind.SET_END))
    with harness.database.read() as connection:
        assert list(load_alert_rules(connection)) == [rule_id]

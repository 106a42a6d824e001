"""Real matches, served over HTTP by four unreliable sources, one of which fails permanently."""

import asyncio
import math
import os
import re
from contextlib import ExitStack
from datetime import UTC, datetime
from random import Random
from string import ascii_lowercase

import pytest
from sqlalchemy import func, select

from app.identity.overrides import EventOverride, set_event_override
from app.matches.history import load_history, parse_evidence
from app.matches.store import load_match
from app.settings import Settings
from app.sources.runner import Poller
from app.storage.tables.matches import match_links, matches, prices
from models.tennis.formats import FORMAT_NAMES, parse_format
from models.tennis.notation import parse_score
from models.tennis.types import Tour
from scrapers.files.points import read_points_file
from tests.integration.unreliable_feeds import (
    AuditedRow,
    FeedSnapshot,
    HistoryAudit,
    find_observed_points,
    has_unrefuted_error,
    simulate_unreliable_feed,
)
from tests.models.tracker.harness import POLL_INTERVAL
from tests.support.feeds.matches import FeedMatch, play_points
from tests.support.feeds.polling import build_source_settings
from tests.support.feeds.server import FeedServer
from tests.support.server import TIMEOUT_SECONDS, create_test_client

DEFAULT_MATCH_COUNT = 12
FULL_MATCH_COUNT = 500
SEED = int(os.environ.get("TEST_FEED_SEED", "0"))
SOURCES = ("kalshi", "flashscore", "wta", "espn")
FAILING_SOURCE = "kalshi"
LAST_TICK_BEFORE_FAILURE = 80
MAX_START_TICK = 20
MISSED_POLL_RATE = 0.02
MID_MATCH_SWAP_RATE = 0.2
# Excludes the files' test rows, such as "Live" v "Release" and "Player 1" v "Player 2".
FULL_NAME_PATTERN = re.compile(r"[^\d/]+ [^\d/]+")
# Some of these formats are no longer in the rules, so each gets an event with an override.
EVENT_BY_FORMAT = {
    parse_format(code): f"Testville{letter}"
    for code, letter in zip(FORMAT_NAMES, ascii_lowercase, strict=False)
}


class SourceTimeline:
    """One source's snapshot of one match at each tick. A tick polls every source once."""

    def __init__(self, scheduled_match, snapshots, start_tick, rng):
        self.snapshots = [FeedSnapshot(scheduled_match, None)] * start_tick + snapshots
        self.polled_snapshots = []
        # Half of the listings start with the players swapped, and some swap them during the match.
        self._is_initially_swapped = rng.random() < 0.5
        has_swap = rng.random() < MID_MATCH_SWAP_RATE
        self._swap_tick = rng.randrange(len(self.snapshots)) if has_swap else math.inf

    def poll_state(self, tick):
        self.polled_snapshots.append(self.snapshots[tick])
        state = self.snapshots[tick].state
        is_swapped = self._is_initially_swapped == (tick < self._swap_tick)
        return state.swap_players() if is_swapped else state


class ReplayedMatch:
    def __init__(self, index, recording, rng):
        self.id = f"m{index}"
        event = EVENT_BY_FORMAT[recording.format]
        scheduled = FeedMatch(
            self.id, recording.names, recording.tour, event, format=recording.format
        )
        self.states = play_points(scheduled, recording.point_winners)
        start_tick = rng.randint(1, MAX_START_TICK)
        self.timelines = {
            source: SourceTimeline(
                scheduled, simulate_unreliable_feed(self.states, rng), start_tick, rng
            )
            for source in SOURCES
            if source != "wta" or recording.tour is Tour.WTA
        }

    @property
    def polled_snapshots_by_source(self):
        return {
            source: timeline.polled_snapshots
            for source, timeline in self.timelines.items()
            if source != "espn"  # ESPN reports no points.
        }

    @property
    def observed_points(self):
        return {
            number
            for snapshots in self.polled_snapshots_by_source.values()
            for number in find_observed_points([snapshot.point_count for snapshot in snapshots])
        }


class PollDriver:
    """Blocks each source after its poll, so that the result does not depend on machine speed."""

    def __init__(self, service, servers, replays, rng):
        self._service, self._servers, self._replays = service, servers, replays
        self._rng, self._now = rng, datetime.now(UTC)
        self._submitted = {source: asyncio.Event() for source in servers}
        self._resumed = {source: asyncio.Event() for source in servers}
        self._running_sources = list(servers)
        self.errors = []
        service.writer.clock = lambda: self._now

    async def run_all_ticks(self):
        settings = Settings(**build_source_settings(*self._servers.values(), poll_seconds=0.01))
        tick_count = max(
            len(replay.timelines[FAILING_SOURCE].snapshots) for replay in self._replays
        )
        for source in self._running_sources:
            self._update_server(source, 0)
        poller = Poller(settings, self._service.database, self._submit_and_block)
        async with asyncio.TaskGroup() as tasks:
            poller_task = tasks.create_task(poller.run())
            for source in self._running_sources:
                await self._wait_for_poll(source)
            for tick in range(1, tick_count):
                await self._run_tick(tick)
            poller_task.cancel()

    async def _run_tick(self, tick):
        self._now += POLL_INTERVAL
        if tick == LAST_TICK_BEFORE_FAILURE + 1:
            self._running_sources.remove(FAILING_SOURCE)
            self._servers[FAILING_SOURCE].stop()
            self._resumed[FAILING_SOURCE].set()
        for source in self._rng.sample(self._running_sources, len(self._running_sources)):
            if self._rng.random() < MISSED_POLL_RATE:
                continue
            if self._update_server(source, tick):
                self._resumed[source].set()
                await self._wait_for_poll(source)

    def _update_server(self, source, tick):
        """Set and return the matches that `source` serves at `tick`."""
        states = [
            timeline.poll_state(tick)
            for replay in self._replays
            if (timeline := replay.timelines.get(source)) and tick < len(timeline.snapshots)
        ]
        self._servers[source].matches = {state.id: state for state in states}
        return states

    async def _wait_for_poll(self, source):
        await asyncio.wait_for(self._submitted[source].wait(), TIMEOUT_SECONDS)
        self._submitted[source].clear()

    async def _submit_and_block(self, observations, quotes):
        errors = await self._service.pipeline.submit(observations, quotes)
        self.errors += map(str, errors)
        if observations:
            source = observations[0].source
            self._submitted[source].set()
            await self._resumed[source].wait()
            self._resumed[source].clear()
        return errors


def sample_recordings(points_directory, match_count, rng):
    """Yield half of the matches from each tour's file.

    Each pair of players occurs once, because concurrent matches of one pair would be merged.
    """
    for path in sorted(points_directory.glob("*.csv")):
        recordings_by_pair = {
            frozenset(recording.names): recording
            for recording in read_points_file(path).matches
            if all(map(FULL_NAME_PATTERN.fullmatch, recording.names))
        }
        yield from rng.sample(list(recordings_by_pair.values()), match_count // 2)


def load_linked_match(connection, replay):
    """Return the stored match. Fail unless every source is linked to the same one."""
    id_patterns = {"kalshi": f"%-{replay.id}", "wta": f"%/{replay.id}"}
    [match_id] = {
        connection.scalars(
            select(match_links.c.match_id).where(
                match_links.c.source == source,
                match_links.c.source_id.like(id_patterns.get(source, replay.id)),
            )
        ).one()
        for source in replay.timelines
    }
    return load_match(connection, match_id)


def load_audited_rows(connection, match_id, match_format):
    query = select(prices.c.id, prices.c.evidence).where(prices.c.match_id == match_id)
    evidence_by_id = {row.id: parse_evidence(row.evidence) for row in connection.execute(query)}
    return [
        AuditedRow(
            parse_score(row["score"], match_format),
            row["point_winner"],
            evidence_by_id[row["id"]].serve_won,
            evidence_by_id[row["id"]].serve_lost,
        )
        for row in load_history(connection, match_id)
        if not row["withdrawn"]
    ]


@pytest.mark.slow
def test_unreliable_feeds_produce_correct_histories(reference_directory, sqlite_url, is_full_run):
    rng, audit = Random(SEED), HistoryAudit()
    match_count = FULL_MATCH_COUNT if is_full_run else DEFAULT_MATCH_COUNT
    recordings = sample_recordings(reference_directory / "data" / "points", match_count, rng)
    replays = [ReplayedMatch(index, recording, rng) for index, recording in enumerate(recordings)]
    with create_test_client(sqlite_url) as client, ExitStack() as stack:
        service = client.app.state.service
        for match_format, event in EVENT_BY_FORMAT.items():
            set_event_override(service.database, EventOverride(event, format=match_format))
        servers = {source: stack.enter_context(FeedServer(source)) for source in SOURCES}
        driver = PollDriver(service, servers, replays, rng)
        client.portal.call(driver.run_all_ticks)
        with service.database.read() as connection:
            assert connection.scalar(select(func.count()).select_from(matches)) == match_count
            for replay in replays:
                match, states = load_linked_match(connection, replay), replay.states
                if match.players[0].competitor.source_id != states[0].player_ids[0]:
                    states = [state.swap_players() for state in states]
                actual, expected = match.tracker_state, states[-1]
                assert actual.status == expected.status
                assert (actual.score, actual.winner) == (expected.score, expected.winner)
                rows = load_audited_rows(connection, match.id, expected.format)
                is_unrefuted = has_unrefuted_error(states, replay.polled_snapshots_by_source)
                audit.add_match(states, rows, replay.observed_points, is_unrefuted)
    print(f"\n{match_count} matches: {audit}")
    assert (driver.errors, audit.wrong_rows) == ([], 0)
    assert audit.lost_observed_points <= 0.01 * audit.observed_points
    assert audit.counted_points >= 0.97 * audit.played_points

"""An endless sequence of simulated knockout draws, each played from the first ball to the title."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random

from app.demo.simulation import (
    DRAW_EVENT,
    DRAW_PLAYER_COUNT,
    MATCH_BREAK,
    SOURCE_NAME,
    MatchGenerator,
)
from app.demo.timeline import MatchTimeline, SubmitCallback, play_timelines
from app.ratings.provider import RatingsProvider
from app.tournaments.progress import compute_progress
from app.tournaments.service import TournamentService
from app.tournaments.tournament import Tournament
from models.domain.results import Player
from models.tennis.scoring import get_match_winner
from models.tournament.draw import DrawEntry, count_rounds, get_round_names

SEED_BY_POSITION = {0: 1, 4: 4, 11: 3, 15: 2}
DRAW_SIZE = DRAW_PLAYER_COUNT + len(SEED_BY_POSITION)
EDITION_BREAK_SECONDS = 120


async def play_demo_tournaments(
    submit: SubmitCallback, ratings: RatingsProvider, tournaments: TournamentService
) -> None:
    """Play until cancelled. Each edition replaces the one before it."""
    rng = Random()
    generator = await asyncio.to_thread(MatchGenerator, ratings.current, rng)
    players = generator.list_top_players(DRAW_EVENT.tour)[:DRAW_PLAYER_COUNT]
    for edition in count(101):
        await tournaments.delete_demo()
        # The matches of earlier editions remain on the board, so each has its own name.
        name = f"{DRAW_EVENT.conditions.tournament} {edition}"
        tournament = Tournament(
            "simulated-championship",
            DRAW_EVENT.tour,
            replace(DRAW_EVENT.conditions, tournament=name),
            datetime.now(UTC).date(),
            _make_draw(players, rng),
            SOURCE_NAME,
            is_simulated=True,
        )
        await tournaments.save_tournament(tournament)
        for round_index in range(count_rounds(DRAW_SIZE)):
            timelines, tournament = await asyncio.to_thread(
                _simulate_round, generator, tournament, players, round_index
            )
            await play_timelines(submit, timelines, lambda _: None)
            # The board retains only the latest simulated results.
            await tournaments.save_tournament(tournament)
        await asyncio.sleep(EDITION_BREAK_SECONDS)


def _make_draw(players: list[Player], rng: Random) -> tuple[DrawEntry, ...]:
    """Give the seeds a bye, and place the other players at random."""
    unseeded = players[len(SEED_BY_POSITION) :]
    rng.shuffle(unseeded)
    entries = []
    for position in range(DRAW_SIZE):
        if position ^ 1 in SEED_BY_POSITION:
            entries.append(DrawEntry(is_bye=True))
        else:
            seed = SEED_BY_POSITION.get(position)
            player = players[seed - 1] if seed else unseeded.pop()
            entries.append(
                DrawEntry(player.name, player_id=player.id, seed=seed, country=player.country)
            )
    return tuple(entries)


def _simulate_round(
    generator: MatchGenerator, tournament: Tournament, players: list[Player], round_index: int
) -> tuple[list[MatchTimeline], Tournament]:
    """Return the matches of a round, and the tournament with their results."""
    entries, players_by_id = list(tournament.entries), {player.id: player for player in players}
    event = DRAW_EVENT._replace(conditions=tournament.conditions)
    starts_at = datetime.now(UTC) + (MATCH_BREAK if round_index else timedelta())
    timelines = []
    for slot, match in compute_progress(tournament, ()).matches.items():
        if slot.round_index == round_index and match.winner is None:
            positions = [position for position in (match.top, match.bottom) if position is not None]
            first, second = (players_by_id[entries[index].player_id or ""] for index in positions)
            round_name = get_round_names(DRAW_SIZE)[round_index]
            timeline = generator.simulate_timeline(event, (first, second), round_name, starts_at)
            side = get_match_winner(timeline.states[-1].score, timeline.match_format)
            winner = positions[side == 2]
            entries[winner] = replace(entries[winner], rounds_won=round_index + 1)
            timelines.append(timeline)
    return timelines, replace(tournament, entries=tuple(entries))

"""The card: the main markets of every open match that starts by the end of tomorrow."""

from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from threading import Lock
from typing import Any

from cachetools import LRUCache
from pydantic import BaseModel, Field

from app.matches.match import Match
from app.matches.store import load_states, parse_match_state
from app.matches.venue_views import find_best_venue
from app.matches.views import MatchPlayerView, MatchView
from app.priority import pause_for_writer
from app.queries.derived_markets import LineView, SetScoreView, build_score_views, find_even_line
from app.queries.fields import Cursor
from app.queries.match_search import MatchFilter, list_matches
from app.queries.reader import Reader
from app.storage.tables.matches import matches
from models.domain.formatting import ADVANCE_PROBABILITY_DESCRIPTION, RATINGS_OUTDATED_DESCRIPTION
from models.inplay.distributions import compute_distributions
from models.markets.book import compute_expected_value, get_side_probability
from models.parameters.store import ParameterStore
from models.tennis.types import (
    OPEN_STATUSES,
    SIDES,
    CaseInsensitiveEnum,
    Level,
    ModelName,
    Origin,
    Side,
    Status,
    Surface,
    Tour,
)

MAX_ROW_COUNT = 2000
"""Several times the number of professional matches in two days."""
_SET_SCORES = "2-0 2-1 1-2 0-2 3-0 3-1 3-2 2-3 1-3 0-3".split()  # noqa: SIM905
CARD_CSV_HEADER = (
    *("id", "starts_at", "tour", "tournament", "level", "round", "surface", "format"),
    *("player1", "player2", "status", "score", "probability", "advance_probability"),
    *("fair_odds1", "fair_odds2"),
    *(f"{name}{side}" for side in SIDES for name in ("venue", "net_odds", "expected_value")),
    *(f"sets_{score.replace('-', '_')}" for score in _SET_SCORES),
    *("handicap_line", "handicap_probability", "total_line", "over_probability"),
    *("set_number", "if_set_won", "if_set_lost"),
    *("model", "rated", "stale", "ratings_outdated", "simulated"),
)


class CardSort(CaseInsensitiveEnum):
    START = "start"
    TOURNAMENT = "tournament"
    FAVOURITE = "favourite"
    VALUE = "value"
    HANDICAP = "handicap"
    TOTAL = "total"


class CardRequest(BaseModel):
    tour: Tour | None = None
    level: Level | None = None
    sort: CardSort = Field(
        CardSort.START,
        description="`start` lists matches in play first, and `tournament` is alphabetical. The "
        "others list the largest first: the favourite's probability, the expected value at the "
        "best venue, the size of the handicap, or the total.",
    )
    reverse: bool = False
    simulated: bool | None = Field(
        None, description="List simulated instead of real matches. True by default in a demo."
    )


class BestOffer(BaseModel):
    venue: str = Field(examples=["polymarket"])
    net_odds: float = Field(description="Decimal odds after fees.", examples=[1.7473])
    expected_value: float | None = Field(
        description="The expected profit per unit staked. Null if the score is stale or a player "
        "is unrated."
    )
    flagged: bool = Field(description="This offer has a value flag.")


class PricesAfterSet(BaseModel):
    number: int = Field(description="The current set: 1 before the match.", examples=[1])
    if_won: float = Field(description="Player 1's match probability if they win that set.")
    if_lost: float


class CardMarkets(BaseModel):
    set_scores: list[SetScoreView]
    game_handicap: LineView | None = Field(description="The line that is closest to even.")
    total_games: LineView | None = Field(description="The line that is closest to even.")
    after_set: PricesAfterSet | None


class CardRow(CardMarkets):
    """Probabilities are player 1's. A market that is already decided is null."""

    id: str = Field(examples=["5f1c0a9be274"])
    revision: int
    starts_at: datetime
    has_start_time: bool
    tour: Tour
    tournament: str
    level: Level
    round: str | None
    surface: Surface
    format: str = Field(examples=["SET3-S:6/TB7"])
    assumed: list[str] = Field(description="The conditions that are defaults rather than known.")
    players: tuple[MatchPlayerView, MatchPlayerView]
    status: Status
    score: str
    server: Side | None
    model: ModelName
    probability: float
    advance_probability: float | None = Field(description=ADVANCE_PROBABILITY_DESCRIPTION)
    fair_odds: tuple[float | None, float | None] = Field(description="Decimal, for each player.")
    best_offers: tuple[BestOffer | None, BestOffer | None] = Field(
        description="For each player, the fresh price that pays the most after fees."
    )
    stale: bool
    ratings_as_of: date
    ratings_outdated: bool = Field(description=RATINGS_OUTDATED_DESCRIPTION)
    simulated: bool
    origin: Origin


class Card(BaseModel):
    matches: list[CardRow]
    cursor: Cursor


_SORT_KEYS: dict[CardSort, Callable[[CardRow], Any]] = {
    CardSort.START: lambda row: (not row.status.is_in_play, row.starts_at),
    CardSort.TOURNAMENT: lambda row: (row.tournament.casefold(), row.tour),
    CardSort.FAVOURITE: lambda row: -abs(row.probability - 0.5),
    CardSort.VALUE: lambda row: min((-value for value in _list_expected_values(row)), default=None),
    CardSort.HANDICAP: lambda row: row.game_handicap and -abs(row.game_handicap.line),
    CardSort.TOTAL: lambda row: row.total_games and -row.total_games.line,
}
"""Rows whose key is None are last in either direction."""

row_cache: LRUCache[str, tuple[str, CardRow]] = LRUCache(MAX_ROW_COUNT)
"""By the start of a match's payload: its latest payload, and the row built from it."""
_row_cache_lock = Lock()


def load_card(reader: Reader, request: CardRequest) -> Card:
    tomorrow = datetime.now(UTC).date() + timedelta(days=1)
    match_filter = MatchFilter(
        OPEN_STATUSES, request.tour, request.level, until=tomorrow, limit=MAX_ROW_COUNT
    )
    rows: dict[str, CardRow] = {}
    unpriced: dict[str, tuple[str, MatchView]] = {}
    with reader.database.read() as connection:
        page = list_matches(connection, match_filter, reader.resolve_simulated(request.simulated))
        for payload in reader.apply_stale_policy(page.payloads):
            with _row_cache_lock:
                cached_payload, row = row_cache.get(_get_cache_key(payload), ("", None))
            if row and payload == cached_payload:
                rows[row.id] = row
                continue
            pause_for_writer()
            view = MatchView.model_validate_json(payload)
            if row and _get_price_inputs(row) == _get_price_inputs(view):
                rows[view.id] = _build_row(payload, view, row)
            else:
                unpriced[view.id] = payload, view
        states = load_states(connection, matches.c.id.in_(unpriced)) if unpriced else []
    for state in states:
        pause_for_writer()
        match = parse_match_state(state)
        markets = _compute_markets(match, reader.settings.parameter_store)
        rows[match.id] = _build_row(*unpriced[match.id], markets)
    return Card(matches=_sort_rows(list(rows.values()), request), cursor=str(page.cursor))


def list_card_csv_rows(card: Card) -> Iterator[tuple[object, ...]]:
    """Return rows with the columns of `CARD_CSV_HEADER`. A cell without a value is empty."""
    for row in card.matches:
        cells: dict[str, object] = {**vars(row), "starts_at": row.starts_at.isoformat()}
        cells["rated"] = all(player.rated for player in row.players)
        for index, side in enumerate(SIDES):
            cells[f"player{side}"] = row.players[index].name
            cells[f"fair_odds{side}"] = row.fair_odds[index]
            if offer := row.best_offers[index]:
                cells |= {f"{name}{side}": value for name, value in vars(offer).items()}
        cells |= {f"sets_{s.score.replace('-', '_')}": s.probability for s in row.set_scores}
        if handicap := row.game_handicap:
            cells |= {"handicap_line": handicap.line, "handicap_probability": handicap.probability}
        if total := row.total_games:
            cells |= {"total_line": total.line, "over_probability": total.probability}
        if after_set := row.after_set:
            cells["set_number"] = after_set.number
            cells |= {"if_set_won": after_set.if_won, "if_set_lost": after_set.if_lost}
        yield tuple(map(cells.get, CARD_CSV_HEADER))


def _get_cache_key(payload: str) -> str:
    return payload[: payload.index(",")]  # The first JSON field is the match id.


def _get_price_inputs(match: CardRow | MatchView) -> tuple[object, ...]:
    """Return the values on which the markets depend. A new quote changes none of them."""
    return match.probability, match.score, match.server, match.format, match.surface, match.model


def _compute_markets(match: Match, parameter_store: ParameterStore) -> CardMarkets:
    state = match.play_state
    distributions = compute_distributions(match.get_model(parameter_store), state)
    set_index = len(state.score.sets)
    if_won, if_lost = (distributions.compute_price_after_set(set_index, side) for side in SIDES)
    after_set = None
    if if_won is not None and if_lost is not None:
        after_set = PricesAfterSet(number=set_index + 1, if_won=if_won, if_lost=if_lost)
    margin = find_even_line(distributions.game_margin)
    return CardMarkets(
        set_scores=build_score_views(distributions.set_scores),
        game_handicap=margin and LineView(line=-margin.line, probability=margin.probability),
        total_games=find_even_line(distributions.total_games),
        after_set=after_set,
    )


def _build_row(payload: str, view: MatchView, markets: CardMarkets) -> CardRow:
    """Build the row of `view`, and cache it."""
    probabilities = view.probability, 1 - view.probability
    row = CardRow.model_validate(
        vars(markets)
        | vars(view)
        | {
            "fair_odds": [
                1 / probability if probability else None for probability in probabilities
            ],
            "best_offers": [_find_best_offer(view, side) for side in SIDES],
        }
    )
    with _row_cache_lock:
        row_cache[_get_cache_key(payload)] = payload, row
    return row


def _find_best_offer(view: MatchView, side: Side) -> BestOffer | None:
    venue = find_best_venue(view.venues, side)
    if venue is None or (net_odds := venue.net_odds[side - 1]) is None:
        return None
    probability = view.probability if venue.model_probability is None else venue.model_probability
    expected_value = compute_expected_value(get_side_probability(probability, side), 1 / net_odds)
    is_comparable = not view.stale and all(player.rated for player in view.players)
    return BestOffer(
        venue=venue.venue,
        net_odds=net_odds,
        expected_value=expected_value if is_comparable else None,
        flagged=venue.flagged and venue.side == side,
    )


def _list_expected_values(row: CardRow) -> list[float]:
    offers = filter(None, row.best_offers)
    return [offer.expected_value for offer in offers if offer.expected_value is not None]


def _sort_rows(rows: list[CardRow], request: CardRequest) -> list[CardRow]:
    get_key = _SORT_KEYS[request.sort]
    rows.sort(key=lambda row: (row.starts_at, row.id))
    rows_with_key = [row for row in rows if get_key(row) is not None]
    rows_with_key.sort(key=get_key, reverse=request.reverse)
    return rows_with_key + [row for row in rows if get_key(row) is None]

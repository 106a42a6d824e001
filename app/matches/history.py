"""The append-only history of the prices published for a match."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import Annotated, Any, NamedTuple, TypedDict

from pydantic import Field
from sqlalchemy import Connection, bindparam, select

from app.matches.match import Match
from app.storage.tables.matches import prices
from models.domain.prior import Evidence, Price, Prior
from models.errors import InputError
from models.inplay.forecast import get_inplay_model
from models.inplay.model import InPlayModel
from models.inplay.state import PlayState
from models.parameters.store import ParameterStore
from models.tennis.formats import MatchFormat
from models.tennis.notation import format_score, parse_score
from models.tennis.types import Side, Status
from models.tracker.state import Transition, TransitionKind

MAX_SPARKLINE_LENGTH = 32


class HistoryRow(TypedDict):
    id: Annotated[int, Field(description="Starts at 1 within each match.", examples=[97])]
    at: datetime
    kind: Annotated[TransitionKind, Field(description="A backfill row was added retroactively.")]
    status: Status
    score: Annotated[str, Field(examples=["6-4 3-2 30-15"])]
    server: Side | None
    point_winner: Annotated[
        Side | None, Field(description="The winner of the last point; null if uncertain.")
    ]
    probability: Annotated[float, Field(description="Player 1's win probability.", examples=[0.71])]
    low: float
    high: float
    model_version: str
    source: str
    supersedes: Annotated[
        int | None,
        Field(description="The first row that this correction withdraws, with all rows after it."),
    ]
    withdrawn: Annotated[
        bool, Field(description="A later correction supersedes this row, and was not undone.")
    ]
    restores: Annotated[
        int | None,
        Field(
            description="A mistaken correction that this row undoes, with all later ones. The rows "
            "that they withdrew are valid again, if they precede this row's `supersedes`."
        ),
    ]


class HistoryEntry(NamedTuple):
    """A transition that is not yet priced, with the prior and format that applied to it."""

    match_id: str
    history_id: int
    transition: Transition
    prior: Prior
    match_format: MatchFormat
    source: str


_STORED_FIELDS = [name for name in HistoryRow.__annotations__ if name != "withdrawn"]
_SELECT_HISTORY = (
    select(*(prices.c[name] for name in _STORED_FIELDS))
    .where(prices.c.match_id == bindparam("match_id"), prices.c.id > bindparam("after_id"))
    .order_by(prices.c.id)
)


def apply_winner(price: Price, winner: Side | None) -> Price:
    """Return the price of a history row. A `winner`, as after a retirement, overrides the score."""
    return price if winner is None else Price(*[float(winner == 1)] * 3)


def extend_sparkline(sparkline: list[float], history_id: int, probability: float) -> None:
    """Sample every n-th probability, doubling n whenever the sparkline is full."""
    index = history_id - 1
    stride = 1 << (index // MAX_SPARKLINE_LENGTH).bit_length()
    if index % stride == 0:
        if len(sparkline) == MAX_SPARKLINE_LENGTH:
            del sparkline[1::2]
        sparkline.append(round(probability, 2))


def rebuild_sparkline(
    connection: Connection, match_id: str, unsaved_rows: Iterable[dict[str, Any]]
) -> list[float]:
    """Sample the history again. A withdrawn row has the probability of the next valid row."""
    rows: list[Any] = [
        *load_history(connection, match_id),
        *(dict(row) for row in unsaved_rows if row["match_id"] == match_id),
    ]
    _mark_withdrawn_rows(rows)
    sparkline: list[float] = []
    first_id = 1
    for row in rows:
        if not row["withdrawn"]:
            for history_id in range(first_id, row["id"] + 1):
                extend_sparkline(sparkline, history_id, row["probability"])
            first_id = row["id"] + 1
    return sparkline


def build_price_row(
    entry: HistoryEntry, price: Price, is_rated: bool, now: datetime
) -> dict[str, Any]:
    transition = entry.transition
    return {
        "match_id": entry.match_id,
        "id": entry.history_id,
        "at": transition.played_at or now,
        "kind": transition.kind,
        "status": transition.status,
        "score": format_score(transition.score, entry.match_format),
        "server": transition.server,
        "point_winner": transition.point_winner,
        **price._asdict(),
        "model_version": entry.prior.version,
        "rated": is_rated,
        "source": entry.source,
        "evidence": " ".join([f"{first} {second}" for first, second in transition.evidence]),
        "supersedes": transition.supersedes,
        "restores": transition.restores,
    }


def parse_evidence(text: str) -> Evidence:
    """Parse the `evidence` column that `build_price_row` writes."""
    counts = [int(word) for word in text.split()]
    return Evidence(*zip(counts[::2], counts[1::2], strict=True))


def load_history(connection: Connection, match_id: str, after_id: int = 0) -> list[HistoryRow]:
    result = connection.execute(_SELECT_HISTORY, {"match_id": match_id, "after_id": after_id})
    rows: list[Any] = [dict(zip(_STORED_FIELDS, row, strict=True)) for row in result]
    _mark_withdrawn_rows(rows)
    return rows


def update_history(connection: Connection, match_id: str, rows: list[HistoryRow]) -> None:
    """Append the rows that were stored after `rows`, which are the start of the match's history."""
    new_rows = load_history(connection, match_id, rows[-1]["id"] if rows else 0)
    rows += new_rows
    if any(row["supersedes"] is not None for row in new_rows):
        _mark_withdrawn_rows(rows)


def _mark_withdrawn_rows(rows: Sequence[HistoryRow]) -> None:
    first_withdrawn_id = first_undone_id = float("inf")
    for row in reversed(rows):
        row["withdrawn"] = row["id"] >= first_withdrawn_id
        if row["supersedes"] is not None and row["id"] < first_undone_id:
            first_withdrawn_id = min(first_withdrawn_id, row["supersedes"])
            first_undone_id = row["restores"] or first_undone_id


def reprice_history(
    connection: Connection,
    match: Match,
    rows: Sequence[HistoryRow],
    prior: Prior,
    parameter_store: ParameterStore,
) -> list[HistoryRow]:
    """Return `rows` with the prices that `prior` gives for the same scores and evidence."""
    query = select(prices.c.id, prices.c.evidence).where(prices.c.match_id == match.id)
    evidence_by_id = {row.id: row.evidence for row in connection.execute(query)}
    price_row = _get_row_pricer(get_inplay_model(prior, match.conditions.format, parameter_store))
    repriced_rows: list[HistoryRow] = []
    for row in rows:
        is_decided = Status(row["status"]).is_over and row["probability"] in (0, 1)
        winner: Side | None = (1 if row["probability"] else 2) if is_decided else None
        try:
            price = price_row(row["score"], row["server"], evidence_by_id[row["id"]], winner)
        except InputError:
            continue  # The score predates a change of format, and is impossible in the new one.
        repriced_rows.append(
            {
                **row,
                "probability": price.probability,
                "low": price.low,
                "high": price.high,
                "model_version": prior.version,
            }
        )
    return repriced_rows


@lru_cache(maxsize=32)
def _get_row_pricer(model: InPlayModel) -> Callable[[str, Side | None, str, Side | None], Price]:
    """Return a memoized function: a live page reprices its whole history after every point."""

    @cache
    def price_row(score: str, server: Side | None, evidence: str, winner: Side | None) -> Price:
        state = PlayState(parse_score(score, model.match_format), server, parse_evidence(evidence))
        return apply_winner(model.compute_price(state), winner)

    return price_row

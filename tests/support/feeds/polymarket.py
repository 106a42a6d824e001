"""Renders Polymarket's catalogue and order books, under one base URL, and its sockets' frames."""

import time
import zlib
from dataclasses import replace

import orjson

from models.tennis.types import SIDES, Level, Status, Tour

_STATUS_NAMES = {
    Status.SCHEDULED: "not_started",
    Status.LIVE: "inprogress",
    Status.SUSPENDED: "suspended",
    Status.CANCELLED: "cancelled",
    Status.WALKOVER: "cancelled",
}


def render_response(request, matches, page_size):
    if request.path == "/markets/keyset":
        open_matches = [match for match in matches if not match.status.is_over]
        start = int(request.get_parameter("after_cursor", "0"))
        page = {
            "markets": [render_market(match) for match in open_matches[start : start + page_size]]
        }
        return page | (
            {"next_cursor": str(start + page_size)} if open_matches[start + page_size :] else {}
        )
    if request.path == "/events":
        return [
            _render_event(match)
            | {"markets": [render_market(match) | {"events": None}, *_render_side_markets(match)]}
            for match in matches
            if str(_get_game_id(match)) == request.get_parameter("game_id")
        ]
    if request.path == "/books":
        token_ids = {entry["token_id"] for entry in orjson.loads(request.body)}
        return [
            render_book(match, side)
            for match in matches
            for side in SIDES[::-1]
            if get_token_id(match, side) in token_ids
        ] + [
            book
            for match in matches
            for book in _render_side_books(match)
            if book["asset_id"] in token_ids
        ]
    return None


def _render_side_markets(match):
    return [
        {
            "sportsMarketType": market.market_type,
            "line": market.line,
            "outcomes": orjson.dumps(market.outcomes).decode(),
            "clobTokenIds": [f"{match.id}-side{index}-{side}" for side in SIDES],
        }
        for index, market in enumerate(match.side_markets)
    ]


def _render_side_books(match):
    return [
        render_book(replace(match, price=market.price), side)
        | {"asset_id": f"{match.id}-side{index}-{side}"}
        for index, market in enumerate(match.side_markets)
        for side in SIDES
    ]


def get_token_id(match, side):
    return f"{match.id}-{match.player_ids[side - 1]}"


def _get_game_id(match):
    return zlib.crc32(match.id.encode())


def _get_series(match):
    return "itf" if match.level is Level.ITF else match.tour.value


def _render_score(match):
    period = f"S{len(match.sets)}" if match.sets else "NS"
    if match.status.is_over:
        period = "FT" if match.sets else "CAN"
    return {
        "gameId": _get_game_id(match),
        "score": ", ".join(f"{games1}-{games2}" for games1, games2 in match.sets) or "0-0",
        "period": period,
        "live": match.status is Status.LIVE,
        "ended": match.status.is_over,
    }


def _render_event(match):
    title = f"{match.tournament}: {' vs '.join(match.display_names)}"
    return {"title": title, "seriesSlug": _get_series(match), **_render_score(match)}


def render_market(match):
    """A match that is over has a settled market. A walkover pays 0.5, whoever advances."""
    event = _render_event(match)
    winner = None if match.status is Status.WALKOVER else match.winner
    payouts = [str(int(side == winner)) if winner else "0.5" for side in SIDES]
    return {
        "id": match.id,
        "slug": f"{_get_series(match)}-{match.id}",
        "question": event["title"],
        "description": "If the match ends in a walkover, this market resolves to 50-50.",
        "sportsMarketType": "moneyline",
        "outcomes": orjson.dumps(match.display_names).decode(),
        "outcomePrices": orjson.dumps(payouts).decode(),
        "clobTokenIds": orjson.dumps([get_token_id(match, side) for side in SIDES]).decode(),
        "gameStartTime": f"{match.starts_at:%Y-%m-%d %H:%M:%S}+00",
        "feeSchedule": {"rate": 0.05},
        "closed": match.status.is_over,
        "events": [event],
    }


def render_sports_frame(match):
    """The sports socket lists a doubles match under single names."""
    league = _get_series(match)
    if match.level is Level.CHALLENGER:
        league = "challenger" if match.tour is Tour.ATP else "wta challenger"
    return {
        "leagueAbbreviation": league,
        "homeTeam": match.names[0],
        "awayTeam": match.names[1],
        "status": _STATUS_NAMES.get(match.status, "finished"),
        **_render_score(match),
    }


def render_timestamp():
    return str(time.time_ns() // 10**6)


def render_book(match, side):
    book = {"asset_id": get_token_id(match, side), "bids": [], "asks": []}
    if match.price is not None:
        bid, ask = match.get_bid_and_ask(side)
        book["bids"] = [{"price": f"{bid / 2}", "size": "9"}, {"price": f"{bid}", "size": "400"}]
        book["asks"] = [
            {"price": f"{(ask + 1) / 2}", "size": "9"},
            {"price": f"{ask}", "size": "500"},
        ]
    return book | {"timestamp": render_timestamp()}


def render_price_change(previous, match):
    """Remove each level of the books of `previous`, then add those of `match`."""
    changes = []
    for side in SIDES:
        bid, ask = (0, 1) if match.price is None else match.get_bid_and_ask(side)
        fields = {"asset_id": get_token_id(match, side), "best_bid": f"{bid}", "best_ask": f"{ask}"}
        for state, overrides in ((previous, {"size": "0"}), (match, {})):
            book = render_book(state, side)
            changes += [
                level | fields | overrides | {"side": order_side}
                for key, order_side in (("bids", "BUY"), ("asks", "SELL"))
                for level in book[key]
            ]
    return {"event_type": "price_change", "price_changes": changes, "timestamp": render_timestamp()}


def render_resolution(match):
    event = {"assets_ids": [get_token_id(match, side) for side in SIDES]}
    if match.status is not Status.WALKOVER:
        event["winning_asset_id"] = get_token_id(match, match.winner)
    return event | {"event_type": "market_resolved"}

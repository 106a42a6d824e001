"""Renders Kalshi's format. A match leaves the list of open events when it is over."""

from models.tennis.types import SIDES, Level, Status, Tour

_SERIES_BY_LEVEL = {
    Level.CHALLENGER: ("KXATPCHALLENGERMATCH", "KXWTACHALLENGERMATCH"),
    Level.ITF: ("KXITFMATCH", "KXITFWMATCH"),
}
_NAME_BY_STATUS = {
    Status.SCHEDULED: "not_started",
    Status.LIVE: "live",
    Status.SUSPENDED: "interrupted",
    Status.CANCELLED: "cancelled",
}


def render_response(request, matches, page_size):
    if request.path == "/events":
        open_matches = [
            match
            for match in matches
            if _get_series(match) == request.get_parameter("series_ticker")
            and not match.status.is_over
        ]
        start = int(request.get_parameter("cursor", "0"))
        page = open_matches[start : start + page_size]
        return {
            "events": [render_event(match) for match in page],
            "milestones": [_render_milestone(match) for match in page],
            "cursor": str(start + page_size) if start + page_size < len(open_matches) else "",
        }
    if request.path == "/exchange/status":
        return {"exchange_active": True, "trading_active": True}
    if request.path.startswith("/series/"):
        return {"series": {"fee_multiplier": 1}}
    if request.path == "/milestones":
        requested = request.get_parameter("related_event_ticker")
        return {
            "milestones": [
                _render_milestone(match)
                for match in matches
                if _get_event_ticker(match) == requested
            ]
        }
    if request.path == "/markets":
        requested = set(request.get_parameter("tickers").split(","))
        markets = [
            (match, side)
            for match in matches
            for side in SIDES
            if _get_market_ticker(match, side) in requested
        ]
        return {"markets": [_render_market(match, side) for match, side in markets], "cursor": ""}
    if request.path == "/live_data/batch" and len(request.query["milestone_ids"]) <= 100:
        requested = set(request.query["milestone_ids"])
        return {
            "live_datas": [
                render_live_data(match) for match in matches if f"ms-{match.id}" in requested
            ]
        }
    return None


def _get_series(match):
    return _SERIES_BY_LEVEL.get(match.level, ("KXATPMATCH", "KXWTAMATCH"))[match.tour is Tour.WTA]


def _get_event_ticker(match):
    return f"{_get_series(match)}-{match.id}"


def _get_market_ticker(match, side):
    return f"{_get_event_ticker(match)}-{match.player_ids[side - 1]}"


def render_event(match):
    return {
        "event_ticker": _get_event_ticker(match),
        "series_ticker": _get_series(match),
        "product_metadata": {"competition": f"{match.tour.upper()} {match.tournament}"},
        "markets": [_render_market(match, side) for side in SIDES],
    }


def _render_market(match, side):
    bid, ask = (0, 1) if match.price is None else match.get_bid_and_ask(side)
    return {
        "ticker": _get_market_ticker(match, side),
        "status": "finalized" if match.status.is_over else "active",
        "result": "" if match.winner is None else "yes" if match.winner == side else "no",
        "yes_sub_title": match.display_names[side - 1],
        "no_sub_title": match.display_names[side - 1],
        "custom_strike": {"tennis_competitor": match.player_ids[side - 1]},
        "yes_bid_dollars": f"{bid:.4f}",
        "yes_ask_dollars": f"{ask:.4f}",
        "yes_ask_size_fp": "500.00",
        "volume_fp": "1000.00",
    }


def _render_milestone(match):
    return {
        "id": f"ms-{match.id}",
        "start_date": match.starts_at,
        "related_event_tickers": [_get_event_ticker(match)],
        "details": {
            "best_of": str(match.format.best_of),
            "gender": "men" if match.tour is Tour.ATP else "women",
            "round": "Round of 32",
            "first_competitor_id": match.player_ids[0],
            "second_competitor_id": match.player_ids[1],
            "main_game_event_ticker": _get_event_ticker(match),
        },
    }


def render_live_data(match):
    player_ids, labels = match.player_ids, match.point_labels
    details = {
        "status": _NAME_BY_STATUS.get(match.status, "closed"),
        "widget_status": "live" if match.status is Status.LIVE else "none",
        "server": player_ids[match.server - 1] if match.server else "",
        "winner": player_ids[match.winner - 1] if match.winner else "",
        "advantage": player_ids[labels.index("AD")] if labels and "AD" in labels else "",
    }
    for index, name in enumerate(("competitor1", "competitor2")):
        details |= {
            f"{name}_id": player_ids[index],
            f"{name}_overall_score": match.score.sets_won[index],
            f"{name}_round_scores": [{"score": games[index]} for games in match.sets],
            f"{name}_current_round_score": labels and int(labels[index].replace("AD", "40")),
        }
    return {"milestone_id": f"ms-{match.id}", "details": details}

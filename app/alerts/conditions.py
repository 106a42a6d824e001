"""The condition that triggers each kind of alert, and the text of each alert."""

from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple

from app.alerts.rules import AlertKind, AlertRule
from app.matches.match import Match
from app.matches.venue_views import MarketView, build_market_fields
from models.domain.formatting import format_outdated_ratings, format_probability
from models.markets.book import get_side_probability
from models.tennis.notation import format_score
from models.tennis.types import Phase, Side, Status, get_opponent

# Both are the favourite's win probability.
UPSET_MIN_OPENING_PROBABILITY = 0.70
UPSET_MAX_CURRENT_PROBABILITY = 0.35
ALERT_TTL = timedelta(minutes=15)
IN_PLAY_VALUE_ALERT_TTL = timedelta(seconds=60)


class Alert(NamedTuple):
    topic: str
    """The deduplication key: a match has at most one alert per topic."""
    title: str
    ttl: timedelta = ALERT_TTL
    """An alert that is still unsent after this time is discarded, because it would mislead."""


type _Condition = Callable[[AlertRule, Match, Match], Iterator[Alert]]
"""Takes a rule, a match that it applies to, and that match before the change."""


def find_active_alerts(rules: Iterable[AlertRule], match: Match, previous: Match) -> list[Alert]:
    """Return one alert for each topic whose condition is true, even if it was sent before."""
    if match.is_simulated or match.is_stale:
        return []
    alerts: dict[str, Alert] = {}
    for rule in rules:
        if rule.applies_to(match):
            for alert in _CONDITION_BY_KIND[rule.kind](rule, match, previous):
                alerts.setdefault(alert.topic, alert)
    return list(alerts.values())


def format_alert_body(match: Match, base_url: str) -> str:
    lines = [f"{_format_players(match)}, {match.conditions.tournament}"]
    if match.tracker_state.status is not Status.SCHEDULED:
        lines.append(format_score(match.tracker_state.score, match.conditions.format))
    if not match.tracker_state.status.is_over:
        first, second = match.players
        lines.append(
            f"{first.name} {_format_alert_probability(match.price.probability)}, "
            f"{second.name} {_format_alert_probability(1 - match.price.probability)}"
        )
        if not match.is_rated:
            lines.append("A player is unrated, so these probabilities are unreliable.")
        if match.has_outdated_ratings:
            lines.append(format_outdated_ratings(match.ratings_as_of, match.players))
    lines.append(f"{base_url}/matches/{match.id}")
    return "\n".join(filter(None, lines))


def _find_price_alerts(rule: AlertRule, match: Match, previous: Match) -> Iterator[Alert]:
    """Test the price of the rule's player, or else of the favourite before the match."""
    side = next(iter(rule.find_sides(match)), None) or _get_favourite(match)
    if side is None or not _was_open(previous) or match.tracker_state.status.is_over:
        return
    threshold = rule.threshold
    assert threshold is not None  # Validated when the rule is stored.
    before, after = (get_side_probability(m.price.probability, side) for m in (previous, match))
    if rule.kind is AlertKind.PRICE_BELOW:
        has_crossed, verb = after < threshold <= before, "falls below"
    else:
        has_crossed, verb = before <= threshold < after, "rises above"
    if has_crossed:
        name = _get_name(match, side)
        yield Alert(f"{rule.kind}:{threshold}:{name}", f"{name} {verb} {100 * threshold:g}%")


def _find_break_down_alerts(rule: AlertRule, match: Match, _previous: Match) -> Iterator[Alert]:
    state = match.tracker_state
    if state.status is Status.LIVE and (favourite := _get_favourite(match)):
        games, underdog = state.score.games, get_opponent(favourite)
        deficit = games[underdog - 1] - games[favourite - 1]
        # The player who serves after an odd number of games has served one fewer.
        if deficit >= 2 or (deficit == 1 and state.server == underdog):
            set_number = len(state.score.sets) + 1
            yield Alert(
                f"{rule.kind}:{set_number}",
                f"A break down in set {set_number}: {_describe_opening(match, favourite)}",
            )


def _find_set_down_alerts(rule: AlertRule, match: Match, _previous: Match) -> Iterator[Alert]:
    state = match.tracker_state
    if state.status.is_in_play and (favourite := _get_favourite(match)):
        sets = state.score.sets_won
        won_count, lost_count = sets if favourite == 1 else sets[::-1]
        if lost_count > won_count:
            yield Alert(
                f"{rule.kind}:{lost_count}",
                f"Trailing {won_count}-{lost_count} in sets: {_describe_opening(match, favourite)}",
            )


def _find_set_end_alerts(rule: AlertRule, match: Match, previous: Match) -> Iterator[Alert]:
    sets = match.tracker_state.score.sets
    if _was_open(previous) and len(sets) > len(previous.tracker_state.score.sets):
        name = _get_name(match, 1 if sets[-1][0] > sets[-1][1] else 2)
        yield Alert(f"{rule.kind}:{len(sets)}:{name}", f"Set {len(sets)} to {name}")


def _find_match_end_alerts(rule: AlertRule, match: Match, previous: Match) -> Iterator[Alert]:
    """A corrected winner has a new topic, so it is sent too."""
    state = match.tracker_state
    was_reported = any(topic.startswith(rule.kind) for topic in match.queued_alert_topics)
    if not state.status.is_over or not (_was_open(previous) or was_reported):
        return
    if state.winner is None:
        yield Alert(rule.kind, f"{state.status.title()}: {_format_players(match)}")
        return
    name = _get_name(match, state.winner)
    manner = {Status.RETIRED: " by retirement", Status.WALKOVER: " by walkover"}
    yield Alert(f"{rule.kind}:{name}", f"{name} wins{manner.get(state.status, '')}")


def _find_start_alerts(rule: AlertRule, match: Match, _previous: Match) -> Iterator[Alert]:
    if match.tracker_state.status is Status.LIVE:
        names = " and ".join(_get_name(match, side) for side in rule.find_sides(match))
        yield Alert(rule.kind, f"On court: {names or _format_players(match)}")


def _find_upset_alerts(rule: AlertRule, match: Match, _previous: Match) -> Iterator[Alert]:
    if match.tracker_state.status is Status.LIVE and (favourite := _get_favourite(match)):
        opening = get_side_probability(match.opening_probability or 0, favourite)
        current = get_side_probability(match.price.probability, favourite)
        if opening >= UPSET_MIN_OPENING_PROBABILITY and current <= UPSET_MAX_CURRENT_PROBABILITY:
            underdog = get_opponent(favourite)
            yield Alert(rule.kind, f"Upset looming: {_describe_opening(match, underdog)}")


def _find_deciding_set_alerts(rule: AlertRule, match: Match, _previous: Match) -> Iterator[Alert]:
    if match.tracker_state.status is Status.LIVE and match.is_in_deciding_set:
        yield Alert(rule.kind, f"Deciding set: {_format_players(match)}")


def _find_value_alerts(rule: AlertRule, match: Match, _previous: Match) -> Iterator[Alert]:
    fields = build_market_fields(match)[0] if match.market.flagged_venue else None
    market = MarketView(**fields) if fields else None
    if market and market.side and market.edge:
        backed_player = match.players[market.side - 1]
        size_text = "" if market.size is None else f", ${market.size:,.0f} on offer"
        yield Alert(
            f"{rule.kind}:{match.phase}:{backed_player.id}",
            f"Value flag: {backed_player.name} at {market.odds[market.side - 1]:.2f} "
            f"({market.venue}{size_text}), edge {market.edge * 100:.1f} points",
            IN_PLAY_VALUE_ALERT_TTL if match.phase is Phase.IN_PLAY else ALERT_TTL,
        )


_CONDITION_BY_KIND: dict[AlertKind, _Condition] = {
    AlertKind.PRICE_BELOW: _find_price_alerts,
    AlertKind.PRICE_ABOVE: _find_price_alerts,
    AlertKind.BREAK_DOWN: _find_break_down_alerts,
    AlertKind.SET_DOWN: _find_set_down_alerts,
    AlertKind.SET_END: _find_set_end_alerts,
    AlertKind.MATCH_END: _find_match_end_alerts,
    AlertKind.START: _find_start_alerts,
    AlertKind.UPSET: _find_upset_alerts,
    AlertKind.DECIDING_SET: _find_deciding_set_alerts,
    AlertKind.VALUE: _find_value_alerts,
}


def _was_open(previous: Match) -> bool:
    """Return False for a match's first observation: scoreboards also list earlier results."""
    return previous.tracker_state.transition_count > 0 and not previous.tracker_state.status.is_over


def _get_favourite(match: Match) -> Side | None:
    """Return the model's favourite before the match, if both players are rated."""
    if match.opening_probability is None or not match.is_rated:
        return None
    return 1 if match.opening_probability >= 0.5 else 2


def _get_name(match: Match, side: Side) -> str:
    return match.players[side - 1].name


def _describe_opening(match: Match, side: Side) -> str:
    opening = get_side_probability(match.opening_probability or 0, side)
    return f"{_get_name(match, side)} began at {_format_alert_probability(opening)}"


def _format_alert_probability(probability: float) -> str:
    """Spell out `<` and `>`, which the notifier would replace with parentheses."""
    return format_probability(probability).replace("<", "under ").replace(">", "over ")


def _format_players(match: Match) -> str:
    return f"{match.players[0].name} v {match.players[1].name}"

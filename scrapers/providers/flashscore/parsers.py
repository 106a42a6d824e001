"""Parses Flashscore's feed format: match lists, summaries and point histories.

A field is `KEY÷VALUE¬`, and `~` separates records. The keys used here are:

    AA match id         AB phase, AC stage    AD start time      AS winner
    AE/AF names         PX/PY player ids      WU/WV name slugs   ZA tournament heading
    BA-BJ games by set  DA-DJ tiebreaks       WA/WB points       WC server
    HA start of a set   HC/HE score           HD tiebreak score  HG server, HL point scores
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from models.domain.observation import Competitor, Observation, PointRecord, TournamentInfo
from models.errors import quote_value
from models.events.surfaces import parse_surface
from models.tennis.notation import Scoreline
from models.tennis.types import Level, Pair, Status, Tour
from scrapers.errors import ParseError
from scrapers.parsing.records import (
    MAX_RECORDS,
    JsonRecord,
    ParseResult,
    SkippedRecordError,
    SkipReason,
    parse_records,
    parse_text,
)
from scrapers.parsing.scores import (
    PointLabels,
    has_games,
    parse_point_labels,
    parse_sets,
    parse_side,
)
from scrapers.point_history import MAX_POINTS, PointHistory
from scrapers.providers.flashscore import FLASHSCORE

MAX_FIELDS = 400_000

type FlashscoreRecord = dict[str, str]
type RowsById = dict[str, FlashscoreRecord]
"""Match records by match id, each with its tournament heading under ZA."""

_TOUR_AND_LEVEL_BY_CATEGORY = {
    "ATP SINGLES": (Tour.ATP, Level.TOUR),
    "WTA SINGLES": (Tour.WTA, Level.TOUR),
    "CHALLENGER MEN SINGLES": (Tour.ATP, Level.CHALLENGER),
    "CHALLENGER WOMEN SINGLES": (Tour.WTA, Level.CHALLENGER),
    "ITF MEN SINGLES": (Tour.ATP, Level.ITF),
    "ITF WOMEN SINGLES": (Tour.WTA, Level.ITF),
    "EXHIBITION MEN": (Tour.ATP, Level.EXHIBITION),
    "EXHIBITION WOMEN": (Tour.WTA, Level.EXHIBITION),
    "EXHIBITION MEN SINGLES": (Tour.ATP, Level.EXHIBITION),
    "EXHIBITION WOMEN SINGLES": (Tour.WTA, Level.EXHIBITION),
}
_QUALIFYING = re.compile(r"(?: - | )?\(?\bqualif\w*\)?", re.IGNORECASE)
_COURT = re.compile(r", (?:hard|clay|grass|carpet)\b.*", re.IGNORECASE)

_SET_KEYS = (("BA", "BB"), ("BC", "BD"), ("BE", "BF"), ("BG", "BH"), ("BI", "BJ"))
_TIEBREAK_KEYS_BY_STAGE = {
    47: ("DA", "DB"),
    48: ("DC", "DD"),
    49: ("DE", "DF"),
    50: ("DG", "DH"),
    51: ("DI", "DJ"),
}
_STATUS_BY_STAGE = {
    **dict.fromkeys((1, 4, 43), Status.SCHEDULED),
    **dict.fromkeys((36, 45, 335), Status.SUSPENDED),  # 335 is a medical timeout.
    **dict.fromkeys((8, 54), Status.RETIRED),
    **dict.fromkeys((5, 37), Status.CANCELLED),
    3: Status.FINISHED,
    9: Status.WALKOVER,
}
_AWAITING_UPDATES_STAGE = 42
_STATUS_BY_PHASE = {1: Status.SCHEDULED, 2: Status.LIVE}
_ROW_KEY_BY_SUMMARY_KEY = {"DA": "AB", "DB": "AC", "DC": "AD", "DE": "AG", "DF": "AH"}

_LOVE_ALL: PointLabels = ("0", "0")
_POINT_SCORE = re.compile(r"\b(\w{1,3}):(\w{1,3})\b")


class TournamentHeading(NamedTuple):
    tour: Tour
    tournament_info: TournamentInfo


def _iterate_fields(body: bytes) -> Iterator[tuple[str, str]]:
    """Yield each key and value in order, with ("~", "") between records."""
    text = body.decode(errors="replace").strip()
    if text in ("", "0"):
        return
    if "÷" not in text[:12]:
        raise ParseError(f"expected Flashscore's feed format, got {quote_value(text[:40])}")
    field_count, record_count = text.count("¬"), text.count("¬~")
    if field_count > MAX_FIELDS or record_count > 2 * MAX_RECORDS:
        raise ParseError(
            f"response has too many fields ({field_count}, limit {MAX_FIELDS}) "
            f"or records ({record_count}, limit {2 * MAX_RECORDS})"
        )
    # Text after the last terminator is a truncated field.
    for field in text.split("¬")[:-1]:
        if field.startswith("~"):
            yield "~", ""
        key, _, value = field.lstrip("~").partition("÷")
        yield key, value


def _split_records(body: bytes) -> list[FlashscoreRecord]:
    records: list[FlashscoreRecord] = [{}]
    for key, value in _iterate_fields(body):
        if key == "~":
            records.append({})
        else:
            records[-1].setdefault(key, value)
    return [record for record in records if record]


@lru_cache(maxsize=512)
def parse_heading(text: str) -> TournamentHeading:
    """Parse `CATEGORY - DISCIPLINE: Name (Country), surface`. The HTML board uses it too."""
    prefix, colon, event = _QUALIFYING.sub("", text).partition(":")
    if not colon:
        raise ParseError(f"invalid tournament heading {quote_value(text)}")
    category = " ".join(re.findall("[A-Z]+", prefix.upper()))
    if category not in _TOUR_AND_LEVEL_BY_CATEGORY:
        reason = SkipReason.DOUBLES if "DOUBLES" in category else SkipReason.OTHER_CONTESTS
        raise SkippedRecordError(reason)
    tour, level = _TOUR_AND_LEVEL_BY_CATEGORY[category]
    court = "".join(_COURT.findall(event)).lower()
    name = re.sub(r" \([^()]*\)", "", _COURT.sub("", event)).strip()
    if not name:
        raise ParseError(f"heading {quote_value(text)} has no tournament name")
    tournament_info = TournamentInfo(
        name,
        level=level,
        qualifying=_QUALIFYING.search(text) is not None,
        surface=parse_surface(court),
        # No captured response has an indoor event, so a missing marker does not imply outdoor.
        indoor=True if "indoor" in court else None,
    )
    return TournamentHeading(tour, tournament_info)


def parse_rows(body: bytes) -> RowsById:
    """Parse a day's list, or the recent changes, which have no headings and may omit keys."""
    rows: RowsById = {}
    heading: FlashscoreRecord = {}
    for record in _split_records(body):
        if "ZA" in record:
            heading = {"ZA": record["ZA"]}
        elif "AA" in record:
            rows[record["AA"].strip()] = record | heading
    return rows


def parse_summary(body: bytes) -> FlashscoreRecord:
    """Parse a match summary, and translate its keys to those of a list row."""
    summary = next(iter(_split_records(body)), {})
    row = {
        row_key: summary[summary_key]
        for summary_key, row_key in _ROW_KEY_BY_SUMMARY_KEY.items()
        if summary_key in summary
    }
    winner = {"H": "1", "A": "2"}.get(summary.get("DJ", ""))
    return row | {"AS": winner} if winner else row


def parse_matches(rows: Iterable[FlashscoreRecord]) -> ParseResult[Observation]:
    return parse_records(rows, "AA", _parse_match)


def _parse_match(row: JsonRecord) -> Observation:
    if "/" in row.get_text("AE"):
        raise SkippedRecordError(SkipReason.DOUBLES)
    if not re.fullmatch(r"[!-~]+", match_id := str(row.values["AA"])):
        raise ParseError(
            f"match id must be printable ASCII with no spaces, got {quote_value(match_id)}"
        )
    tour, tournament_info = parse_heading(row.require_text("ZA"))
    sets = parse_sets((row.get_count(home), row.get_count(away)) for home, away in _SET_KEYS)
    stage = row.get_count("AC") or 0
    if stage == _AWAITING_UPDATES_STAGE:
        raise SkippedRecordError(SkipReason.NO_LIVE_SCORE)
    status = _STATUS_BY_STAGE.get(stage) or _STATUS_BY_PHASE.get(row.get_count("AB") or 0)
    if status is None:
        raise ParseError(f"unknown stage {quote_value(stage)}")
    if status is Status.SCHEDULED and has_games(sets):
        status = Status.SUSPENDED
    points = None
    if status is Status.LIVE:
        points = parse_point_labels(row.get_text("WA"), row.get_text("WB"))
        if points is None and stage in _TIEBREAK_KEYS_BY_STAGE:
            points = parse_point_labels(*map(row.get_text, _TIEBREAK_KEYS_BY_STAGE[stage]))
    winner = parse_side(row.get_text("AS")) if status.is_over else None
    return Observation(
        source=FLASHSCORE.name,
        source_id=row.require_text("AA"),
        tour=tour,
        players=(_parse_player(row, "AE", "PX", "WU"), _parse_player(row, "AF", "PY", "WV")),
        tournament_info=tournament_info,
        status=status,
        starts_at=row.get_scheduled_time("AD"),
        scoreline=Scoreline(sets, points) if sets and status is not Status.SCHEDULED else None,
        server=parse_side(row.get_text("WC")) if status is Status.LIVE else None,
        winner=None if status is Status.CANCELLED else winner,
    )


def _parse_player(row: JsonRecord, name_key: str, id_key: str, slug_key: str) -> Competitor:
    if row.get_text(name_key).upper() in ("TBD", "BYE"):
        raise SkippedRecordError(SkipReason.UNKNOWN_PLAYERS)
    full_name = " ".join(word for word in row.get_text(slug_key).split("-") if word.isalpha())
    return Competitor(row.require_text(name_key), row.get_text(id_key) or None, full_name or None)


def parse_finished_games(body: bytes) -> PointHistory:
    """Return each score of the finished games from 0-0, and then the score after the last one."""
    history: list[PointRecord] = []
    sets: tuple[Pair, ...] = ()
    sets_before_tiebreak: tuple[Pair, ...] | None = None
    tiebreak_points = _LOVE_ALL
    for record in map(JsonRecord, _split_records(body)):
        if "HA" in record.values:
            sets, sets_before_tiebreak = parse_sets((*sets, (0, 0))), None
        if "HC" not in record.values:
            continue
        counts = (record.get_count("HC"), record.get_count("HE"))
        server = parse_side(record.get_text("HG"))
        if not sets or None in counts or len(history) > MAX_POINTS:
            raise ParseError(
                f"point history has a game with no set or score, or over {MAX_POINTS} points"
            )
        if sets_before_tiebreak is not None:
            history.append(PointRecord(Scoreline(sets_before_tiebreak, tiebreak_points), server))
            tiebreak_points = (str(counts[0]), str(counts[1]))
            continue
        if "HD" in record.values:
            # A tiebreak's result comes first, followed by one record per point.
            sets_before_tiebreak, tiebreak_points = sets, _LOVE_ALL
        else:
            # A game's list omits its last point, which the next score implies.
            pairs = _POINT_SCORE.findall(record.get_raw_text("HL"))
            scores = [_LOVE_ALL, *(_require_point_labels(*pair) for pair in pairs)]
            history += [PointRecord(Scoreline(sets, points), server) for points in scores]
        sets = parse_sets((*sets[:-1], counts))
    return (*history, PointRecord(Scoreline(sets, _LOVE_ALL), None)) if history else ()


def parse_current_game(body: bytes) -> list[PointLabels]:
    """Return each score of the game in progress, ending with the current one."""
    # TS and TE open and close a block, and SC is a score block. In it, PT names a property and PV
    # gives its value: the property PT is the player's side, and VA is that player's point label.
    labels_by_side: dict[str, list[str]] = {"1": [], "2": []}
    is_in_score, property_name, side = False, "", ""
    for key, value in _iterate_fields(body):
        if key in ("TS", "TE"):
            is_in_score, side = (key, value) == ("TS", "SC"), ""
        elif key == "PT":
            property_name = value
        elif key == "PV" and is_in_score and property_name == "PT":
            side = value
        elif key == "PV" and property_name == "VA" and side in labels_by_side:
            labels_by_side[side].append(parse_text(value, "point label"))
    return list(map(_require_point_labels, labels_by_side["1"], labels_by_side["2"], strict=False))


def append_current_game(
    history: PointHistory, current_game: list[PointLabels], match: Observation
) -> PointHistory:
    """Extend `history` up to the score of `match`, unless a game ended between the requests."""
    scoreline = match.scoreline or Scoreline()
    history_sets = history[-1].scoreline.sets if history else ()
    has_same_games = list(filter(any, history_sets)) == list(filter(any, scoreline.sets))
    if not has_same_games or scoreline.points not in current_game:
        return history
    server = None if scoreline.sets[-1:] == ((6, 6),) else match.server
    end_index = len(current_game) - current_game[::-1].index(scoreline.points)
    game_records = (
        PointRecord(Scoreline(scoreline.sets, points), server)
        for points in current_game[:end_index]
        if points != _LOVE_ALL
    )
    history = history or (PointRecord(Scoreline(scoreline.sets, _LOVE_ALL), server),)
    return (*history, *game_records)


def _require_point_labels(label1: str, label2: str) -> PointLabels:
    if labels := parse_point_labels(label1, label2):
        return labels
    raise ParseError(f"invalid point score {quote_value(f'{label1}:{label2}')}")

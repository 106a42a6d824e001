"""Resolution of a match's conditions from its source's data and the event's earlier editions."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from typing import NamedTuple

from models.domain.observation import MatchConditions, TournamentInfo
from models.domain.results import Result, find_most_common
from models.events import titles
from models.events.rules import QUALIFYING_ROUNDS, get_event_format, is_before_main_draw
from models.tennis.formats import MatchFormat
from models.tennis.types import Level, Surface, Tour

YEAR_DAYS = 365
WEEK_DAYS = 7
MID_EVENT_DAYS = 3
# An event's date shifts by a few weeks between years. A larger shift suggests a different event.
MAX_DATE_SHIFT_DAYS = 42
# The level and surface of an older edition are marked as assumed.
MAX_EDITION_AGE_DAYS = 3 * YEAR_DAYS + MAX_DATE_SHIFT_DAYS
MINOR_LEVELS = (Level.CHALLENGER, Level.ITF, Level.EXHIBITION)


@dataclass(frozen=True, slots=True)
class EventEdition:
    """One year's edition of an event, as recorded in the results."""

    tour: Tour
    name: str
    start: date
    level: Level
    surface: Surface
    indoor: bool | None


class EventConditions(NamedTuple):
    name: str | None
    level: Level
    surface: Surface
    indoor: bool
    assumed: tuple[str, ...] = ()


class DrawFormat(NamedTuple):
    format: MatchFormat
    is_qualifying: bool
    is_certain: bool


_COURT_FIELDS = ("surface", "indoor")
_CONDITIONS_BY_NAMED_EVENT = {
    titles.AUSTRALIAN_OPEN: EventConditions("Australian Open", Level.SLAM, Surface.HARD, False),
    titles.ROLAND_GARROS: EventConditions("Roland Garros", Level.SLAM, Surface.CLAY, False),
    titles.WIMBLEDON: EventConditions("Wimbledon", Level.SLAM, Surface.GRASS, False),
    titles.US_OPEN: EventConditions("US Open", Level.SLAM, Surface.HARD, False),
    titles.OLYMPICS: EventConditions("Olympics", Level.OLYMPICS, Surface.HARD, False),
    titles.DAVIS_CUP: EventConditions("Davis Cup", Level.TEAM, Surface.HARD, True, _COURT_FIELDS),
    titles.KING_CUP: EventConditions(
        "Billie Jean King Cup", Level.TEAM, Surface.HARD, True, _COURT_FIELDS
    ),
    titles.LAVER_CUP: EventConditions("Laver Cup", Level.TOUR, Surface.HARD, True),
    titles.NEXT_GEN: EventConditions("Next Gen Finals", Level.TOUR, Surface.HARD, True),
    titles.FINALS: EventConditions("Tour Finals", Level.FINALS, Surface.HARD, True),
    titles.UNITED_CUP: EventConditions("United Cup", Level.TOUR, Surface.HARD, False),
}
_OLYMPIC_SURFACE_BY_YEAR = {1992: Surface.CLAY, 2012: Surface.GRASS, 2024: Surface.CLAY}


def build_editions(results: Iterable[Result], tour: Tour) -> list[EventEdition]:
    """Return editions oldest first. Team ties are omitted, because each host selects a surface."""
    results_by_event = defaultdict(list)
    for result in results:
        if result.level is not Level.TEAM:
            results_by_event[result.event_id].append(result)
    editions = []
    for matches in results_by_event.values():
        draw = [match for match in matches if match.round not in QUALIFYING_ROUNDS] or matches
        surface = find_most_common([match.surface for match in draw])
        if surface is not None:
            name = find_most_common([match.tournament for match in draw]) or ""
            indoor = find_most_common([match.indoor for match in draw])
            editions.append(
                EventEdition(tour, name, draw[0].event_start, draw[0].level, surface, indoor)
            )
    return sorted(editions, key=lambda edition: (edition.start, edition.name))


class EventCalendar:
    """Known editions. A lookup ignores those that start a week or more after the match."""

    def __init__(self, editions: Iterable[EventEdition]) -> None:
        self._editions = sorted(editions, key=lambda edition: edition.start, reverse=True)
        self._get_event_conditions = lru_cache(maxsize=1024)(self._find_event_conditions)

    def resolve_conditions(
        self, tournament_info: TournamentInfo, tour: Tour, match_date: date
    ) -> MatchConditions:
        """Complete `tournament_info`. A `best_of` that the rules contradict is ignored."""
        info = tournament_info
        reported_level = info.level or titles.parse_level(info.tournament)
        event = self._get_event_conditions(
            info.tournament, info.city, reported_level, tour, match_date
        )
        level = event.level if reported_level in (None, Level.TOUR) else reported_level
        is_reported = {
            "level": reported_level not in (None, Level.TOUR),
            "surface": info.surface is not None,
            "indoor": info.indoor is not None,
        }
        assumed = tuple(field for field in event.assumed if not is_reported[field])
        draw = _resolve_draw(info, level, tour, match_date, is_level_known="level" not in assumed)
        return MatchConditions(
            tournament=event.name or info.tournament,
            level=level,
            surface=info.surface or event.surface,
            indoor=event.indoor if info.indoor is None else info.indoor,
            format=info.format or draw.format,
            round=info.round,
            qualifying=draw.is_qualifying,
            assumed=assumed if info.format or draw.is_certain else (*assumed, "format"),
        )

    def find_latest_start(self, title: str, tour: Tour, until: date) -> date | None:
        """Return the start of the newest recent edition at `title`'s location, in any month."""
        level = titles.parse_level(title) or Level.TOUR
        starts = (
            edition.start
            for location in titles.extract_locations(title)
            for edition in self._editions_by_location.get(location, ())
            if _is_same_circuit(edition, tour, level)
            and 0 <= _compute_age_days(edition, until) <= MAX_EDITION_AGE_DAYS
        )
        return next(starts, None)

    @cached_property
    def _editions_by_location(self) -> dict[str, list[EventEdition]]:
        editions_by_location = defaultdict(list)
        for edition in self._editions:
            editions_by_location[titles.get_location(edition.name)].append(edition)
        return dict(editions_by_location)

    def _find_event_conditions(
        self, title: str, city: str | None, level: Level | None, tour: Tour, match_date: date
    ) -> EventConditions:
        event = titles.OLYMPICS if level is Level.OLYMPICS else titles.find_named_event(title)
        if event == titles.OLYMPICS:
            surface = _OLYMPIC_SURFACE_BY_YEAR.get(match_date.year, Surface.HARD)
            return _CONDITIONS_BY_NAMED_EVENT[event]._replace(surface=surface)
        if event is not None and level is not Level.ITF:
            return _CONDITIONS_BY_NAMED_EVENT[event]
        locations = titles.extract_locations(title)
        locations += titles.extract_locations((city or "").partition(",")[0])
        same_location_editions: list[EventEdition] = []
        for location in dict.fromkeys(locations):
            if location in _CONDITIONS_BY_NAMED_EVENT:
                continue
            local_editions = [
                edition
                for edition in self._editions_by_location.get(location, ())
                if _compute_age_days(edition, match_date) > -WEEK_DAYS
            ]
            candidates = [
                edition
                for edition in local_editions
                if _is_same_circuit(edition, tour, level)
                and _is_same_time_of_year(edition, match_date)
            ]
            if candidates:
                editions = _select_event_editions(candidates, match_date)
                return _derive_conditions(editions, local_editions, match_date)
            same_location_editions += local_editions
        return self._estimate_conditions(same_location_editions, level, tour, match_date)

    def _estimate_conditions(
        self,
        same_location_editions: list[EventEdition],
        level: Level | None,
        tour: Tour,
        match_date: date,
    ) -> EventConditions:
        """Estimate conditions from editions at the same location, or else in the same week."""
        same_week = [
            edition
            for edition in self._editions
            if 0 < _compute_age_days(edition, match_date) < MAX_EDITION_AGE_DAYS
            and _compute_date_shift_days(edition, match_date) <= WEEK_DAYS
            and _is_same_circuit(edition, tour, level or Level.TOUR)
        ]
        week_surfaces = {edition.surface for edition in same_week}
        same_circuit = [
            edition for edition in same_location_editions if _is_same_circuit(edition, tour, level)
        ]
        same_time_of_year = [
            edition
            for edition in same_location_editions
            if _is_same_time_of_year(edition, match_date)
        ]
        same_surface = [
            edition
            for edition in same_circuit + same_location_editions
            if edition.surface in week_surfaces
        ]
        samples = same_time_of_year[:1] or same_surface[:1] or same_week
        surface = find_most_common(sample.surface for sample in samples) or Surface.HARD
        indoor = find_most_common(sample.indoor for sample in samples if sample.surface is surface)
        assumed = ("level", *_COURT_FIELDS)
        return EventConditions(None, level or Level.TOUR, surface, bool(indoor), assumed)


def is_tour_main_draw(info: TournamentInfo) -> bool:
    """Return True only if the source itself reports the main draw of a tour event."""
    is_tour_level = info.level not in (None, Level.TEAM, *MINOR_LEVELS)
    return is_tour_level and not _is_qualifying(info, info.level)


def _is_qualifying(info: TournamentInfo, level: Level | None) -> bool:
    if info.qualifying or info.round in QUALIFYING_ROUNDS:
        return True
    return level is not Level.TEAM and titles.is_qualifying_title(info.tournament)


def _resolve_draw(
    info: TournamentInfo, level: Level, tour: Tour, match_date: date, *, is_level_known: bool
) -> DrawFormat:
    event, round_name = titles.find_named_event(info.tournament), info.round
    is_qualifying = _is_qualifying(info, level)
    best_of, is_certain = None, True
    if level is not Level.SLAM:
        # Men play best of five only at named events.
        best_of = None if is_level_known or event else info.best_of
        is_certain = level is not Level.EXHIBITION and (is_level_known or info.best_of is not None)
        is_certain |= info.level is Level.TOUR
    elif round_name is None and not is_qualifying:
        is_qualifying = event in titles.SLAMS and is_before_main_draw(event, match_date)
        best_of = info.best_of
        is_certain = tour is Tour.WTA or best_of == (3 if is_qualifying else 5)
    elif is_qualifying and round_name not in QUALIFYING_ROUNDS and event == titles.WIMBLEDON:
        best_of = info.best_of
        is_certain = tour is Tour.WTA or best_of is not None
    if is_qualifying and round_name not in QUALIFYING_ROUNDS:
        round_name = QUALIFYING_ROUNDS[0]
    match_format = get_event_format(info.tournament, level, tour, match_date, round_name, best_of)
    return DrawFormat(match_format, is_qualifying, is_certain)


def _select_event_editions(candidates: list[EventEdition], match_date: date) -> list[EventEdition]:
    """Select one of a location's events near `match_date`. Return its editions, newest first."""

    def compute_distance(edition: EventEdition) -> int:
        age_years = round(_compute_age_days(edition, match_date) / YEAR_DAYS)
        # A source that omits the level most probably reports the larger event.
        penalty_weeks = 3 * age_years + (edition.level in MINOR_LEVELS)
        return _compute_date_shift_days(edition, match_date) + WEEK_DAYS * penalty_weeks

    nearest = min(candidates, key=compute_distance)
    min_gap_days = YEAR_DAYS - MAX_DATE_SHIFT_DAYS
    return [
        edition
        for edition in candidates
        if _is_same_circuit(edition, nearest.tour, nearest.level)
        and (edition is nearest or _compute_age_days(edition, nearest.start) > min_gap_days)
    ]


def _derive_conditions(
    editions: list[EventEdition], local_editions: list[EventEdition], match_date: date
) -> EventConditions:
    """Use the newest of `editions`. `local_editions` contains all events at the same location."""
    latest = editions[0]
    level, surface = latest.level, latest.surface
    assumed = []
    if _compute_age_days(latest, match_date) > MAX_EDITION_AGE_DAYS:
        level = level if level in MINOR_LEVELS else Level.TOUR
        assumed += ["level", "surface"]
    elif len(editions) > 1 and editions[1].surface is not surface:
        # A single edition on a new surface is usually a real change, but may be a data error.
        assumed.append("surface")
    # Some results files have no indoor column, so also read `indoor` from concurrent
    # editions at this location.
    concurrent = [
        edition for edition in local_editions if _is_same_time_of_year(edition, match_date)
    ]
    flags = (edition.indoor for edition in editions + concurrent if edition.surface is surface)
    indoor = next((flag for flag in flags if flag is not None), None)
    if "surface" in assumed or (indoor is None and surface is not Surface.GRASS):
        assumed.append("indoor")
    name = titles.get_display_name(latest.name)
    return EventConditions(name, level, surface, bool(indoor), tuple(assumed))


def _is_same_circuit(edition: EventEdition, tour: Tour, level: Level | None) -> bool:
    """Compare tour and circuit. Main-tour levels all match: an event can move from 250 to 500."""
    if edition.tour is not tour:
        return False
    if level in MINOR_LEVELS:
        return edition.level is level
    if level is None:
        return edition.level is not Level.ITF
    return edition.level not in MINOR_LEVELS


def _compute_age_days(edition: EventEdition, as_of_date: date) -> int:
    return (as_of_date - edition.start).days


def _compute_date_shift_days(edition: EventEdition, match_date: date) -> int:
    """Return the distance from the middle of `edition` to `match_date`, ignoring the year."""
    days = (_compute_age_days(edition, match_date) - MID_EVENT_DAYS) % 365.25
    return round(min(days, 365.25 - days))


def _is_same_time_of_year(edition: EventEdition, match_date: date) -> bool:
    return _compute_date_shift_days(edition, match_date) <= MAX_DATE_SHIFT_DAYS

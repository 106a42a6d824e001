from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.domain.observation import TournamentInfo
from models.events.calendar import EventCalendar, EventEdition, is_tour_main_draw
from models.events.rules import get_event_format
from models.tennis.types import Level, Surface, Tour

ATP, WTA = Tour
HARD, CLAY, GRASS = Surface
CALENDAR = EventCalendar(
    [
        EventEdition(ATP, "Stuttgart", date(2025, 6, 9), Level.TWO_FIFTY, GRASS, False),
        EventEdition(WTA, "Stuttgart", date(2025, 4, 14), Level.FIVE_HUNDRED, CLAY, True),
        EventEdition(ATP, "Basel", date(2025, 10, 20), Level.FIVE_HUNDRED, HARD, True),
        EventEdition(ATP, "Rome Masters", date(2025, 5, 7), Level.MASTERS, CLAY, False),
        EventEdition(ATP, "Rome 2", date(2025, 4, 21), Level.CHALLENGER, CLAY, False),
        EventEdition(WTA, "Montreal", date(2025, 7, 27), Level.MASTERS, HARD, False),
        EventEdition(ATP, "Hamburg Masters", date(2008, 5, 11), Level.MASTERS, CLAY, False),
        EventEdition(ATP, "Stuttgart", date(2027, 6, 7), Level.TWO_FIFTY, HARD, False),
    ]
)


@pytest.mark.parametrize(
    ("title", "tour", "match_date", "expected"),
    [
        ("Boss Open", ATP, date(2026, 6, 10), ("Stuttgart", "250", GRASS, False)),
        ("Porsche Tennis Grand Prix", WTA, date(2026, 4, 15), ("Stuttgart", "500", CLAY, True)),
        ("ATP Basel", ATP, date(2026, 10, 24), ("Basel", "500", HARD, True)),
        ("Swiss Indoors Basel", ATP, date(2026, 10, 24), ("Basel", "500", HARD, True)),
        ("Internazionali BNL", ATP, date(2026, 5, 9), ("Rome Masters", "masters", CLAY, False)),
        ("Challenger Rome", ATP, date(2026, 4, 22), ("Rome", "challenger", CLAY, False)),
        ("Toronto", WTA, date(2026, 8, 3), ("Canada", "masters", HARD, False)),
        ("French Open", WTA, date(2026, 5, 28), ("Roland Garros", "slam", CLAY, False)),
    ],
)
def test_known_event_takes_conditions_from_earlier_edition(title, tour, match_date, expected):
    conditions = CALENDAR.resolve_conditions(TournamentInfo(title), tour, match_date)
    assert (
        conditions.tournament,
        conditions.level,
        conditions.surface,
        conditions.indoor,
    ) == expected
    assert conditions.assumed == ()


def test_new_event_assumes_surface_of_same_week():
    conditions = CALENDAR.resolve_conditions(
        TournamentInfo("Atlantis Open"), ATP, date(2026, 6, 10)
    )
    assert conditions.surface is GRASS
    assert set(conditions.assumed) == {"level", "surface", "indoor", "format"}


def test_outdated_edition_gives_assumed_tour_level():
    conditions = CALENDAR.resolve_conditions(TournamentInfo("Hamburg"), ATP, date(2026, 5, 18))
    assert (conditions.level, conditions.surface) == (Level.TOUR, CLAY)
    assert "level" in conditions.assumed


def test_reported_surface_is_accepted_and_invalid_best_of_is_ignored():
    conditions = CALENDAR.resolve_conditions(
        TournamentInfo("Basel", surface=CLAY, best_of=5), ATP, date(2026, 10, 24)
    )
    assert (conditions.surface, conditions.format.best_of) == (CLAY, 3)


def test_slam_match_without_round_infers_qualifying_from_date():
    early, late = (
        CALENDAR.resolve_conditions(TournamentInfo("US Open"), ATP, date(2026, 8, day))
        for day in (25, 31)
    )
    assert (early.qualifying, early.format.best_of, late.format.best_of) == (True, 3, 5)
    assert "format" in early.assumed


@pytest.mark.parametrize(
    ("title", "level", "tour", "year", "round", "expected_code"),
    [
        ("Australian Open", Level.SLAM, ATP, 2018, "R64", "SET5-S:6/TB7-F:6"),
        ("Australian Open", Level.SLAM, WTA, 2019, "R64", "SET3-S:6/TB7-F:6/TB10"),
        ("Roland Garros", Level.SLAM, ATP, 2021, "F", "SET5-S:6/TB7-F:6"),
        ("Roland Garros", Level.SLAM, ATP, 2022, "Q3", "SET3-S:6/TB7-F:6/TB10"),
        ("Wimbledon", Level.SLAM, ATP, 2019, "F", "SET5-S:6/TB7-F:6/TB7@12"),
        ("Wimbledon", Level.SLAM, ATP, 2024, "Q3", "SET5-S:6/TB7-F:6/TB10"),
        ("US Open", Level.SLAM, ATP, 2021, "QF", "SET5-S:6/TB7"),
        ("London Olympics", Level.OLYMPICS, ATP, 2012, "SF", "SET3-S:6/TB7-F:6"),
        ("Rio Olympics", Level.OLYMPICS, ATP, 2016, "F", "SET5-S:6/TB7"),
        ("Davis Cup WG F", Level.TEAM, ATP, 2015, "RR", "SET5-S:6/TB7-F:6"),
        ("Davis Cup WG F", Level.TEAM, ATP, 2018, "RR", "SET5-S:6/TB7"),
        ("Davis Cup Finals", Level.TEAM, ATP, 2019, "RR", "SET3-S:6/TB7"),
        ("Laver Cup", Level.TOUR, ATP, 2024, "RR", "SET3-S:6/TB7-F:TB10"),
        ("Next Gen ATP Finals", Level.TOUR, ATP, 2024, "RR", "SET5-S:4NOAD/TB7@3"),
        ("Basel", Level.FIVE_HUNDRED, ATP, 2024, "F", "SET3-S:6/TB7"),
    ],
)
def test_format_depends_on_event_year_and_round(title, level, tour, year, round, expected_code):
    assert get_event_format(title, level, tour, year, round).code == expected_code


def test_tour_main_draw_requires_reported_tour_level():
    assert is_tour_main_draw(TournamentInfo("Basel", level=Level.TOUR))
    assert not is_tour_main_draw(TournamentInfo("Basel"))
    assert not is_tour_main_draw(TournamentInfo("Basel - Qualification", level=Level.TOUR))
    assert not is_tour_main_draw(TournamentInfo("Davis Cup", level=Level.TEAM))


@given(
    st.builds(
        TournamentInfo,
        tournament=st.text() | st.sampled_from(["Wimbledon", "Rome qualifying", "Davis Cup"]),
        best_of=st.none() | st.integers(),
        format=st.none(),
    ),
    st.sampled_from(Tour),
    st.dates(),
)
def test_arbitrary_tournament_info_resolves_to_best_of_three_or_five(
    tournament_info, tour, match_date
):
    assert CALENDAR.resolve_conditions(tournament_info, tour, match_date).format.best_of in (3, 5)

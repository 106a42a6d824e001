"""Player aliases and event overrides, which take precedence over automatic resolution."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime

from sqlalchemy import Connection, Table, delete, func, or_, select, union_all

from app.results.aliases import load_alias_table
from app.results.reader import load_player_redirects
from app.storage.database import Database, Lock, upsert_rows
from app.storage.tables.identity import aliases, event_overrides
from models.domain.observation import Competitor, MatchConditions, TournamentInfo
from models.errors import InputError, NotFoundError, quote_value
from models.events.calendar import EventCalendar, is_tour_main_draw
from models.events.titles import has_phrase, normalize_title
from models.names.aliases import AliasTable, build_alias_key
from models.names.player_index import NameResolution, PlayerIndex
from models.names.spelling import MAX_NAME_LENGTH, tokenize_name
from models.tennis.formats import MatchFormat, parse_format
from models.tennis.types import Level, Surface, Tour

MAX_ROWS_PER_TABLE = 5000


@dataclass(frozen=True, slots=True)
class Alias:
    tour: Tour
    name: str
    player_id: str | None
    """None makes the name unrated."""


@dataclass(frozen=True, slots=True)
class EventOverride:
    event: str
    """A phrase that the event's title must contain."""
    tour: Tour | None = None
    surface: Surface | None = None
    indoor: bool | None = None
    level: Level | None = None
    format: MatchFormat | None = None


class Overrides:
    """An in-memory snapshot of all aliases and event overrides."""

    def __init__(self, aliases: Iterable[Alias] = (), events: Iterable[EventOverride] = ()) -> None:
        self.aliases = {(alias.tour, build_alias_key(alias.name)): alias for alias in aliases}
        self._alias_table = AliasTable(
            {key: alias.player_id for key, alias in self.aliases.items()}
        )
        # Sorted from least to most specific, because later overrides take precedence.
        self.events = sorted(
            events, key=lambda override: (len(override.event), override.tour is not None)
        )

    def resolve_competitor(
        self,
        player_index: PlayerIndex,
        competitor: Competitor,
        tour: Tour,
        match_date: date,
        tournament_info: TournamentInfo | None = None,
    ) -> NameResolution:
        is_main_draw = tournament_info is not None and is_tour_main_draw(tournament_info)
        return player_index.resolve_competitor(
            competitor, tour, match_date, is_main_draw=is_main_draw, aliases=self._alias_table
        )

    def resolve_conditions(
        self, calendar: EventCalendar, tournament_info: TournamentInfo, tour: Tour, match_date: date
    ) -> MatchConditions:
        conditions = calendar.resolve_conditions(tournament_info, tour, match_date)
        if not self.events:
            return conditions
        titles = normalize_title(tournament_info.tournament), normalize_title(conditions.tournament)
        for override in self.events:
            phrase = normalize_title(override.event)
            if override.tour in (None, tour) and any(has_phrase(title, phrase) for title in titles):
                tournament_info = _apply_override(tournament_info, override)
        return calendar.resolve_conditions(tournament_info, tour, match_date)


def _apply_override(info: TournamentInfo, override: EventOverride) -> TournamentInfo:
    return replace(
        info,
        surface=override.surface or info.surface,
        indoor=info.indoor if override.indoor is None else override.indoor,
        level=override.level or info.level,
        format=override.format or info.format,
    )


def load_overrides(connection: Connection) -> Overrides:
    redirects = load_player_redirects(connection)
    stored_aliases = [
        Alias(Tour(row.tour), row.name, redirects.get(row.player_id, row.player_id))
        for row in connection.execute(select(aliases).order_by(aliases.c.tour, aliases.c.words))
    ]
    stored_events = [
        EventOverride(
            event=row.event,
            tour=Tour(row.tour) if row.tour else None,
            surface=row.surface and Surface(row.surface),
            indoor=row.indoor,
            level=row.level and Level(row.level),
            format=row.format and parse_format(row.format),
        )
        for row in connection.execute(select(event_overrides).order_by(event_overrides.c.words))
    ]
    return Overrides(stored_aliases, stored_events)


# Built once, because the writer executes it every second.
_SET_TIMES = union_all(select(aliases.c.set_at), select(event_overrides.c.set_at)).subquery()
_SELECT_FINGERPRINT = select(func.count(), func.max(_SET_TIMES.c.set_at))


def load_overrides_fingerprint(connection: Connection) -> str:
    """Return a value that changes whenever an alias or an event override is set or removed."""
    row_count, latest_set_at = connection.execute(_SELECT_FINGERPRINT).one()
    return f"{row_count}/{latest_set_at}"


def set_alias(
    database: Database, player_index: PlayerIndex, name: str, player: str | None, tour: Tour | None
) -> Alias:
    """Map `name` to `player`, an id or a name. If `player` is None, make `name` unrated."""
    name = _validate_name(name, "name")
    if player is not None:
        with database.read() as connection:
            target = player_index.find_player(player, tour, load_alias_table(connection))
        alias = Alias(target.tour, name, target.id)
    elif tour is not None:
        alias = Alias(tour, name, None)
    else:
        raise InputError("tour is required for an alias without a player", "tour")
    values = {"name": name, "player_id": alias.player_id}
    _save_row(database, aliases, alias.tour, build_alias_key(name), values)
    return alias


def remove_alias(database: Database, name: str, tour: Tour | None) -> None:
    if not _delete_rows(database, aliases, tour, build_alias_key(name)):
        raise NotFoundError(f"there is no alias {quote_value(name)}")


def set_event_override(database: Database, override: EventOverride) -> None:
    """Save `override`, replacing any override with the same phrase and tour."""
    event = _validate_name(override.event, "event")
    conditions = {
        "surface": override.surface,
        "indoor": override.indoor,
        "level": override.level,
        "format": override.format and override.format.code,
    }
    if all(value is None for value in conditions.values()):
        raise InputError("at least one of surface, indoor, level and format is required", "event")
    values = {"event": event, **conditions}
    _save_row(database, event_overrides, override.tour or "", normalize_title(event), values)


def remove_event_override(database: Database, event: str, tour: Tour | None) -> None:
    if not _delete_rows(database, event_overrides, tour, normalize_title(event)):
        raise NotFoundError(f"there is no override for {quote_value(event)}")


def _validate_name(text: str, field: str) -> str:
    """Return `text` with its whitespace collapsed. Raise InputError if it is not a valid name."""
    text = " ".join(text.split())
    if len(text) > MAX_NAME_LENGTH:
        raise InputError(
            f"{field} must have at most {MAX_NAME_LENGTH} characters, got {len(text)}", field
        )
    if not text.isprintable() or not tokenize_name(text):
        raise InputError(
            f"{field} must be printable and contain a word, got {quote_value(text)}", field
        )
    return text


def _save_row(
    database: Database, table: Table, tour: str, normalized_key: str, values: Mapping[str, object]
) -> None:
    is_other_row = or_(table.c.tour != tour, table.c.words != normalized_key)
    count_query = select(func.count()).select_from(table).where(is_other_row)
    with database.write(Lock.LIVE) as connection:
        if connection.execute(count_query).scalar_one() >= MAX_ROWS_PER_TABLE:
            label = table.name.replace("_", " ")
            raise InputError(f"the limit of {MAX_ROWS_PER_TABLE} {label} is reached: remove one")
        row = {"tour": tour, "words": normalized_key, "set_at": datetime.now(UTC), **values}
        upsert_rows(connection, table, [row])


def _delete_rows(database: Database, table: Table, tour: Tour | None, normalized_key: str) -> int:
    """Delete `normalized_key` on `tour`, or on every tour if it is None. Return the row count."""
    statement = delete(table).where(table.c.words == normalized_key)
    if tour is not None:
        statement = statement.where(table.c.tour == tour)
    with database.write(Lock.LIVE) as connection:
        return connection.execute(statement).rowcount

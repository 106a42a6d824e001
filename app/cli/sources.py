"""`netcord sources`: list, enable and disable the sources, or poll each one once."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.database import open_configured_database
from models.errors import InputError, NetcordError, quote_value
from models.tennis.types import Status

if TYPE_CHECKING:
    from app.settings import Settings
    from scrapers.feed import PollResult
    from scrapers.parsing.records import SkipReason
    from scrapers.providers import SourceSpec

MAX_PRINTED_ERRORS = 10

_TIME_FORMAT = "%Y-%m-%d %H:%M:%S UTC"


def run_sources_command(
    is_list: Annotated[
        bool, typer.Option("--list", help="List every source and its terms, and send no request.")
    ] = False,
    is_json: Annotated[bool, typer.Option("--json", help="With --list, print JSON.")] = False,
    enable: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Print a source's terms and enable it, also in a running server."
        ),
    ] = None,
    disable: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Disable a source.")
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Save the raw responses here, with API keys redacted."),
    ] = None,
    read: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Parse a saved response, and send no request."),
    ] = None,
) -> None:
    """Choose the sources. Without options, poll each enabled one once; exit with 1 if any fails."""
    modes = {
        "--list": is_list,
        "--enable or --disable": enable or disable,
        "--save": save,
        "--read": read,
    }
    if len(given := [option for option, value in modes.items() if value]) > 1:
        raise InputError(f"{' and '.join(given)} cannot be used together")
    if is_json and not is_list:
        raise InputError("--json requires --list")
    if is_list:
        _print_sources(is_json)
    elif enable or disable:
        _choose_sources(enable or [], disable or [])
    elif read:
        _print_saved_response(read)
    else:
        _poll_sources(save)


def _load_enabled_sources(settings: Settings) -> list[SourceSpec]:
    from app.sources.choices import is_chosen_by_environment, load_enabled_sources
    from scrapers.registry import SOURCE_REGISTRY

    if is_chosen_by_environment(settings):  # The check then works without a database.
        return [SOURCE_REGISTRY[name] for name in settings.sources]
    with open_configured_database(settings) as database, database.read() as connection:
        return load_enabled_sources(connection, settings)


def _print_sources(is_json: bool) -> None:
    from app.settings import load_settings
    from app.sources.coverage import describe_data
    from scrapers.registry import SOURCE_REGISTRY

    enabled_specs = _load_enabled_sources(load_settings())
    if is_json:
        entries = [
            {"name": name, "enabled": spec in enabled_specs, "terms": spec.terms}
            for name, spec in SOURCE_REGISTRY.items()
        ]
        typer.echo(json.dumps(entries, indent=2))
        return
    for name, spec in SOURCE_REGISTRY.items():
        state = "on" if spec in enabled_specs else "off"
        typer.echo(f"{name} ({state}): {describe_data(spec)}\n  Terms: {spec.terms}")


def _choose_sources(enabled_names: list[str], disabled_names: list[str]) -> None:
    from app.settings import load_settings
    from app.sources.choices import is_chosen_by_environment, save_choices
    from app.sources.config import format_terms
    from scrapers.registry import SOURCE_REGISTRY

    choices: dict[str, bool] = {}
    for names, is_enabled in ((enabled_names, True), (disabled_names, False)):
        for name in map(str.lower, names):
            if name not in SOURCE_REGISTRY:
                raise InputError(
                    f"unknown source {quote_value(name)}; choose from {', '.join(SOURCE_REGISTRY)}"
                )
            if choices.setdefault(name, is_enabled) != is_enabled:
                raise InputError(f"{name} is given to both --enable and --disable")
    settings = load_settings()
    with open_configured_database(settings) as database:
        save_choices(database, choices)
    for name, is_enabled in choices.items():
        if is_enabled:
            typer.echo(format_terms(SOURCE_REGISTRY[name], settings))
        typer.echo(f"Stored: {name} is {'on' if is_enabled else 'off'}.")
    if is_chosen_by_environment(settings):
        typer.echo(
            "NETCORD_SOURCES is set and decides alone: unset it for this choice to apply.", err=True
        )
    else:
        typer.echo("A running server follows within seconds, unless it has NETCORD_SOURCES set.")


def _poll_sources(output_directory: Path | None) -> None:
    import asyncio

    from app.settings import load_settings
    from app.sources.check import check_sources, save_responses
    from app.sources.config import format_terms

    settings = load_settings()
    if output_directory:
        save_responses({}, output_directory)  # Reject an invalid path before any paid request.
    specs = _load_enabled_sources(settings)
    terms = [format_terms(spec, settings) for spec in specs]
    typer.echo("\n".join(terms) or "No sources are enabled: nothing is fetched.")
    polled_specs = [spec for spec in specs if spec.feed_path]
    results, bodies = asyncio.run(check_sources(polled_specs, settings))
    health_lines = _load_health_lines(settings) if specs else {}
    for spec in specs:
        result_lines = _format_poll_result(spec, results.get(spec.name))
        typer.echo("\n".join(["", *result_lines, *health_lines.get(spec.name, [])]))
    if output_directory:
        save_responses(bodies, output_directory)
        typer.echo(f"\nResponses saved in {output_directory}: {len(bodies)}")
    if any(result.failure for result in results.values()):
        raise typer.Exit(1)


def _load_health_lines(settings: Settings) -> dict[str, list[str]]:
    """Return the last success and error that the service stored, by source name."""
    from app.sources.health import load_source_statuses

    try:
        with open_configured_database(settings) as database, database.read() as connection:
            statuses = load_source_statuses(connection, settings)
    except NetcordError as error:
        typer.echo(f"Cannot read the stored source health: {error}", err=True)
        return {}
    lines = {}
    for status in statuses:
        success = status.last_success and f"{status.last_success:{_TIME_FORMAT}}"
        failure = (
            status.last_error_at and f"{status.last_error_at:{_TIME_FORMAT}}, {status.last_error}"
        )
        lines[status.name] = [
            f"  the service's last success: {success or 'none'}",
            f"  the service's last error: {failure or 'none'}",
        ]
    return lines


def _print_saved_response(path: Path) -> None:
    from app.sources.check import read_saved_response

    parsed = read_saved_response(path)
    lines = _format_records(parsed.items, parsed.skipped_counts, parsed.errors)
    typer.echo("\n".join([f"Records parsed in {path.name}: {len(parsed.items)}", *lines]))


def _format_poll_result(spec: SourceSpec, result: PollResult | None) -> Iterator[str]:
    if result is None:
        yield f"{spec.name}: not polled; `netcord update` downloads it"
    elif result.failure:
        yield f"{spec.name}: failed: {result.failure}"
    else:
        counts = Counter(match.status for match in result.observations)
        breakdown = ", ".join(f"{counts[status]} {status}" for status in Status if counts[status])
        summaries = {
            "scores": f"matches: {counts.total()}{f' ({breakdown})' if breakdown else ''}",
            "prices": f"prices: {len(result.quotes)}",
            "draws": "draws: read by the service",
        }
        yield f"{spec.name}: ok; {'; '.join(summaries[name] for name in spec.data_types)}"
        in_play = [match for match in result.observations if match.status.is_in_play]
        yield from _format_records(in_play, result.skipped_counts, result.errors)


def _format_records(
    records: Sequence[object], skipped_counts: Counter[SkipReason], errors: list[str]
) -> Iterator[str]:
    yield from (f"  {_format_record(record)}" for record in records)
    if skipped_counts:
        counts = (f"{reason} {count}" for reason, count in skipped_counts.most_common())
        yield f"  skipped: {', '.join(counts)}"
    yield from (f"  error: {message}" for message in errors[:MAX_PRINTED_ERRORS])
    if len(errors) > MAX_PRINTED_ERRORS:
        yield f"  errors not shown: {len(errors) - MAX_PRINTED_ERRORS}"


def _format_record(record: object) -> str:
    from models.domain.observation import Observation
    from models.domain.quote import Quote

    if isinstance(record, Quote):
        asks = (
            f"{quote.player.name} {f'{quote.ask:.3f}' if quote.ask else 'no price'}"
            for quote in record.player_quotes
        )
        return f"{record.venue}: {', '.join(asks)}"
    if not isinstance(record, Observation):
        return repr(record)
    names = [player.name for player in record.players]
    parts = [f"{record.tournament_info.tournament}: {' v '.join(names)}", record.status]
    if scoreline := record.scoreline:
        pairs = (*scoreline.sets, *([scoreline.points] if scoreline.points else []))
        parts.append(" ".join(f"{count1}-{count2}" for count1, count2 in pairs))
    for side, verb in ((record.server, "serving"), (record.winner, "won")):
        if side:
            parts.append(f"{names[side - 1]} {verb}")
    return ", ".join(filter(None, parts))

"""`netcord predict`: a forecast for two named players."""

import gc
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.database import open_configured_database
from app.process import pause_garbage_collection
from models.domain.formatting import (
    CONTRIBUTION_LABELS,
    format_outdated_ratings,
    format_probability,
)
from models.tennis.types import ModelName, Surface, Tour

if TYPE_CHECKING:
    from app.queries.prediction import Prediction

INACTIVITY_WARNING_DAYS = 180


@pause_garbage_collection()
def print_prediction(
    player1: Annotated[str, typer.Argument(help="A full name, a surname or an id.")],
    player2: Annotated[str, typer.Argument(help="The opponent's name or id.")],
    tour: Annotated[
        Tour | None,
        typer.Option(case_sensitive=False, help="Required only if a name exists in both tours."),
    ] = None,
    surface: Annotated[
        Surface, typer.Option(case_sensitive=False, help="The court surface.")
    ] = Surface.HARD,
    indoor: Annotated[bool, typer.Option("--indoor", help="The match is played indoors.")] = False,
    best_of: Annotated[int | None, typer.Option(help="1, 3 or 5 sets. Defaults to 3.")] = None,
    match_format: Annotated[
        str | None, typer.Option("--format", help="A code such as SET3-S:6/TB7, or a format name.")
    ] = None,
    score: Annotated[
        str, typer.Option(help="From player 1's point of view, as in '6-4 3-2 30-15'.")
    ] = "",
    server: Annotated[int | None, typer.Option(help="The next point's server: 1 or 2.")] = None,
    model: Annotated[
        ModelName | None, typer.Option(case_sensitive=False, help="Defaults to NETCORD_MODEL.")
    ] = None,
    opening: Annotated[
        str, typer.Option(help="Start from this probability for player 1, as in 0.62 or 62%.")
    ] = "",
    odds1: Annotated[
        str, typer.Option(help="Start from a pair of odds: player 1's, as in 1.6, 8/13 or -160.")
    ] = "",
    odds2: Annotated[str, typer.Option(help="Player 2's odds, with --odds1.")] = "",
    with_markets: Annotated[
        bool, typer.Option("--markets", help="Also price set betting, handicaps and totals.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the API's JSON.")] = False,
) -> None:
    """Forecast a match between two players, before the start or at any score."""
    from app.queries.prediction import PredictionRequest, predict_match
    from app.ratings.rating_set import load_bundled_rating_set
    from app.settings import load_settings

    settings = load_settings()
    # Opening the default database would create it, which a forecast must not do.
    if settings.database_url is None and not settings.default_database_path.exists():
        ratings = load_bundled_rating_set()
    else:
        from app.ratings.loading import load_or_rebuild_rating_set

        with open_configured_database(settings) as database:
            ratings = load_or_rebuild_rating_set(database, settings.parameter_store)
    # Typer has checked the types, and `predict_match` raises InputError for an invalid value.
    request = PredictionRequest.model_construct(
        player1=player1,
        player2=player2,
        tour=tour,
        surface=surface,
        indoor=indoor,
        best_of=best_of,
        format=match_format,
        score=score,
        server=server,
        model=model,
        opening=opening,
        odds1=odds1,
        odds2=odds2,
    )
    arguments = ratings, request, settings, datetime.now(UTC).date()
    if with_markets:
        from app.cli.market_table import format_markets
        from app.queries.prediction_outlook import predict_outlook

        prediction: Prediction = (outlook := predict_outlook(*arguments))
        text = f"{_format_prediction(prediction)}\n\n{format_markets(outlook)}"
    else:
        prediction = predict_match(*arguments)
        text = _format_prediction(prediction)
    typer.echo(prediction.model_dump_json(indent=2) if as_json else text)
    gc.freeze()  # Otherwise the collector would scan all the ratings just before the exit.


def _format_prediction(prediction: Prediction) -> str:
    player1, player2 = prediction.players
    surface = f"indoor {prediction.surface}" if prediction.indoor else prediction.surface
    heading_parts = [prediction.tour.upper(), surface, prediction.format_name]
    if prediction.score != "0-0":
        heading_parts.append(prediction.score)
    if prediction.server:
        heading_parts.append(f"{prediction.players[prediction.server - 1].name} to serve")
    lines = [", ".join(heading_parts), ""]
    name_width = max(len(player1.name), len(player2.name))
    for player, probability, low, high in (
        (player1, prediction.probability, prediction.low, prediction.high),
        (player2, 1 - prediction.probability, 1 - prediction.high, 1 - prediction.low),
    ):
        odds = f"{1 / probability:.2f}" if probability else "none"
        lines.append(
            f"{player.name:<{name_width}}  {_format_percentage(probability):>6}"
            f"  ({_format_percentage(low)} to {_format_percentage(high)})"
            f"  fair odds {odds}  rating {player.rating}"
        )
    contributions = [
        f"{CONTRIBUTION_LABELS.get(name, name).lower()} {100 * change:+.1f}"
        for name, change in prediction.parts.items()
        if round(change, 3)
    ]
    lines += ["", f"From 50% for {player1.name}: {', '.join(contributions) or 'no change'}"]
    advance_percentage = _format_percentage(prediction.advance_probability)
    lines.append(f"Counting retirements, {player1.name} advances with {advance_percentage}")
    lines.append(f"Model {prediction.model_version}, with results to {prediction.ratings_as_of}")
    lines += [
        f"{player.name} last played on {player.last_played}"
        for player in prediction.players
        if player.last_played
        and (prediction.ratings_as_of - player.last_played).days > INACTIVITY_WARNING_DAYS
    ]
    if prediction.ratings_outdated and "opening" not in prediction.parts:
        lines += ["", format_outdated_ratings(prediction.ratings_as_of, prediction.players)]
        lines.append("`netcord update` downloads newer results.")
    return "\n".join(lines)


def _format_percentage(probability: float) -> str:
    """Return 0.0% or 100.0% only for a finished match."""
    return f"{probability:.1%}" if probability in (0, 1) else format_probability(probability, 1)

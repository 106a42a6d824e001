"""The text of `netcord predict --markets`."""

from app.queries.market_tables import (
    MarketGroup,
    MarketTable,
    Selection,
    build_market_tables,
    build_score_table,
)
from app.queries.prediction_outlook import PredictionOutlook
from models.domain.formatting import format_probability

_CELL_WIDTH = 26


def format_markets(prediction: PredictionOutlook) -> str:
    outlook, names = prediction.outlook, [player.name for player in prediction.players]
    if outlook.probability in (0, 1):
        return "The match is over, so no market is open."
    after_set = (
        Selection("", outlook.next_set.if_won),
        Selection("", outlook.next_set.if_lost),
    )
    tables = [
        MarketTable(f"{names[0]} after this set", ("If won", "If lost"), [after_set]),
        build_score_table("Final score in sets", outlook.set_scores, names),
        *(table for group in MarketGroup for table in build_market_tables(outlook, group, names)),
    ]
    return "\n\n".join(["Probabilities and fair odds", *map(_format_table, tables)])


def _format_table(table: MarketTable) -> str:
    rows = [table.headings, *([_format_selection(cell) for cell in row] for row in table.rows)]
    lines = (f"  {first:<{_CELL_WIDTH}}  {second}".rstrip() for first, second in rows)
    return "\n".join([table.title, *lines])


def _format_selection(selection: Selection | None) -> str:
    if selection is None:
        return ""
    label, probability = selection
    if probability in (0, 1):
        return "wins" if probability else "loses"
    label = label and f"{label:<5} "
    return f"{label}{format_probability(probability, 1):>6}  {1 / probability:6.2f}"

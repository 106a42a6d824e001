from sqlalchemy import select

from app.results.writer import save_odds
from app.storage.tables.results import past_odds
from scrapers.files.odds import parse_odds_table
from scrapers.files.table import parse_table

ODDS_CSV = """date,player1,player2,odds1,odds2
2025-03-14,Zoller,Arden,1.5,2.75
2025-03-15,Arden,Moss,1.8,2.1
"""


def test_save_odds_skips_unchanged_rows_and_updates_changed_rows(database):
    changed_counts = [
        save_odds(database, parse_odds_table(parse_table("odds.csv", text.encode())).odds)
        for text in (ODDS_CSV, ODDS_CSV, ODDS_CSV.replace("1.8,", "1.85,"))
    ]
    assert changed_counts == [2, 0, 1]
    with database.read() as connection:
        assert sorted(connection.scalars(select(past_odds.c.odds1))) == [1.85, 2.75]

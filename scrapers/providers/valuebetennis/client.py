"""Valuebetennis: list its season files."""

from scrapers.http.client import HttpClient
from scrapers.http.downloads import RemoteFile

FIRST_SEASON = 2021


async def fetch_file_list(
    _client: HttpClient, _base_url: str, last_season: int, /
) -> list[RemoteFile]:
    """Return every expected file. The site has no list, and a future season is a 404."""
    return [
        RemoteFile(f"/datasets/valuebetennis-matchs-{season}.csv", None, season)
        for season in range(FIRST_SEASON, last_season + 1)
    ]

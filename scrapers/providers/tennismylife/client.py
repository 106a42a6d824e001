"""TennisMyLife: list its results files."""

import re
from collections.abc import Iterator

import orjson

from models.tennis.types import Tour
from scrapers.errors import ParseError, SourceError
from scrapers.http.client import HttpClient
from scrapers.http.downloads import RemoteFile

FILE_LIST_PATH = "/api/data-files"
# The bundled parameters were fitted on these seasons. Earlier ones can be imported manually.
FIRST_SEASON = 2000
FIRST_LOWER_TIER_SEASON = 2010

_TOUR_BY_ONGOING_FILE = {
    "ongoing_tourneys.csv": Tour.ATP,
    "challenger_ongoing_tourneys.csv": Tour.ATP,
    "wta_ongoing_tourneys.csv": Tour.WTA,
}


async def fetch_file_list(client: HttpClient, base_url: str, last_season: int) -> list[RemoteFile]:
    """Return the listed results files, or every expected file if the list is missing or invalid."""
    try:
        response = await client.get(base_url + FILE_LIST_PATH)
        return parse_file_list(response.body, last_season)
    except SourceError as error:
        if error.status != 404 and not isinstance(error, ParseError):
            raise
        return list(_iterate_expected_files(last_season))


def parse_file_list(body: bytes, last_season: int) -> list[RemoteFile]:
    """Return the expected files that the list contains.

    Paths must match exactly, because the list also has backups and rankings. Its URLs are used
    only to derive those paths, and are never requested.
    """
    try:
        entries = orjson.loads(body)["files"]
        entry_by_path = {_get_path(entry): entry for entry in entries if isinstance(entry, dict)}
    except orjson.JSONDecodeError, KeyError, TypeError:
        raise ParseError("the response is not a file list") from None
    files = []
    for file in _iterate_expected_files(last_season):
        if entry := entry_by_path.get(file.path):
            size, modified_at = entry.get("size"), entry.get("mtime")
            size_bytes = size if type(size) is int and size >= 0 else None
            has_valid_time = isinstance(modified_at, str) and modified_at.isprintable()
            version = f"{size_bytes} {modified_at:.40}" if has_valid_time else None
            files.append(file._replace(size_bytes=size_bytes, version=version, is_listed=True))
    if not files:
        raise ParseError("the file list contains no results file")
    return files


def _get_path(entry: dict[str, object]) -> str:
    url = entry.get("url")
    path_match = re.search(r"/data/[^?#]+", url) if isinstance(url, str) else None
    return path_match[0] if path_match else f"/data/{entry.get('name')}"


def _iterate_expected_files(last_season: int) -> Iterator[RemoteFile]:
    yield RemoteFile("/data/ATP_Database.csv", Tour.ATP, None)
    for season in range(FIRST_SEASON, last_season + 1):
        yield RemoteFile(f"/data/{season}.csv", Tour.ATP, season)
        yield RemoteFile(f"/data/{season}_wta.csv", Tour.WTA, season)
        if season >= FIRST_LOWER_TIER_SEASON:
            yield RemoteFile(f"/data/{season}_challenger.csv", Tour.ATP, season)
            yield RemoteFile(f"/data/atp_quali/{season}_atp_quali.csv", Tour.ATP, season)
    for name, tour in _TOUR_BY_ONGOING_FILE.items():
        yield RemoteFile(f"/data/{name}", tour, None)

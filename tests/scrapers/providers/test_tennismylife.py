import pytest

from scrapers.errors import ParseError
from scrapers.providers.tennismylife.client import parse_file_list


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"1",
        b'{"files": 1}',
        b'{"files": {"a": 1}}',
        b'{"files": [{"url": [], "name": []}]}',
    ],
)
def test_malformed_file_list_raises_parse_error(body):
    with pytest.raises(ParseError):
        parse_file_list(body, 2026)

"""A loopback server for the two MediaWiki requests that Netcord makes."""

import orjson

from tests.support.feeds.server import FakeResponse, FeedServer


class WikipediaServer(FeedServer):
    """`pages` maps a title to wikitext. A search returns every title."""

    def __init__(self, pages):
        super().__init__("espn")
        self.source, self.pages = "wikipedia", pages

    def render_response(self, request, matches=None):
        title = request.get_parameter("page")
        if request.get_parameter("list") == "search":
            document = {"query": {"search": [{"title": title} for title in self.pages]}}
        elif title in self.pages:
            document = {"parse": {"title": title, "wikitext": self.pages[title]}}
        else:
            document = {"error": {"code": "missingtitle"}}
        return FakeResponse(orjson.dumps(document))

"""A fake TennisMyLife site on the loopback interface."""

import hashlib

import orjson

from tests.support.feeds.server import FakeResponse, FeedServer


class FakeResultsSite(FeedServer):
    """Serves `files`, which maps a path relative to /data/ to the file's text."""

    def __init__(self, files):
        super().__init__("espn")
        self.files = files
        self.has_file_list = True
        self.listed_size_by_path = {}
        self.handler_by_path = {}

    def pop_requested_files(self):
        """Return the sorted paths of the files requested since the previous call."""
        paths, self.requests = [request.path for request in self.requests], []
        return sorted(path.removeprefix("/data/") for path in paths if path.startswith("/data/"))

    def handle_request(self, request):
        self.requests.append(request)
        path = request.path.removeprefix("/data/")
        if handler := self.handler_by_path.get(path):
            return handler(request)
        if path == "/api/data-files" and self.has_file_list:
            entries = list(map(self._build_list_entry, self.files))
            return FakeResponse(orjson.dumps({"count": len(entries), "files": entries}))
        if path not in self.files:
            return FakeResponse(status=404)
        etag = f'"{self._compute_version(path)}"'
        if request.headers.get("if-none-match") == etag:
            return FakeResponse(status=304)
        return FakeResponse(self.files[path].encode(), headers={"ETag": etag})

    def _build_list_entry(self, path):
        return {
            "name": path.rpartition("/")[2],
            "url": f"{self.url}/data/{path}",
            "size": self.listed_size_by_path.get(path, len(self.files[path].encode())),
            "mtime": self._compute_version(path),
        }

    def _compute_version(self, path):
        return hashlib.sha256(self.files[path].encode()).hexdigest()[:20]

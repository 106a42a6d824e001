"""A client of a live page's stream, which applies patches as `regions.js` does."""

from contextlib import contextmanager
from itertools import batched

from tests.support.server import read_events


def apply_edits(text, edits):
    parts, offset = [], 0
    for kept_count, deleted_count, inserted_text in batched(edits, 3, strict=True):
        parts += text[offset : offset + kept_count], inserted_text
        offset += kept_count + deleted_count
    return "".join(parts) + text[offset:]


class LivePageClient:
    def __init__(self, response):
        self._events = read_events(response)
        self.regions = {}

    def read_frame(self):
        """Apply the next frame that is not a ping, and return its name and data."""
        name, data = next((name, data) for _, name, data in self._events if name != "ping")
        if name == "snapshot":
            self.regions = dict(data)
        elif name == "patch":
            for region_id, change in data.items():
                if change is None:
                    del self.regions[region_id]
                    continue
                base_id, edits = change if isinstance(change[0], str) else (region_id, change)
                self.regions[region_id] = apply_edits(self.regions.get(base_id, ""), edits)
        return name, data

    def read_update(self):
        """Apply and return the next frames: a match page's preview, if any, and one other."""
        frames = [self.read_frame()]
        if list(frames[0][1]) == ["live-score"]:
            frames.append(self.read_frame())
        return frames


@contextmanager
def open_live_page(client, path, **request_options):
    """Yield a LivePageClient that has read its snapshot."""
    with client.stream("GET", f"/live{path}", **request_options) as response:
        page = LivePageClient(response.raise_for_status())
        assert page.read_frame()[0] == "snapshot"
        yield page

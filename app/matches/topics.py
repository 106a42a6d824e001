"""Tracks which topics have changed. A topic names data that a response or a live page shows."""

from collections.abc import Callable, Collection, Iterable

MAX_TRACKED_TOPICS = 10_000


class TopicVersions:
    """Used only on the event loop. Read `version` before loading the data that it will validate."""

    def __init__(self) -> None:
        self.version = 0
        self.listeners: set[Callable[[], None]] = set()
        """Called after each invalidation."""
        self._reset_version = 0
        self._version_by_topic: dict[str, int] = {}

    def invalidate_topics(self, topics: Iterable[str]) -> None:
        if len(self._version_by_topic) > MAX_TRACKED_TOPICS:
            self.invalidate_all()
            return
        self.version += 1
        self._version_by_topic |= dict.fromkeys(topics, self.version)
        self._notify_listeners()

    def invalidate_all(self) -> None:
        self.version = self._reset_version = self.version + 1
        self._version_by_topic.clear()
        self._notify_listeners()

    def has_changed(self, topics: Collection[str], version: int) -> bool:
        """Return whether any of `topics`, or everything, was invalidated after `version`."""
        return version != self.version and (
            self._reset_version > version
            or any(self._version_by_topic.get(topic, 0) > version for topic in topics)
        )

    def _notify_listeners(self) -> None:
        for listener in self.listeners:
            listener()

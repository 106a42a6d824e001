"""Errors raised when requesting or parsing a source."""

from models.errors import NetcordError


class SourceError(NetcordError):
    """A request to a source failed. The message contains no URL and no API key."""

    def __init__(
        self, message: str, status: int | None = None, retry_seconds: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status code, if there was a response."""
        self.retry_seconds = retry_seconds
        """The delay that the source requires before the next request, if it gave one."""

    @property
    def requires_backoff(self) -> bool:
        """Whether all requests to the source must pause, not only the one that failed."""
        return self.status in (401, 403, 429) or self.retry_seconds is not None


class ParseError(SourceError):
    """A response, or one of its records, cannot be parsed."""

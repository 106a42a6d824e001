"""Prometheus metrics, collected from the service on each scrape."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time
from importlib.metadata import version

from fastapi import Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, SummaryMetricFamily
from prometheus_client.registry import Collector

from app.queries.reader import Reader
from app.queries.status import count_open_matches, list_sources, measure_size_bytes
from app.runtime.service import Service
from app.storage.database import StorageError
from models.tennis.types import OPEN_STATUSES, Tour

_VERSION = version("netcord")


def build_metrics_response(
    service: Service, reader: Reader, response_counts: Mapping[int, int]
) -> Response:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_ServiceCollector(service, reader, dict(response_counts)))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


@dataclass(eq=False)
class _ServiceCollector(Collector):
    service: Service
    reader: Reader
    response_counts: Mapping[int, int]

    def collect(self) -> Iterator[Metric]:
        writer, broadcaster = self.service.writer, self.service.broadcaster
        is_database_up = False
        with suppress(StorageError):
            yield from self._collect_database_metrics()
            is_database_up = writer.storage_error is None
        yield GaugeMetricFamily(
            "netcord_database_up", "1 if the database is readable and writable", is_database_up
        )
        yield GaugeMetricFamily(
            "netcord_polling", "1 if this process polls the sources", self.service.is_leader
        )
        yield GaugeMetricFamily(
            "netcord_streams", "Open event streams", broadcaster.subscriber_count
        )
        yield CounterMetricFamily("netcord_events", "Published events", broadcaster.cursor)
        yield CounterMetricFamily(
            "netcord_failed_commits", "Failed write transactions", writer.failure_count
        )
        yield SummaryMetricFamily(
            "netcord_commit_seconds",
            "Duration of write transactions, including pricing",
            writer.commit_count,
            writer.commit_seconds,
        )
        yield _build_gauge_family("netcord_build_info", "Always 1", "version", {_VERSION: 1})
        responses = CounterMetricFamily("netcord_responses", "HTTP responses", labels=["status"])
        for status_code, count in sorted(self.response_counts.items()):
            responses.add_metric([str(status_code)], count)
        yield responses
        ratings = self.reader.ratings
        yield _build_gauge_family(
            "netcord_ratings_timestamp_seconds",
            "Effective date of the ratings",
            "tour",
            {
                tour: datetime.combine(ratings.get_effective_date(tour), time(), UTC).timestamp()
                for tour in Tour
            },
        )

    def _collect_database_metrics(self) -> Iterator[Metric]:
        counts = count_open_matches(self.reader.database)
        sources = [source for source in list_sources(self.reader).sources if source.enabled]
        yield GaugeMetricFamily(
            "netcord_database_size_bytes",
            "Size of the database, including free space that it will reuse",
            measure_size_bytes(self.reader.database),
        )
        yield _build_gauge_family(
            "netcord_matches",
            "Real matches that have not ended",
            "status",
            {status.value: counts.count_by_status[status] for status in OPEN_STATUSES},
        )
        yield GaugeMetricFamily(
            "netcord_stale_matches", "Real open matches with a stale score", counts.stale_count
        )
        yield _build_gauge_family(
            "netcord_source_success_timestamp_seconds",
            "Time of the last successful poll; 0 if none",
            "source",
            {
                source.name: source.last_success.timestamp() if source.last_success else 0
                for source in sources
            },
        )
        yield _build_gauge_family(
            "netcord_source_failures",
            "Consecutive failed polls",
            "source",
            {source.name: source.failures for source in sources},
        )


def _build_gauge_family(
    name: str, help_text: str, label_name: str, value_by_label: Mapping[str, float]
) -> Metric:
    family = GaugeMetricFamily(name, help_text, labels=[label_name])
    for label, value in value_by_label.items():
        family.add_metric([label], value)
    return family

"""A transactional outbox: an alert is stored with the price that caused it, and sent later."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, select

from app.alerts.conditions import find_active_alerts, format_alert_body
from app.alerts.notifier import DeliveryStatus, parse_destinations, send_notification_async
from app.alerts.rules import AlertRule, build_setting_rules
from app.matches.match import Match
from app.settings import Settings
from app.storage.database import Database, Lock
from app.storage.tables.alerts import alerts

logger = logging.getLogger(__name__)

RETRY_DELAYS = (timedelta(seconds=15), timedelta(minutes=1), timedelta(minutes=4))
MAX_CONCURRENT_ALERTS = 5


class AlertOutbox:
    def __init__(self, settings: Settings) -> None:
        self.setting_rules = build_setting_rules(settings)
        self.base_url = settings.public_url or ""
        """The prefix of links. `run_server` defaults it to the server's own URL."""
        self.destinations = parse_destinations(settings.alert_urls) if settings.alert_urls else []

    def queue_new_alerts(
        self, rules: Iterable[AlertRule], match: Match, previous: Match, now: datetime
    ) -> list[dict[str, Any]]:
        """Return a row of `alerts` for each new topic, and add it to `queued_alert_topics`.

        The rows and the match must be saved in the same transaction.
        """
        new_alerts = [
            alert
            for alert in find_active_alerts(rules, match, previous)
            if alert.topic not in match.queued_alert_topics
        ]
        match.queued_alert_topics += [alert.topic for alert in new_alerts]
        return [
            {
                "match_id": match.id,
                "topic": alert.topic,
                "title": alert.title,
                "body": format_alert_body(match, self.base_url),
                "due_at": now,
                "expires_at": now + alert.ttl,
                "attempts": 0,
                "completed_digests": "",
            }
            for alert in new_alerts
        ]

    async def deliver_due_alerts(self, database: Database, clock: Callable[[], datetime]) -> None:
        """Send alerts, oldest first, until none is due."""
        # Delivery is at most once: a row is deleted before it is sent, so a crash can lose it.
        while due_alerts := await asyncio.to_thread(_dequeue_due_alerts, database, now := clock()):
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(self._send_alert(alert, now)) for alert in due_alerts]
            if retry_rows := [row for task in tasks if (row := task.result())]:
                await asyncio.to_thread(_requeue_alerts, database, retry_rows)

    async def _send_alert(self, alert: Row[Any], now: datetime) -> dict[str, Any] | None:
        """Send to each remaining destination. Return the row for a retry, if one is needed."""
        if now > alert.expires_at:
            logger.warning("Alert %r expired before it was sent", alert.title)
            return None
        completed_digests = alert.completed_digests.split()
        async with asyncio.TaskGroup() as group:
            tasks = {
                destination: group.create_task(
                    send_notification_async(destination, alert.title, alert.body)
                )
                for destination in self.destinations
                if destination.digest not in completed_digests
            }
        for destination, task in tasks.items():
            if (status := task.result()) is not DeliveryStatus.SENT:
                logger.warning("Alert %r to URL %d: %s", alert.title, destination.number, status)
            if status is not DeliveryStatus.FAILED:
                completed_digests.append(destination.digest)
        has_failed = any(task.result() is DeliveryStatus.FAILED for task in tasks.values())
        if not has_failed or alert.attempts >= len(RETRY_DELAYS):
            return None
        return alert._asdict() | {
            "due_at": now + RETRY_DELAYS[alert.attempts],
            "attempts": alert.attempts + 1,
            "completed_digests": " ".join(completed_digests),
        }


def _dequeue_due_alerts(database: Database, now: datetime) -> Sequence[Row[Any]]:
    # A wait beyond the longest retry delay means that the clock has stepped back.
    is_due = (alerts.c.due_at <= now) | (alerts.c.due_at > now + max(RETRY_DELAYS))
    query = select(alerts).where(is_due).order_by(alerts.c.due_at)
    # The outbox is usually empty, so check without taking the write lock.
    with database.read() as connection:
        if connection.execute(query.limit(1)).first() is None:
            return []
    with database.write(Lock.LIVE) as connection:
        rows = connection.execute(query.limit(MAX_CONCURRENT_ALERTS)).all()
        for row in rows:
            connection.execute(alerts.delete().filter_by(match_id=row.match_id, topic=row.topic))
    return rows


def _requeue_alerts(database: Database, rows: Sequence[dict[str, Any]]) -> None:
    with database.write(Lock.LIVE) as connection:
        connection.execute(alerts.insert(), rows)

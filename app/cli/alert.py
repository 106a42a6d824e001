"""`netcord test-alert`: verify alert delivery without waiting for a match."""

import typer

from models.errors import InputError, NetcordError


def send_test_alert() -> None:
    """Send a test message to each URL in NETCORD_ALERT_URLS."""
    from app.alerts.notifier import DeliveryStatus, send_notification
    from app.alerts.outbox import AlertOutbox
    from app.settings import load_settings

    # The constructor validates every alert setting, as it does for `serve`.
    destinations = AlertOutbox(load_settings()).destinations
    if not destinations:
        raise InputError("alerts are disabled: set NETCORD_ALERT_URLS to one or more Apprise URLs")
    failure_count = 0
    for destination in destinations:
        status = send_notification(destination, "Netcord test", "Alerts will arrive here.")
        typer.echo(f"URL {destination.number} ({destination.service_name}): {status}")
        failure_count += status is not DeliveryStatus.SENT
    if failure_count:
        raise NetcordError(
            f"delivery to {failure_count} of {len(destinations)} URLs failed; "
            "`apprise -vv -b test URL` shows the cause"
        )

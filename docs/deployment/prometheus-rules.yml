# Add this file to `rule_files`. It assumes a scrape job named "netcord".
groups:
  - name: netcord
    rules:
      - alert: NetcordDown
        expr: up{job="netcord"} == 0
        for: 2m
        annotations:
          summary: Netcord does not respond.
      - alert: NetcordCannotStorePrices
        expr: netcord_database_up == 0
        for: 1m
        annotations:
          summary: The database accepts no writes, so no price is published.
      - alert: NetcordHasNoLeader
        expr: max by (job) (netcord_polling) == 0
        for: 2m
        annotations:
          summary: No process polls the sources.
      - alert: NetcordSourceFailing
        expr: netcord_source_failures > 0
        for: 30m
        annotations:
          summary: Every poll of {{ $labels.source }} has failed for 30 minutes. See /status.
      - alert: NetcordRatingsOutdated
        # Allows for the off-season, in which there are no new results.
        expr: time() - netcord_ratings_timestamp_seconds > 60 * 86400
        for: 1h
        annotations:
          summary: The {{ $labels.tour }} ratings are over 60 days old. See /status.
      - alert: NetcordServerErrors
        expr: increase(netcord_responses_total{status="500"}[15m]) > 0
        annotations:
          summary: Netcord returned status 500. See its log.

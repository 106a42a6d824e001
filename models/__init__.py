"""Tennis and mathematics. No network, database or clock."""

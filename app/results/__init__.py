"""Past results and odds: import, cleaning, storage and queries."""

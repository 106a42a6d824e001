"""The usual taker fees of the prediction markets, as values of `Quote.fee_rate`."""

KALSHI_FEE_RATE = 0.07
POLYMARKET_FEE_RATE = 0.05

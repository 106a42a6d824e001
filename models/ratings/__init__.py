"""Pre-match forecasts: player ratings computed from results, and the priors that they imply."""

"""In-play pricing: a prior, the score and the evidence so far, evaluated with the solver."""

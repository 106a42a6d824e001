"""A pure state machine that turns score reports into the transitions of a match.

Start at `tracking.apply_report`. Each module imports only from those listed after it: `tracking`,
`reconciliation`, `confirmation`, `transitions`, `restoration`, `validation`, `evidence`,
`positions`, `state`.
"""

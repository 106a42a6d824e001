"""The quotes, value signals and paper ledger of one match."""

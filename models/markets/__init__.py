"""Market calculations: odds, margins, value, settlement and returns."""

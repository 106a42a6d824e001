"""Player name resolution across the spellings that sources and users write."""

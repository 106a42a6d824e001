"""Live pages: in Chromium, with thousands of clients, and beside busy readers."""

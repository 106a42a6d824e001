"""Live pages: each open page is rendered on the server, and its changes are streamed."""

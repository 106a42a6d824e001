"""The HTTP and WebSocket clients, and their limits."""

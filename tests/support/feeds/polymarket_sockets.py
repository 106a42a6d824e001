"""Polymarket's sports and market WebSockets on loopback, which FeedServer drives."""

import threading
from contextlib import suppress

import orjson
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from models.tennis.types import SIDES
from tests.support.feeds import polymarket

SPORTS_PATH, MARKET_PATH = "/ws", "/ws/market"


class PolymarketSockets:
    """Sends the changes between states of matches, unless `is_silent` or `refusal_status` is set.

    `override` replaces the handler of each new connection.
    """

    def __init__(self, get_matches):
        self.is_silent, self.refusal_status, self.override = False, None, None
        self.received_messages, self.handshakes = [], []
        self._get_matches, self._token_ids_by_connection = get_matches, {}
        self.lock = threading.RLock()
        self._server = serve(
            self._handle_connection,
            "127.0.0.1",
            0,
            process_request=self._process_handshake,
            ping_interval=None,
            close_timeout=0.1,
        )
        base_url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}"
        self.sports_url, self.stream_url = base_url + SPORTS_PATH, base_url + MARKET_PATH
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self):
        self.drop_connections()
        self._server.shutdown()

    @property
    def is_connected(self):
        """Whether both sockets have a client, and the market's has subscribed."""
        return bool(self._list_connections(SPORTS_PATH)) and any(
            self._token_ids_by_connection.copy().values()
        )

    def drop_connections(self):
        """Close each TCP connection with no closing handshake."""
        with self.lock:
            for connection in list(self._token_ids_by_connection):
                del self._token_ids_by_connection[connection]
                with suppress(OSError):
                    connection.socket.shutdown(2)

    def send_frame(self, path, document, token_id=None):
        """Send text or a JSON document to each client, or to each subscriber of `token_id`."""
        for connection in self._list_connections(path):
            if token_id is None or token_id in self._token_ids_by_connection.get(connection, ()):
                self._send(connection, document)

    def send_changes(self, previous, match):
        previous = previous or match
        token_id = polymarket.get_token_id(match, 1)
        if match.price != previous.price:
            self.send_frame(MARKET_PATH, polymarket.render_price_change(previous, match), token_id)
        frame = polymarket.render_sports_frame(match)
        if match.price == previous.price or frame != polymarket.render_sports_frame(previous):
            self.send_frame(SPORTS_PATH, frame)
        if match.winner and not previous.winner:
            self.send_frame(MARKET_PATH, polymarket.render_resolution(match), token_id)

    def _list_connections(self, path):
        return [item for item in list(self._token_ids_by_connection) if item.request.path == path]

    def _send(self, connection, document):
        if not self.is_silent:
            with suppress(ConnectionClosed):
                text = document if isinstance(document, str) else orjson.dumps(document)
                connection.send(text, text=True)

    def _process_handshake(self, connection, request):
        self.handshakes.append(request)
        return connection.respond(self.refusal_status, "") if self.refusal_status else None

    def _handle_connection(self, connection):
        with suppress(ConnectionClosed, OSError):
            if self.override:
                self.override(connection)
                return
            token_ids = self._token_ids_by_connection[connection] = set()
            for message in connection:
                self.received_messages.append(message)
                if message == "PING":
                    self._send(connection, "PONG")
                elif message != "pong":
                    self._update_subscription(connection, token_ids, orjson.loads(message))
        with self.lock:
            self._token_ids_by_connection.pop(connection, None)

    def _update_subscription(self, connection, token_ids, request):
        requested_ids = set(request["assets_ids"])
        with self.lock:
            if request.get("operation") == "unsubscribe":
                token_ids -= requested_ids
                return
            books = [
                polymarket.render_book(match, side) | {"event_type": "book"}
                for match in self._get_matches()
                for side in SIDES
                if polymarket.get_token_id(match, side) in requested_ids
            ]
            self._send(connection, books)
            token_ids |= requested_ids

"""The baseline for serving: a minimal FastAPI application with Netcord's server settings."""

import argparse
import asyncio
import os
import socket
import sqlite3
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any

import orjson
import psycopg
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse

from app.web.server import build_server_config, tune_allocator, tune_process

EVENT_BYTES = 1_400
"""The approximate size of a match's JSON."""


def create_bare_app(url: str) -> FastAPI:
    app, queues_by_path = FastAPI(), defaultdict[str, set[asyncio.Queue[bytes]]](set)
    database: Any
    if url.startswith("sqlite"):
        database, placeholder = sqlite3.connect(url.removeprefix("sqlite:///")), "?"
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
    else:
        database, placeholder = psycopg.connect(url.replace("+psycopg", "")), "%s"
    database.execute("CREATE TABLE events (body TEXT)")
    database.commit()

    @app.get("/healthz")
    async def get_health() -> dict[str, str]:
        return {"status": "ok"}

    @app.post("/api/v1/scores")
    async def push_score(request: Request) -> None:
        body = (await request.body()).decode().ljust(EVENT_BYTES)
        commit_event(body)
        publish_frame("", f"event: match\ndata: {body}\n\n".encode())

    def commit_event(body: str) -> None:
        database.execute(f"INSERT INTO events VALUES ({placeholder})", (body,))
        database.commit()

    def publish_frame(path: str, frame: bytes) -> None:
        for queue in queues_by_path[path]:
            queue.put_nowait(frame)

    async def generate_frames(path: str = "") -> AsyncIterator[bytes]:
        queue, queues = asyncio.Queue[bytes](), queues_by_path[path]
        queues.add(queue)
        try:
            yield b": connected\n\n"
            while True:
                yield await queue.get()
        finally:
            queues.discard(queue)

    @app.get("/api/v1/stream")
    async def stream_events() -> StreamingResponse:
        return StreamingResponse(generate_frames(), media_type="text/event-stream")

    @app.post("/frames")
    async def push_frames(request: Request) -> None:
        """Commit the body, which maps a page's path to a frame in hexadecimal, and send each."""
        body = await request.body()
        commit_event(body[:EVENT_BYTES].decode())
        for path, frame in orjson.loads(body).items():
            publish_frame(path, bytes.fromhex(frame))

    @app.get("/live{path:path}")
    async def stream_page(path: str) -> StreamingResponse:
        return StreamingResponse(generate_frames(path), media_type="text/event-stream")

    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int)
    address = ("127.0.0.1", parser.parse_args().port)
    config = build_server_config(create_bare_app(os.environ["NETCORD_DATABASE_URL"]))
    tune_allocator()
    tune_process()
    uvicorn.Server(config).run([socket.create_server(address, backlog=socket.SOMAXCONN)])

"""Start a server on loopback, and send it a bounded load over kept connections."""

import asyncio
import json
import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

import numpy as np
import psutil
import uvloop

HOST = "127.0.0.1"


@contextmanager
def running(*command: str, **settings: str) -> Iterator[tuple[int, psutil.Process]]:
    """Run ``python -m command --port N``, and yield the port once it listens."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    settings = os.environ | {"OPENBLAS_NUM_THREADS": "1", "SKCROSS_TOKEN": ""} | settings
    server = psutil.Popen([sys.executable, "-m", *command, "--port", str(port)], env=settings)
    try:
        while not any(link.status == "LISTEN" for link in server.net_connections()):
            if server.poll() is not None:
                raise RuntimeError(f"{command[0]} stopped before it listened.")
            time.sleep(0.2)
        yield port, server
    finally:
        with suppress(psutil.NoSuchProcess):
            server.terminate()
        server.wait()


def load(
    port: int, path: str, bodies: list[dict], n_requests: int, connections: int, rate: float = 0
) -> tuple[dict[str, float], dict]:
    """Return the figures of a run, and the answer to the first body.

    Without a `rate`, each connection sends as soon as it is answered. With one, requests are due at
    random moments and are timed from then, so a stall also counts against those that it delays.
    """
    head = f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\n"
    texts = [f"{head}Content-Length: {len(b)}\r\n\r\n{b}".encode() for b in map(json.dumps, bodies)]
    due = np.random.default_rng(0).exponential(1 / (rate or 1), n_requests).cumsum().tolist()
    seconds, answers, numbers = np.empty(n_requests), {}, count()

    async def converse(start: float) -> None:
        reader, writer = await asyncio.open_connection(HOST, port)
        while (number := next(numbers)) < n_requests:
            sent = start + due[number] if rate else time.perf_counter()
            if (early := sent - time.perf_counter()) > 0:
                await asyncio.sleep(early)
                sent = time.perf_counter()  # The timer's own lateness is not the server's.
            writer.write(texts[number % len(texts)])
            header = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(header.split(b"content-length:")[1].split()[0]))
            seconds[number] = time.perf_counter() - sent
            if not header.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(body.decode())
            if not number:
                answers.update(json.loads(body))
        writer.close()

    async def run() -> float:
        start = time.perf_counter()
        await asyncio.gather(*(converse(start) for _ in range(connections)))
        return time.perf_counter() - start

    elapsed = uvloop.run(run())
    median, tail = 1000 * np.quantile(seconds, [0.5, 0.99])
    return {"requests a second": n_requests / elapsed, "median ms": median, "p99 ms": tail}, answers

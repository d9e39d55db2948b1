"""A proxy on loopback that does to requests what a network and a busy server do."""

import asyncio
import re
import socket
import struct
import threading
from contextlib import suppress

BUSY = b"HTTP/1.1 503 Slow Down\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


def running_loop():
    """It has a thread of its own, since Playwright may be running a loop in the tests' thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


class Proxy:
    """Set `delay` to seconds, and `fault` to a function from a request's first line to "reset",
    "503", "short" or None. `requests` has those lines, and `sent` counts the answers' bytes."""

    def __init__(self, upstream_port):
        self.upstream_port, self.loop = upstream_port, running_loop()
        self.reset()
        starting = asyncio.start_server(self.serve, "127.0.0.1", 0, backlog=1024, limit=2**20)
        self.server = asyncio.run_coroutine_threadsafe(starting, self.loop).result()
        self.url = f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"

    def reset(self):
        self.delay, self.fault = 0, lambda line: None
        self.requests, self.sent, self.waiting, self.most_waiting = [], 0, 0, 0

    def close(self):
        self.loop.call_soon_threadsafe(self.server.close)

    async def serve(self, client, to_client):
        with suppress(OSError, EOFError):
            upstream, to_upstream = await asyncio.open_connection(
                "127.0.0.1", self.upstream_port, limit=2**20
            )
            cut = asyncio.Event()
            answering = asyncio.create_task(self.answer(upstream, to_client, cut))
            try:
                await self.ask(client, to_client, to_upstream, cut)
            finally:
                answering.cancel()
                to_upstream.close()
        to_client.close()

    async def ask(self, client, to_client, to_upstream, cut):
        while head := await client.readuntil(b"\r\n\r\n"):
            self.requests.append(line := head.split(b"\r\n")[0].decode())
            self.waiting += 1
            self.most_waiting = max(self.most_waiting, self.waiting)
            await asyncio.sleep(self.delay)
            self.waiting -= 1
            fault = self.fault(line)
            if fault == "reset":
                linger = socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                to_client.get_extra_info("socket").setsockopt(*linger)
                return
            if fault == "503":
                to_client.write(BUSY)
                return
            if fault == "short":
                cut.set()
            to_upstream.write(head)
            if length := re.search(rb"(?i)\ncontent-length: *(\d+)", head):
                to_upstream.write(await client.readexactly(int(length[1])))

    async def answer(self, upstream, to_client, cut):
        with suppress(OSError):
            while data := await upstream.read(2**20):
                self.sent += len(data)
                to_client.write(data[:-1] if cut.is_set() else data)
                await to_client.drain()
                if cut.is_set():
                    break
        to_client.close()

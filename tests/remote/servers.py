"""Real servers on loopback: SeaweedFS for S3, and aiohttp for the web."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import s3fs
from aiohttp import web

from tests.remote.proxy import Proxy, running_loop

KEY, SECRET = "AKIATESTKEYOFDALILAB", "the-secret-of-the-tests"
NO_SERVER = "SeaweedFS is not installed, so S3 is not tested. `make seaweedfs` installs it."


def weed_program():
    beside = Path(sys.prefix, "seaweedfs/bin/weed")
    return os.environ.get("DALI_LAB_WEED") or shutil.which(beside) or shutil.which("weed")


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


class S3:
    """`options` reach the server through `proxy`, and `files` reaches it directly."""

    bucket = "lab"

    def __init__(self, port):
        self.port, self.proxy = port, Proxy(port)
        self.options = self.options_for(self.proxy.url)
        direct = self.options_for(f"http://127.0.0.1:{port}")
        self.files = s3fs.S3FileSystem(**direct, use_listings_cache=False)

    @staticmethod
    def options_for(endpoint):
        region = {"region_name": "us-east-1"}
        return {"key": KEY, "secret": SECRET, "endpoint_url": endpoint, "client_kwargs": region}

    @property
    def environment(self):
        """The same credentials and endpoint, for another process."""
        return {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL": self.proxy.url,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def serve(self, folder):
        """Uploads the folder, and gives its URL."""
        url = f"s3://{self.bucket}/{uuid.uuid4().hex}"
        files = [each for each in folder.rglob("*") if each.is_file()]
        targets = [f"{url}/{each.relative_to(folder)}" for each in files]
        self.files.put([*map(str, files)], targets, batch_size=16)
        return url

    def write(self, url, data):
        self.files.pipe_file(url, data)

    def delete(self, url):
        self.files.rm_file(url)


@contextmanager
def s3_server(folder):
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    user = {"name": "tests", "credentials": credentials, "actions": ["Admin", "Read", "Write"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    names = [f"{x}.port{y}" for x in ("s3", "master", "volume", "filer") for y in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ports | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 1024,
        "volume.max": 32,
        "volume.minFreeSpace": "100MiB",
        "filer.localSocket": folder / "filer.sock",
        "s3": "true",
        "s3.config": folder / "users.json",
        "s3.localSocket": folder / "s3.sock",
        "s3.port.iceberg": 0,
    }
    command = [weed_program(), "server", *(f"-{name}={x}" for name, x in options.items())]
    # For any further volume, a new master first waits ten seconds.
    environment = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    with (
        (folder / "log.txt").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env=environment) as process,
    ):
        try:
            _wait_for(ports["s3.port"], process, folder / "log.txt")
            server = S3(ports["s3.port"])
            server.files.call_s3("create_bucket", Bucket=server.bucket)
            server.write(f"s3://{server.bucket}/first", b"makes the first volume")
            yield server
            server.proxy.close()
        finally:
            process.kill()


def _wait_for(port, process, log):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return
        time.sleep(0.05)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")


class Web:
    """Serves folders below /open, with listings. Below /signed it lists nothing, and wants the
    query `sig=SECRET`."""

    options = None

    def __init__(self, folder):
        self.folder, self.loop = folder, running_loop()

        @web.middleware
        async def check_signature(request, handler):
            if request.path.startswith("/signed") and request.query.get("sig") != SECRET:
                raise web.HTTPForbidden
            return await handler(request)

        app = web.Application(middlewares=[check_signature])
        app.router.add_static("/open", folder, show_index=True)
        app.router.add_static("/signed", folder)
        self.runner = web.AppRunner(app, access_log=None)
        asyncio.run_coroutine_threadsafe(self.runner.setup(), self.loop).result()
        site = web.TCPSite(self.runner, "127.0.0.1", 0)
        asyncio.run_coroutine_threadsafe(site.start(), self.loop).result()
        self.proxy = Proxy(self.runner.addresses[0][1])

    def serve(self, folder):
        shutil.copytree(folder, self.folder / (name := uuid.uuid4().hex))
        return f"{self.proxy.url}/open/{name}"

    def write(self, url, data):
        (self.folder / url.split("/", 4)[4]).write_bytes(data)

    def delete(self, url):
        (self.folder / url.split("/", 4)[4]).unlink()

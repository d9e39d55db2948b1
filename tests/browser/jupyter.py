"""A real Jupyter server, and Chromium to drive it."""

import json
import os
import platform
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PATIENCE = 120
"""Seconds. Only a failing test waits this long, so it can be generous."""

_SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},
    "@jupyterlab/docmanager-extension:plugin": {
        "autosave": False,
        "renameUntitledFileOnSave": False,
    },
}


@dataclass
class Server:
    url: str
    token: str
    root: Path
    home: Path

    def api(self, path, method="GET"):
        headers = {"Authorization": f"token {self.token}"}
        request = urllib.request.Request(f"{self.url}/{path}", headers=headers, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=PATIENCE) as response:
            return json.loads(response.read() or "null")

    def end_sessions(self):
        for session in self.api("api/sessions"):
            self.api(f"api/sessions/{session['id']}", "DELETE")

    def configure(self, plugin, settings):
        package, name = plugin.split(":")
        file = self.home / "settings" / package / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(settings))

    def reset_settings(self):
        shutil.rmtree(self.home / "settings", ignore_errors=True)
        for plugin, settings in _SETTINGS.items():
            self.configure(plugin, settings)


@contextmanager
def serving(folder):
    """JupyterLab at /lab and Notebook 7 at /notebooks, with no settings but their own.
    DALI_LAB_JUPYTER_PYTHON may name the Python of another environment to run them in."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = Server(
        f"http://127.0.0.1:{port}", secrets.token_hex(), folder / "root", folder / "home"
    )
    server.root.mkdir()
    server.reset_settings()
    folders = {
        "JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data", "JUPYTER_RUNTIME_DIR": "run",
        "JUPYTERLAB_SETTINGS_DIR": "settings", "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython", "DALI_LAB_DRAFTS": "drafts",
    }  # fmt: skip
    python = os.environ.get("DALI_LAB_JUPYTER_PYTHON", sys.executable)
    command = [
        python, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1",
        f"--port={port}", f"--IdentityProvider.token={server.token}", "--expose-app-in-browser",
        "--JupyterNotebookApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly",
        f"--ServerApp.root_dir={server.root}",
    ]  # fmt: skip
    env = os.environ | {name: str(server.home / leaf) for name, leaf in folders.items()}
    log = folder / "server.log"
    with log.open("w") as file:
        process = subprocess.Popen(command, env=env, stdout=file, stderr=subprocess.STDOUT)
    try:
        deadline = time.monotonic() + PATIENCE
        while not _answers(server):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield server
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait(PATIENCE)


def _answers(server):
    try:
        return bool(server.api("api/status"))
    except OSError:
        return False


@contextmanager
def chromium():
    """The one that DALI_LAB_CHROMIUM names, or one on PATH, or else Playwright's own."""
    on_path = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    path = os.environ.get("DALI_LAB_CHROMIUM") or next(filter(None, on_path), None)
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        if not path and not Path(playwright.chromium.executable_path).exists():
            _install_chromium()
            path = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        try:
            yield browser
        finally:
            browser.close()


def _install_chromium():
    """Debian's package brings its libraries along. Ubuntu's is only a stub that asks for a snap."""
    with_apt = os.geteuid() == 0 and shutil.which("apt-get")
    if with_apt and platform.freedesktop_os_release()["ID"] == "debian":
        unattended = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for words in (["update"], ["install", "--yes", "chromium"]):
            subprocess.run(["apt-get", *words], env=unattended, check=False)
    if not shutil.which("chromium"):
        install = [sys.executable, "-m", "playwright", "install", "chromium"]
        subprocess.run([*install, "--with-deps"] if with_apt else install, check=True)

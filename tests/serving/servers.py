"""Model servers and gateways on loopback.

`TFNMT_MODEL_SERVER` names a real `tensorflow_model_server`, to be used in place of the stand-in.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import urllib3
import yaml

from tests.system.processes import started

REAL_SERVER = os.environ.get("TFNMT_MODEL_SERVER")
COMPOSE = yaml.safe_load((Path(__file__).parents[2] / "serving/compose.yaml").read_text())
HTTP = urllib3.PoolManager(maxsize=32, retries=False, timeout=120)


def eventually(condition):
    deadline = time.monotonic() + 300  # only a hang takes so long
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class _Program:
    def __init__(self, command, port):
        self._command, self._port = command, port

    def start(self):
        environment = os.environ | COMPOSE["services"]["tf-serving"]["environment"]
        self._process = subprocess.Popen(self._command, env=environment)
        eventually(lambda: self._process.poll() is not None or _listens(self._port))
        assert self._process.poll() is None

    def stop(self):
        self._process.kill()
        self._process.wait()


@contextmanager
def _mounted(export, name):
    """A folder whose configs follow the export's, with its path in place of /models."""

    def copy():
        text = (export / name).read_text().replace('"/models/', f'"{export.resolve()}/')
        (folder / "next").write_text(text)
        (folder / "next").replace(folder / "models.config")

    def follow():
        while not stopped.wait(0.2):
            copy()

    with tempfile.TemporaryDirectory() as path:
        folder, stopped = Path(path), threading.Event()
        (folder / "batching.config").write_text((export / "batching.config").read_text())
        copy()
        follower = threading.Thread(target=follow)
        follower.start()
        try:
            yield folder
        finally:
            stopped.set()
            follower.join()


@contextmanager
def model_server(export, config="models.config", *, own_process=False):
    """Started with the Compose file's flags. It has the addresses `grpc` and `rest`."""
    ports = free_port(), free_port()
    with _mounted(export, config) as folder:
        flags = [
            f.replace("/models/", f"{folder}/")
            for f in COMPOSE["services"]["tf-serving"]["command"]
        ]
        flags += [f"--port={ports[0]}", f"--rest_api_port={ports[1]}"]
        if REAL_SERVER or own_process:
            stand_in = [sys.executable, "-m", "tests.serving.model_server"]
            server = _Program([*([REAL_SERVER] if REAL_SERVER else stand_in), *flags], ports[1])
        else:
            from tests.serving.model_server import ModelServer

            server = ModelServer(flags)
        server.grpc, server.rest = f"127.0.0.1:{ports[0]}", f"http://127.0.0.1:{ports[1]}"
        server.start()
        try:
            yield server
        finally:
            server.stop()


class Gateway:
    def __init__(self, process, log):
        self.process, self.log = process, log
        eventually(lambda: process.poll() is not None or "Serving" in log.read_text())
        assert process.poll() is None, log.read_text()
        self.url = re.search(r"http://127\.0\.0\.1:\d+", log.read_text())[0]

    def listens(self):
        return _listens(int(self.url.rpartition(":")[2]))

    def connect(self):
        return socket.create_connection(("127.0.0.1", int(self.url.rpartition(":")[2])), 120)

    def request(self, method, path, **options):
        """The status and the JSON of the reply."""
        reply = HTTP.request(method, self.url + path, **options)
        return reply.status, json.loads(reply.data)

    def get(self, path):
        return self.request("GET", path)

    def post(self, path, **fields):
        return self.request("POST", path, json=fields)

    def metric(self, name):
        text = HTTP.request("GET", f"{self.url}/metrics").data.decode()
        return float(re.search(rf"^{re.escape(name)} (\S+)$", text, re.MULTILINE)[1])


@contextmanager
def gateway(export, *options, **environment):
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        with started(log, "serve", export, "--port", 0, *options, **environment) as process:
            yield Gateway(process, log)

"""A stock Firefox, driven through its own Marionette port on loopback."""

import base64
import json
import socket
import subprocess
import time

_PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True}


class Firefox:
    def __init__(self, program, profile):
        lines = [f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in _PREFERENCES.items()]
        (profile / "user.js").write_text("\n".join(lines))
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
        self.process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
        )
        self.port_file = profile / "MarionetteActivePort"

    def connect(self):
        port = until(lambda: self.port_file.exists() and self.port_file.read_text())
        with socket.create_connection(("127.0.0.1", int(port)), timeout=120) as connection:
            self.stream = connection.makefile("rwb")
        self._receive()
        self._send("NewSession")
        self._send("SetWindowRect", width=1280, height=1000)

    def open(self, path):
        self._send("Navigate", url=path.as_uri())

    def evaluate(self, expression):
        return self._send("ExecuteScript", script=f"return {expression}", args=[], sandbox=None)[
            "value"
        ]

    def a4(self):
        return base64.b64decode(self._send("Print", page={"width": 21, "height": 29.7})["value"])

    def close(self):
        self.process.terminate()
        self.process.wait()

    def _send(self, name, **parameters):
        body = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(body), body))
        self.stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result

    def _receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))


def until(condition, seconds=120):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.05)
    return value

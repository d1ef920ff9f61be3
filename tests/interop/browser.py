"""Drives headless Chromium through the DevTools protocol, over a pair of pipes."""
import base64
import fcntl
import json
import os
import pathlib
import subprocess
import tempfile

KEYS = {"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36,
        "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}


class Browser:
    def __enter__(self):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        its_input, commands = os.pipe()
        self.replies, its_output = os.pipe()
        self.commands = os.fdopen(commands, "wb")

        def connect():
            copies = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 5) for fd in (its_input, its_output)]
            os.dup2(copies[0], 3)
            os.dup2(copies[1], 4)

        # Chromium refuses to start its sandbox as root.
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
                 "--disable-background-networking", "--disable-component-update",
                 "--remote-debugging-pipe", f"--user-data-dir={self.profile.name}",
                 *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        self.process = subprocess.Popen(["chromium", *flags], preexec_fn=connect, close_fds=False,
                                        stderr=subprocess.DEVNULL)
        os.close(its_input)
        os.close(its_output)
        self.unread, self.events, self.last_id, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        return self

    def __exit__(self, *_):
        self.commands.close()  # This ends the browser.
        self.process.wait()
        self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            data = os.read(self.replies, 1 << 20)
            assert data, "Chromium has ended"
            self.unread += data
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.commands.write(json.dumps(message).encode() + b"\0")
        self.commands.flush()
        while (reply := self.receive()).get("id") != self.last_id:
            self.events.append(reply)
        assert "error" not in reply, reply
        return reply["result"]

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def settle(self):
        self.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def set_window(self, width, height=900, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                  mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.settle()

    def open(self, path):
        start = len(self.events)
        self.call("Page.navigate", url=pathlib.Path(path).absolute().as_uri())
        while not any(event.get("method") == "Page.loadEventFired" for event in self.events[start:]):
            self.events.append(self.receive())
        self.settle()

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)")

    def click(self, selector, text=""):
        """Clicks with the mouse on the first such element that has the text."""
        x, y = self.evaluate(f"""{{
            const element = [...document.querySelectorAll({json.dumps(selector)})]
                .find(e => e.textContent.includes({json.dumps(text)}));
            element.scrollIntoView({{block: "center"}});
            const box = element.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2]
        }}""")
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, *keys):
        for key in keys:
            for kind in "keyDown", "keyUp":
                self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=KEYS[key],
                          text="\r" if key == "Enter" else "")

    def screenshot(self, path, **options):
        pathlib.Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot", **options)["data"]))

    def complaints(self):
        """All that reached the console, any dialog, and any request but for a page itself."""
        self.settle()
        return [event for event in self.events
                if event["method"] in ("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown",
                                       "Page.javascriptDialogOpening")
                or event["method"] == "Network.requestWillBeSent" and event["params"]["type"] != "Document"]

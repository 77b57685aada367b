"""Real JupyterLab in Chromium."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

# The shell first: a full Chromium and Playwright now and then both spin for minutes once a tab is opened.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


class Jupyter:
    def __init__(self, page, url):
        self.page, self.url = page, url

    def open(self, name):
        self.page.goto(f"{self.url}/doc/tree/notebooks/{name}.ipynb?token=test")
        self._run_all()

    def second_tab(self):
        """On the same notebook and kernel, with no cell run again."""
        self._finish("jupyterapp.commands.execute('docmanager:save')")
        other = Jupyter(self.page.context.new_page(), self.url)
        other.page.goto(self.page.url)
        return other

    def restart_and_run(self):
        self.page.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
        self._finish(f"{KERNEL}.restart()")
        self.page.evaluate("jupyterapp.commands.execute('docmanager:save')")
        self.page.reload()  # a request made just after a restart can be lost with the old connection
        self._run_all()

    def _run_all(self):
        self.page.wait_for_function(f"{KERNEL}?.connectionStatus === 'connected' && {KERNEL}.status === 'idle'")
        self._finish("jupyterapp.commands.execute('notebook:run-all-cells')")

    def _finish(self, promise):
        """`evaluate` alone would wait for ever."""
        self.page.evaluate(f"window.finished = false; {promise}.then(() => window.finished = true); null")
        self.page.wait_for_function("window.finished")

    def click(self, name):
        self.page.locator(".jp-OutputArea").get_by_role("button", name=name, exact=True).first.click()

    def sees(self, text):
        expect(self.page.locator(".jp-OutputArea").get_by_text(text).first).to_be_visible(timeout=40_000)


@contextmanager
def jupyter(folder):
    """`folder` holds notebooks/, params/ and outputs/."""
    home = folder / ".jupyter"
    for name, values in SETTINGS.items():
        (path := home / f"settings/@jupyterlab/{name}.jupyterlab-settings").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    places = {"JUPYTER_RUNTIME_DIR": "run", "JUPYTER_DATA_DIR": "data", "JUPYTER_CONFIG_DIR": "config"}
    places |= {"JUPYTERLAB_SETTINGS_DIR": "settings", "JUPYTERLAB_WORKSPACES_DIR": "workspaces"}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--IdentityProvider.token=test"]
    options += ["--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options],
        cwd=folder,
        env=os.environ | {name: str(home / place) for name, place in places.items()},
        stderr=subprocess.DEVNULL,
    )
    try:
        deadline = time.monotonic() + 120
        while not (started := [file for file in home.glob("run/jpserver-*.json") if file.stat().st_size]):
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
            window = browser.new_context(viewport={"width": 1440, "height": 900})
            window.set_default_timeout(90_000)
            yield Jupyter(window.new_page(), f"http://127.0.0.1:{json.loads(started[0].read_text())['port']}")
    finally:
        server.terminate()
        server.wait(60)

"""`python -m tests.benchmarks.screenshot` takes the pictures of the dashboard's demo."""

import io
import subprocess

from PIL import Image

from tests.dashboard.browser import chromium
from tests.processes import running, wait_for

if __name__ == "__main__":
    demo = ("simulate", "--dashboard", "--listen=127.0.0.1:0", "--speed=600")
    with running(*demo, stdout=subprocess.PIPE) as process, chromium() as browser:
        url = wait_for(process.stdout, event="plant")["url"]
        wait_for(process.stdout, event="mode", mode="auto")
        for _ in range(27):
            wait_for(process.stdout, event="health")
        page = browser.new_page(viewport={"width": 1500, "height": 1125})
        for language, name in (("en", "dashboard"), ("zh", "dashboard.zh")):
            page.goto(f"{url}banks/simulation?lang={language}")
            page.locator(".tall").wait_for()
            Image.open(io.BytesIO(page.screenshot())).quantize(32).save(f"docs/{name}.png")

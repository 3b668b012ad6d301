"""The dashboard behind nginx, set up by deploy/nginx.conf."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from flotdose_adapters.dashboard.users import TRIES, set_user
from tests.dashboard.browser import chromium, dashboard, needs_chromium
from tests.dashboard.room import PASSWORD
from tests.journal.bank import Bank

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
EXAMPLE = Path(__file__).parents[2] / "deploy/nginx.conf"
pytestmark = [
    needs_chromium,
    pytest.mark.skipif(not (NGINX or os.environ.get("CI")), reason="no nginx"),
]


@contextmanager
def nginx(folder, upstream):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -out crt -keyout key"
    subprocess.run(make.split(), cwd=folder, capture_output=True, check=True)
    site = EXAMPLE.read_text()
    for theirs, ours in {
        "443": f"127.0.0.1:{port}",
        "/etc/ssl/dosing.crt": f"{folder}/crt",
        "/etc/ssl/private/dosing.key": f"{folder}/key",
        "http://127.0.0.1:8470": upstream.rstrip("/"),
    }.items():
        site = site.replace(theirs, ours)
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    main = f"daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {paths}\n{site} }}")
    with subprocess.Popen([NGINX, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            while not (folder / "pid").exists():
                assert process.poll() is None
                time.sleep(0.02)
            yield f"https://localhost:{port}/"
        finally:
            process.terminate()


def test_entry_works_a_guesser_locks_out_only_itself_and_a_502_is_put_in_words(tmp_path):
    set_user(users := tmp_path / "users", "lab1", PASSWORD)
    with (
        dashboard(Bank(tmp_path).path, "--users", users, "--proxy=127.0.0.1") as server,
        nginx(tmp_path, server.url) as url,
        chromium() as browser,
        browser.new_page(ignore_https_errors=True) as page,
    ):
        guess = {"form": {"name": "lab1", "password": "a guess"}}
        guess["headers"] = {"X-Forwarded-For": "127.0.0.2"}  # It is what nginx would say of it.
        answers = [
            page.request.post(f"{server.url}banks/bank/lab", **guess) for _ in range(TRIES + 1)
        ]
        assert answers[-1].status == 429

        page.goto(url + "banks/bank/")
        for outcome in ("The ledger has feed_ash = 25", "No answer came"):
            for label, text in {
                "Feed ash": "25",
                "Sampled": "5m",
                "Your name": "lab1",
                "Password": PASSWORD,
            }.items():
                page.get_by_label(label).fill(text)
            page.get_by_role("button", name="Enter").click()
            expect(page.locator("output")).to_contain_text(outcome, timeout=30_000)
            server.terminate()
            server.wait()

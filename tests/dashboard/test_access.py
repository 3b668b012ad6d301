import asyncio
import socket
import ssl
import subprocess

import pytest

from flotdose_adapters.dashboard.banks import banks_of
from flotdose_adapters.dashboard.listening import listen
from flotdose_adapters.dashboard.server import BANK, Dashboard
from flotdose_adapters.dashboard.users import Logins, read_users
from tests.dashboard.room import PASSWORD, control_room
from tests.journal.bank import Bank
from tests.processes import finished, invoked


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8470"}, 200),
        ({"Host": "[::1]:8470"}, 200),
        ({"Host": socket.gethostname().upper()}, 200),
        ({"Host": "rebound.invalid:8470"}, 421),
        ({"Host": "localhost.rebound.invalid"}, 421),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
    ],
)
async def test_only_its_own_pages_and_programs_may_read_it(room, headers, status):
    for path in ("/", "/metrics"):
        async with room.client.get(room.url + path, headers=headers) as response:
            assert response.status == status
            assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
            assert "Access-Control-Allow-Origin" not in response.headers


async def test_a_malformed_request_leaves_no_traceback(room, caplog):
    assert (await room.request("/", headers={"X-Long": "a" * 10_000}))[0] == 400
    assert not [record for record in caplog.records if record.exc_info]


def test_an_assay_is_all_that_can_be_sent(tmp_path):
    routes = Dashboard(banks_of([Bank(tmp_path).path]), Logins(None)).routes()
    changing = [route.path for route in routes if getattr(route, "method", "GET") != "GET"]
    assert changing == [f"{BANK}/lab"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--listen", "0.0.0.0:0"], "or --plain-text"),
        (["--listen", "8470"], "write it like"),
        (["--listen", "localhost:99999"], "write it like"),
        (["--certificate", "none.pem"], "both in PEM"),
        (["--certificate", "a.pem", "--plain-text"], "Keep one"),
        (["--private-key", "a.pem"], "needs --certificate"),
        (["--users", "none"], "`flotdose user` makes"),
        (["--users", "bank.toml"], "line 1 is no user"),
        (["bank.toml"], "two banks"),
        (["none.toml"], "No such file"),
    ],
)
def test_a_start_that_is_unsafe_or_wrong_is_refused(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    refused = invoked("dashboard", Bank(tmp_path).path, *options)
    assert refused.exit_code == 78 and words in refused.stderr


def test_plain_text_must_be_asked_for_and_a_taken_port_is_named(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert address in invoked("dashboard", Bank(tmp_path).path, "--listen", address).stderr
    monkeypatch.setattr(socket, "create_server", lambda place, family: place)
    assert listen("0.0.0.0:1", plain_text=True).socket == ("0.0.0.0", 1)


async def test_with_tls_it_answers_to_the_certificates_names(bank, tmp_path):
    files = {"certificate": tmp_path / "cert.pem", "private_key": tmp_path / "key.pem"}
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -out cert.pem -keyout key.pem"
    names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:dosing.plant.invalid"]
    await asyncio.to_thread(subprocess.run, make.split() + names, cwd=tmp_path, capture_output=True)
    trusting = ssl.create_default_context(cafile=files["certificate"])
    async with control_room(bank.path, **files, names=["Alias"]) as room:
        assert room.url.startswith("https:")
        for host, status in {"dosing.plant.invalid": 200, "alias": 200, "other": 421}.items():
            assert (await room.request("/", ssl=trusting, headers={"Host": host}))[0] == status


def test_the_user_command(tmp_path):
    def add(name, password):
        typed = f"{password}\n" * 2
        return finished("user", tmp_path / "users", name, input=typed, start_new_session=True)

    assert add("shift A", PASSWORD).returncode == 0
    assert "8 characters" in add("b", "short").stderr
    assert "printable" in add("b\nc", PASSWORD).stderr
    assert "It has: shift A" in invoked("user", tmp_path / "users", "b", "--remove").stderr
    assert (tmp_path / "users").stat().st_mode & 0o007 == 0
    as_notepad_saves = "\ufeff# The lab\r\n\r\n" + (tmp_path / "users").read_text()
    (tmp_path / "users").write_text(as_notepad_saves, "utf-8")
    assert list(read_users(tmp_path / "users")[0]) == ["shift A"]
    assert invoked("user", tmp_path / "users", "shift a", "--remove").exit_code == 0
    assert (tmp_path / "users").read_text() == "# The lab\n"

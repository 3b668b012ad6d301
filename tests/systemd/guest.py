"""These steps run inside the virtual machine of machine.py, before and after its power is cut."""

import json
import subprocess
import time
import traceback
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

INSTALL = "python3 /root/flotdose-bundle/install.py"
CONFIG, CURRENT = Path("/etc/flotdose/bank1.toml"), Path("/opt/flotdose/current")
UPGRADED = Path("/root/upgraded")
ENABLE = "systemctl kill -s USR1 mock"


def sh(command, *, fails=False):
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert fails is None or bool(done.returncode) == fails, (command, done.stdout, done.stderr)
    return done.stdout + done.stderr


def passed(step):
    print(f"ok at {time.monotonic():4.0f} s: {step}")


def until(condition, seconds=400):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(2)


def status(bank="bank1"):
    return json.loads(sh(f"flotdose status --json /etc/flotdose/{bank}.toml", fails=None))


def in_auto():
    """Emulation is so slow that the PLC falls back at a restart, so enable is pressed again."""
    if (mode := status().get("mode")) in ("ready", "shed"):
        sh(ENABLE)
    return mode == "auto"


def warnings(bank):
    return sh(f"journalctl -p warning -o cat -u flotdose@{bank}")


def start_the_mock():
    printed = Path(f"/root/mock-{time.time():.0f}/bank1.toml")
    printed.parent.mkdir()
    mock = "/usr/local/bin/flotdose mock --protocol mqtt --mqtt-port 1883"
    sh(f"systemd-run --unit mock -p StandardOutput=file:{printed} -p StandardError=journal {mock}")
    until(lambda: '"serving"' in sh("journalctl -b -o cat -u mock"))
    return printed


def install():
    sh(INSTALL)
    sh(f"{INSTALL} {start_the_mock()} --dashboard")
    until(in_auto)
    assert "link_down" not in warnings("bank1") and "plc_lost" not in warnings("bank1")
    passed("install, and auto with no false alarm")


def reload():
    good = CONFIG.read_text()
    CONFIG.write_text(good.replace("clean_ash = 10.5", "clean_ash = 10.6"))
    sh("systemctl reload flotdose@bank1")
    until(lambda: status()["target"] == 10.6)
    CONFIG.write_text(good + "[no_such_table]\n")
    sh("systemctl reload flotdose@bank1", fails=True)
    assert status()["target"] == 10.6
    sh("systemctl restart flotdose@bank1", fails=True)
    until(lambda: "Error: /etc/flotdose/bank1.toml: no_such_table" in warnings("bank1"), 30)
    CONFIG.write_text(good)
    passed("reload, and a refused config")


def enter_while_down():
    sh("yes password1 | setsid flotdose user /etc/flotdose/dashboard/users lab1")
    form = {"name": "lab1", "password": "password1", "ash.feed_ash": "26", "sampled": "5m"}
    with urlopen("http://127.0.0.1:8470/banks/bank1/lab", urlencode(form).encode()) as answer:
        assert b"once the service is back" in answer.read()
    sh("useradd -G flotdose lab2")
    sh(f"runuser -u lab2 -- /usr/local/bin/flotdose lab {CONFIG} --correct 1 --feed 27")
    sh("systemctl start flotdose@bank1")
    assert status()["inputs"]["feed_ash"]["value"] == 27
    passed("lab entry by the dashboard and by the group, while the bank is down")


def kill():
    before = sh("systemctl show -p MainPID flotdose@bank1")
    sh("systemctl kill -s KILL flotdose@bank1")
    until(in_auto)
    assert sh("systemctl show -p MainPID flotdose@bank1") != before
    passed("kill")


def move():
    """The backup becomes a second bank, which only advises and lacks its secret."""
    text = CONFIG.read_text().replace("write = true", "write = false")
    text = text.replace("[mqtt]\n", '[mqtt]\nusername = "dosing"\npassword_file = "password"\n')
    Path("/root/bank2.toml").write_text(
        f'{text}\n[journal]\ndirectory = "/var/lib/flotdose/bank1"\n'
    )
    sh("flotdose backup /root/bank2.toml -o /root/first.zip")
    sh("flotdose restore /root/first.zip /root/old")
    Path("/root/old/bank2.toml").write_text(text.replace("/history.csv", "/gone.csv"))
    sh("flotdose backup /root/old/bank2.toml -o /root/saved.zip")
    assert "/etc/flotdose/password" in sh(f"{INSTALL} /root/saved.zip")
    until(lambda: "/etc/flotdose/password: No such file" in warnings("bank2"))
    assert status("bank2")["model_version"] and "NRestarts=0" in sh("systemctl show flotdose@bank2")
    sh("systemctl disable --now flotdose@bank2")
    passed("a backup is installed, and its missing secret is named")


def upgrade():
    before = CURRENT.resolve()
    sh(f"touch {UPGRADED}; sync")
    sh(INSTALL)
    assert CURRENT.resolve() != before
    passed("upgrade")


def come_back():
    """pip records each file's size."""
    assert CURRENT.resolve() != Path("/opt/flotdose/previous").resolve(strict=True)
    for record in CURRENT.glob("lib/*/site-packages/*.dist-info/RECORD"):
        for name, _, size in (line.rsplit(",", 2) for line in record.read_text().splitlines()):
            assert not size or (record.parents[1] / name).stat().st_size == int(size), name
    start_the_mock()
    until(in_auto)
    passed("a power cut just after the upgrade")


def roll_back():
    previous = Path("/opt/flotdose/previous").resolve()
    sh(f"{INSTALL} --rollback")
    assert CURRENT.resolve() == previous
    until(in_auto)
    passed("rollback")


if __name__ == "__main__":
    before_the_cut = install, reload, enter_while_down, kill, move, upgrade
    steps, word = (
        ((come_back, roll_back), "passed") if UPGRADED.exists() else (before_the_cut, "cut")
    )
    try:
        for step in steps:
            step()
    except Exception:
        traceback.print_exc()
        print(sh("journalctl -b -n 60 -o cat -u 'flotdose*' -u mock | cut -c-300"))
        word = "failed"
    print(f"\nGUEST: {word}")

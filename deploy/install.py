"""Install or upgrade flotdose as a systemd service, from a checkout or an offline bundle.

The new release is built beside the running one, and takes over only if it accepts every config.
Once there is a release, a CONFIG or --dashboard is only added, and the release stays.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
UNIT = "flotdose@.service"
DASHBOARD = "flotdose-dashboard.service"
DASHBOARD_USER = "flotdose-dashboard"
DASHBOARD_OPTIONS = """\
# Options of `flotdose dashboard`. After a change: systemctl restart flotdose-dashboard
# Put the certificate and the key in this folder, with `install -m 640`.
# OPTIONS="--listen 0.0.0.0:8470 --certificate {0}/cert.pem --private-key {0}/key.pem"
"""


class Site:
    """An installation. Under any root but /, no user is made and systemd is left alone."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.live = root == Path("/")
        self.releases = root / "opt/flotdose/releases"
        self.current = root / "opt/flotdose/current"
        self.previous = root / "opt/flotdose/previous"

    def install(self, configs: list[Path], dashboard: bool = False) -> None:
        if self.current.exists() and (configs or dashboard):
            self.adopt(self.current.resolve(), configs)
            print(f"{self.current} stays as it is. To upgrade, run this again with no arguments.")
        else:
            self.upgrade(configs)
        if self.live and configs:
            run("systemctl", "enable", "--now", *map(unit_of, configs))
        self.restart_dashboard()
        if dashboard:
            self.add_dashboard()
        os.sync()

    def upgrade(self, configs: list[Path]) -> None:
        self.releases.mkdir(parents=True, exist_ok=True)
        release = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-"), dir=self.releases))
        release.chmod(0o755)
        try:
            build(release)
            self.switch(release, configs)
        except BaseException:
            if self.current.resolve() != release:
                shutil.rmtree(release)
            raise
        for old in set(self.releases.iterdir()) - {release, self.previous.resolve()}:
            shutil.rmtree(old)

    def roll_back(self) -> None:
        if not self.previous.exists():
            sys.exit("There is no previous release to go back to.")
        self.switch(self.previous.resolve(), [])
        self.restart_dashboard()

    def adopt(self, release: Path, configs: list[Path]) -> None:
        run(release / "bin/python", "-I", "-m", "flotdose_adapters.cli.adopt", self.root, *configs)

    def switch(self, release: Path, configs: list[Path]) -> None:
        """If a bank that was running does not start on `release`, all go back."""
        banks = sorted(self.root.glob("etc/flotdose/*.toml"))
        self.adopt(release, configs)
        running = [unit for unit in map(unit_of, banks) if self.live and is_wanted(unit)]
        before = self.current.resolve() if self.current.exists() else None
        try:
            self.activate(release, running)
        except subprocess.CalledProcessError:
            if before:
                print(f"A bank did not start. Going back to {before}.", file=sys.stderr)
                self.activate(before, running)
            raise
        if before:
            link(self.previous, before)
        os.sync()
        print(f"{self.current} is now {release.name}.")

    def activate(self, release: Path, running: list[str]) -> None:
        os.sync()  # After a power cut the link must not lead to files that never reached the disk.
        link(self.current, release)
        link(self.root / "usr/local/bin/flotdose", self.current / "bin/flotdose")
        (units := self.root / "etc/systemd/system").mkdir(parents=True, exist_ok=True)
        for name in (UNIT, DASHBOARD):
            if (release / name).exists():
                new = Path(shutil.copyfile(release / name, units / f".{name}.new"))
                os.sync()
                new.replace(units / name)
        if self.live:
            run("systemd-sysusers", "--inline", 'u flotdose - "Reagent dosing"')
            run("systemctl", "daemon-reload")
        for unit in running:
            run("systemctl", "restart", unit)  # returns once the first cycle has run

    def add_dashboard(self) -> None:
        if not (self.current / DASHBOARD).exists():
            sys.exit("The installed release has no dashboard. Upgrade it first.")
        (folder := self.root / "etc/flotdose/dashboard").mkdir(exist_ok=True)
        if self.live:
            run("systemd-sysusers", "--inline", f'u {DASHBOARD_USER} - "Dosing dashboard"')
            shutil.chown(folder, group=DASHBOARD_USER)
        # What is put there belongs to the dashboard's group, and to nobody else.
        folder.chmod(0o2750)
        (folder / "users").touch(0o640)
        if not (folder / "options").exists():
            (folder / "options").write_text(DASHBOARD_OPTIONS.format(folder), encoding="utf-8")
        if self.live:
            run("systemctl", "enable", "--now", DASHBOARD)
        print(f"The dashboard's options and users are in {folder}.")

    def restart_dashboard(self) -> None:
        """It reads the list of banks when it starts. Whatever becomes of it, the banks stay."""
        if self.live and is_wanted(DASHBOARD):
            verb = "restart" if (self.current / DASHBOARD).exists() else "stop"
            with suppress(subprocess.CalledProcessError):  # systemctl has said why
                run("systemctl", verb, DASHBOARD)


def build(release: Path) -> None:
    """A virtual environment with exactly the pinned packages."""
    print(f"Building {release}.", flush=True)
    run(sys.executable, "-m", "venv", release)
    wheels = HERE / "wheels"
    offline = ["--no-index", "--find-links", wheels, "flotdose"]
    pip = [release / "bin/python", "-I", "-m", "pip", "--disable-pip-version-check"]
    source = offline if wheels.is_dir() else [HERE.parent]
    run(*pip, "install", "--quiet", "--no-deps", "-r", HERE / "requirements.txt", *source)
    run(*pip, "check")
    for unit in (UNIT, DASHBOARD):
        shutil.copyfile(HERE / unit, release / unit)


def unit_of(config: Path) -> str:
    """A backup's bank is named after the config in it."""
    if zipfile.is_zipfile(config):
        with zipfile.ZipFile(config) as backup:
            config = next(Path(name) for name in backup.namelist() if "/" not in name)
    return f"flotdose@{config.stem}.service"


def is_wanted(unit: str) -> bool:
    """A bank that is down stays down. One that has failed says so even after it was stopped."""
    asked = subprocess.run(["systemctl", "is-active", unit], capture_output=True, text=True)
    if (state := asked.stdout.strip()) == "failed":
        print(f"{unit} has failed, and is left down. To start it: systemctl start {unit}")
    return state in ("active", "activating", "reloading", "refreshing")


def link(name: Path, target: Path) -> None:
    """Replaces the link in one step, so that it always leads to a whole release."""
    name.parent.mkdir(parents=True, exist_ok=True)
    new = name.with_name(f"{name.name}.new")
    new.unlink(missing_ok=True)
    new.symlink_to(os.path.relpath(target, name.parent.resolve()))
    new.replace(name)


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "configs",
        metavar="CONFIG",
        nargs="*",
        default=[],
        type=Path,
        help="a new bank's config, or a backup",
    )
    what.add_argument("--rollback", action="store_true", help="go back to the previous release")
    parser.add_argument("--dashboard", action="store_true", help="also run the dashboard")
    parser.add_argument("--root", type=Path, default="/", help="try it out under this directory")
    arguments = parser.parse_args()
    if arguments.rollback and arguments.dashboard:
        parser.error("--dashboard does not go with --rollback")
    site = Site(arguments.root.resolve())
    if sys.version_info < (3, 11):  # noqa: UP036 (it runs before anything has checked)
        sys.exit("flotdose needs Python 3.11 or later. Run this script with one.")
    if site.live and os.geteuid():
        sys.exit("Run it with sudo, or try it out with --root DIRECTORY.")
    if site.live and Path(sys.base_prefix).resolve().parts[1:2] in (("home",), ("root",)):
        sys.exit("The service cannot see a Python in a home folder. Use /usr/bin/python3.")
    os.umask(0o022)
    try:
        if arguments.rollback:
            site.roll_back()
        else:
            site.install(arguments.configs, arguments.dashboard)
    except subprocess.CalledProcessError as error:
        sys.exit(f"Stopped, because this failed: {' '.join(error.cmd)}")
    except OSError as error:
        sys.exit(f"Stopped: {error}")


if __name__ == "__main__":
    main()

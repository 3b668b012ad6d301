"""Build an archive that installs flotdose with no network.

Its wheels suit this computer's Python and processor. For another, add pip's own options, such as
--python-version 3.12 --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
NAME = "flotdose-bundle"
FILES = (
    "install.py",
    "flotdose@.service",
    "flotdose-dashboard.service",
    "alerts.yml",
    "requirements.txt",
)
MANUAL = (
    "README.md",
    "README.zh.md",
    "CHANGELOG.md",
    "docs",
    "deploy/plc",
    "deploy/alerts.yml",
    "deploy/example.toml",
    "deploy/nginx.conf",
)
"""These keep their places in the checkout, so that the manual's links hold."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("-o", "--output", type=Path, default="dist", help="the folder to put it in")
    arguments, pip_options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, NAME)
        pip("wheel", "--wheel-dir", bundle / "wheels", HERE.parent)
        pinned = ["--only-binary=:all:", "-r", HERE / "requirements.txt", *pip_options]
        pip("download", "--dest", bundle / "wheels", *pinned)
        for name in FILES:
            shutil.copy(HERE / name, bundle)
        for name in MANUAL:
            (bundle / name).parent.mkdir(exist_ok=True)
            copy = shutil.copytree if (HERE.parent / name).is_dir() else shutil.copy
            copy(HERE.parent / name, bundle / name)
        archive = shutil.make_archive(arguments.output.resolve() / NAME, "tar", scratch, NAME)
    print(f"Wrote {archive}. Unpack it on the plant computer, and run {NAME}/install.py.")


def pip(verb: str, *arguments: object) -> None:
    quietly = ["--quiet", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", verb, "--no-deps", *quietly, *map(str, arguments)]
    if subprocess.run(command).returncode:
        sys.exit(f"No bundle: pip {verb} failed.")


if __name__ == "__main__":
    main()

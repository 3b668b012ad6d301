"""The installer checks every config with the new release, and takes in new configs."""

import asyncio
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import is_zipfile

from flotdose.errors import ConfigError
from flotdose_adapters.config.document import read_document
from flotdose_adapters.config.load import load_config
from flotdose_adapters.config.schema import Config
from flotdose_adapters.journal.database import JOURNAL
from flotdose_adapters.journal.ledger import Ledger
from flotdose_adapters.journal.period import IMPORTED
from flotdose_adapters.links.config import NO_CREDENTIAL, credential_name
from flotdose_adapters.runtime.assembly import links_of
from flotdose_adapters.runtime.backup import SECRETS, is_secret, link_files, restore
from flotdose_adapters.runtime.directory import default_directory, only_instance, state_directory
from flotdose_adapters.runtime.warm_start import WarmStart, import_history

CREDENTIALS = (*SECRETS, "certificate")
"""systemd copies these once, at the start, so a certificate must be copied along with its key."""


def adopt(root: Path, sources: list[Path]) -> None:
    """A source is a config or a backup."""
    with TemporaryDirectory() as scratch:
        configs = [
            restore(source, Path(scratch, str(n)))[0] if is_zipfile(source) else source
            for n, source in enumerate(sources)
        ]
        _adopt(root, configs)


def _adopt(root: Path, sources: list[Path]) -> None:
    folder = root / "etc/flotdose"
    for path in [*folder.glob("*.toml"), *sources]:
        links_of(path, load_config(path))
    folder.mkdir(parents=True, exist_ok=True)
    for source in sources:
        target = folder / f"{source.stem}.toml"
        if target.exists():
            print(f"Kept {target} as it is. To change it, edit it there.")
        else:
            _take_in(source, target)
    for path in folder.glob("*.toml"):
        config = load_config(path)
        state_directory(path).mkdir(mode=0o750, parents=True, exist_ok=True)
        if (warm_start := WarmStart(path, config)).is_due:
            asyncio.run(warm_start.run(must_read=not (state_directory(path) / IMPORTED).exists()))
        _grant_secrets(config, root / f"etc/systemd/system/flotdose@{path.stem}.service.d")


def _take_in(source: Path, target: Path) -> None:
    """Copies the config with its certificates, history, and journal from runs by hand."""
    config = load_config(source)
    if not re.fullmatch(r"[\w.-]+", source.stem, re.ASCII):
        raise ConfigError(f"{source}: its name becomes the unit's. Rename it like bank1.toml")
    if config.journal.directory:
        raise ConfigError(f"{source}: journal.directory: systemd provides it. Remove the key")
    moved = Config.model_validate(read_document(source), context={"folder": target.parent})
    copies = list(_copies(config, moved, source))
    _carry_state(config, state_directory(source), default_directory(target))
    for key, old, new in copies:
        new.parent.mkdir(parents=True, exist_ok=True)
        new.touch(0o600 if is_secret(key, old) else 0o644)
        shutil.copyfile(old, new)
    shutil.copyfile(source, target)
    print(f"{source.name} is now {target}.")
    for key, path in dict.fromkeys(link_files(moved)):
        if not path.exists():
            print(f"It has no {key} yet. Put it at {path}, and restart flotdose@{target.stem}.")


def _carry_state(config: Config, by_hand: Path, state: Path) -> None:
    state.mkdir(mode=0o750, parents=True, exist_ok=True)
    if by_hand.exists():
        with only_instance(by_hand):  # if it is still running, its copy would be a second
            for file in [] if (state / JOURNAL).exists() else by_hand.rglob("*.sqlite*"):
                Ledger(state, config).create()
                shutil.copyfile(file, state / file.relative_to(by_hand))
    files = config.history.files
    if files and (all(map(Path.exists, files)) or not (state / IMPORTED).exists()):
        import_history(config, state)


def _copies(config: Config, moved: Config, source: Path) -> Iterator[tuple[str, Path, Path]]:
    """The files that must move with the config, as it names them relative to itself."""
    for (key, old), (_, new) in zip(link_files(config), link_files(moved), strict=True):
        if old == new:
            if key not in SECRETS and old.parts[1] in ("home", "root", "tmp"):
                raise ConfigError(
                    f"{source}: {key}: the service cannot see {old}. "
                    "Put it in the config's folder, and name it relative to that"
                )
        elif ".." in new.parts:
            raise ConfigError(f"{source}: {key}: move {old} into the config's folder")
        elif old.exists():
            if new.exists() and new.read_bytes() != old.read_bytes():
                raise ConfigError(f"{source}: {key}: another bank has a {new}. Rename this one")
            yield key, old, new


def _grant_secrets(config: Config, drop_ins: Path) -> None:
    secrets = sorted({path for key, path in link_files(config) if key in CREDENTIALS})
    if len({path.name for path in secrets}) < len(secrets):
        raise ConfigError(f"{', '.join(map(str, secrets))}: give each secret its own file name")
    lines = [
        # Without the second, a missing file would fail each start before the service could name it.
        line.replace("%", "%%")
        for path in secrets
        for line in (
            f"LoadCredential={credential_name(path)}:{path}",
            f"SetCredential={credential_name(path)}:{NO_CREDENTIAL}",
        )
    ]
    drop_ins.mkdir(parents=True, exist_ok=True)
    text = "\n".join(["# Written by install.py, from the config.", "[Service]", *lines, ""])
    (drop_ins / "credentials.conf").write_text(text, encoding="utf-8")

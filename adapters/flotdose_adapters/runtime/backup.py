"""A backup is one zip file with a bank's config and all its state, but none of its secrets."""

import os
import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from flotdose.errors import InputError
from flotdose_adapters.config.load import load_config
from flotdose_adapters.config.schema import Config
from flotdose_adapters.journal.database import JOURNAL
from flotdose_adapters.journal.ledger import LEDGER, Ledger
from flotdose_adapters.journal.period import IMPORTED
from flotdose_adapters.runtime.directory import default_directory, state_directory

STATE = (JOURNAL, IMPORTED, LEDGER)
SECRETS = ("password_file", "private_key")


def link_files(config: Config) -> Iterator[tuple[str, Path]]:
    """The certificates and secrets that a config names, each with its key."""
    for section in config.link_sections().values():
        yield from ((key, value) for key, value in section if isinstance(value, Path))


def is_secret(key: str, path: Path) -> bool:
    return key in SECRETS or b"PRIVATE KEY" in path.read_bytes()


def back_up(path: Path, output: Path) -> list[str]:
    """Returns a note on each file that is left out. The service may be running."""
    folder, state, notes = path.absolute().parent, state_directory(path), []
    files = {path.absolute(): f"{path.stem}.toml"}
    for key, file in dict.fromkeys(link_files(load_config(path))):
        if not file.exists():
            continue
        if is_secret(key, file):
            notes.append(f"Left out {file}, which is secret. Keep a copy of it somewhere safe.")
        elif not Path(os.path.normpath(file)).is_relative_to(folder):
            notes.append(f"Left out {file}, which is outside the config's folder.")
        else:
            files[file] = f"files/{os.path.relpath(file, folder)}"
    with TemporaryDirectory(dir=output.absolute().parent) as scratch:
        with zipfile.ZipFile(
            partial := Path(scratch, "zip"),
            "x",
            zipfile.ZIP_DEFLATED,
            compresslevel=1,
            strict_timestamps=False,
        ) as archive:
            for file, name in files.items():
                archive.write(file, name)
            for name in STATE:
                if (state / name).exists() and (state / name).stat().st_size:
                    archive.write(_snapshot(state / name, Path(scratch)), f"state/{name}")
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(output)
    return notes


def _snapshot(database: Path, folder: Path) -> Path:
    """SQLite copies it as of one moment. The service's records wait in memory meanwhile."""
    copy = folder / database.name
    try:
        with (
            closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.backup(target)
    except sqlite3.Error as error:
        raise InputError(f"{database}: {error}") from None
    return copy


def restore(backup: Path, folder: Path) -> tuple[Path, list[str]]:
    """Returns the config's new path, and what is still to do. It overwrites nothing."""
    try:
        with zipfile.ZipFile(backup) as archive:
            path, targets = _targets(archive, folder)
            _refuse_to_overwrite(archive, path, targets)
            folder.mkdir(parents=True, exist_ok=True)
            if sum(each.file_size for each in archive.infolist()) > shutil.disk_usage(folder).free:
                raise InputError(f"{folder}: there is not enough room for {backup}")
            with TemporaryDirectory(dir=folder) as scratch:
                # A damaged one ends here, with nothing changed.
                archive.extractall(scratch, targets)
                config = load_config(Path(scratch, path.name))
                Ledger(default_directory(path), config).create()
                for name, target in targets.items():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(Path(scratch, name), target)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise InputError(f"{backup}: not a whole backup of flotdose: {error}") from None
    return path, list(_still_to_do(path))


def _targets(archive: zipfile.ZipFile, folder: Path) -> tuple[Path, dict[str, Path]]:
    names = [name for name in archive.namelist() if not name.endswith("/")]
    configs = [name for name in names if "/" not in name and name.endswith(".toml")]
    if len(configs) != 1:
        raise zipfile.BadZipFile("it should hold one config")
    path = folder / configs[0]
    targets = {f"state/{name}": default_directory(path) / name for name in STATE}
    targets = {name: target for name, target in targets.items() if name in names}
    for name in names:
        if (parts := PurePosixPath(name).parts)[0] == "files" and ".." not in parts:
            targets[name] = folder.joinpath(*parts[1:])
        elif name not in (*targets, *configs):
            raise zipfile.BadZipFile(f"{name!r} has no place in one")
    return path, targets | {configs[0]: path}


def _refuse_to_overwrite(archive: zipfile.ZipFile, path: Path, targets: dict[str, Path]) -> None:
    """Banks may share a certificate, so the same one may be there already."""
    shared = {
        t
        for n, t in targets.items()
        if t.is_file() and n.startswith("files/") and t.read_bytes() == archive.read(n)
    }
    for target in (*targets.values(), default_directory(path)):
        if os.path.lexists(target) and target not in shared:
            raise InputError(f"{target} is there already. Move it away, or choose another folder")


def _still_to_do(path: Path) -> Iterator[str]:
    config = load_config(path)
    sections = config.link_sections().values()
    needed = {key for each in sections for key in each.model_fields_set}
    needed |= {key for each in sections if not each.plain_text for key, _ in each}
    for key, file in dict.fromkeys(link_files(config)):
        if key in needed and not file.exists():
            yield f"The backup has no {key}. Put it at {file}."
    if config.journal.directory:
        yield f"The state is in {default_directory(path)}. Move it to journal.directory."

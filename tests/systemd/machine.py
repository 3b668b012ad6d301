"""`make test-systemd` installs flotdose under a real systemd, in a virtual machine with no network.

It needs root, mmdebstrap, e2fsprogs and qemu-system-x86, and a Python of Debian 12's version.
guest.py takes the steps. This side builds the image, and pulls the plug when it is told to.
"""

import shutil
import subprocess
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).parent
PACKAGES = "linux-image-cloud-amd64,systemd-sysv,udev,dbus,python3-venv,procps"
BOOT_S = 3600
UNIT = """\
[Service]
ExecStart=/usr/bin/python3 -u /root/guest.py
StandardOutput=tty
TTYPath=/dev/ttyS0
[Install]
WantedBy=multi-user.target
"""


def run(*command):
    subprocess.run([*map(str, command)], check=True)


def build(folder):
    root = folder / "root"
    run("mmdebstrap", "--quiet", "--variant=apt", f"--include={PACKAGES}", "bookworm", root)
    run(sys.executable, HERE.parents[1] / "deploy/bundle.py", "-o", folder)
    run("tar", "-xf", folder / "flotdose-bundle.tar", "-C", root / "root")
    shutil.copy(HERE / "guest.py", root / "root")
    (root / "etc/systemd/system/guest.service").write_text(UNIT)
    run("chroot", root, "systemctl", "--quiet", "enable", "guest")
    run("chroot", root, "systemctl", "--quiet", "mask", "serial-getty@ttyS0")
    run("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "5G")


def boot(folder):
    """Returns the guest's last word. Its power is then cut, and what it has not written is lost."""
    kernel, initrd = (next((folder / "root/boot").glob(name)) for name in ("vmlinuz-*", "initrd*"))
    machine = "qemu-system-x86_64 -accel tcg -cpu max -nic none -smp 2 -m 3G -nographic -no-reboot"
    options = [
        "-kernel",
        kernel,
        "-initrd",
        initrd,
        "-drive",
        f"file={folder}/disk,format=raw,if=virtio",
    ]
    options += ["-append", "root=/dev/vda rw console=ttyS0 quiet systemd.show_status=no"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen([*machine.split(), *options], errors="replace", **pipes) as qemu:
        (watchdog := threading.Timer(BOOT_S, qemu.kill)).start()
        try:
            for line in qemu.stdout:
                print(line.rstrip(), flush=True)
                if line.startswith("GUEST: "):
                    return line.split()[1]
        finally:
            watchdog.cancel()
            qemu.kill()
    return "silent"


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        build(Path(name))
        sys.exit(0 if boot(Path(name)) == "cut" and boot(Path(name)) == "passed" else "It failed.")

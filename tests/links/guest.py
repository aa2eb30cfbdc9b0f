"""A virtual machine with Debian's kernel, which has netem, and this machine's files, read-only.

It needs Debian on x86-64, with qemu-system-x86, busybox-static and cpio. The kernel is unpacked, not installed.
"""

import lzma
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from ddsq.files import cache_folder

MODULES = "virtio_pci 9pnet_virtio 9p veth bridge sch_htb sch_tbf sch_ingress sch_netem cls_u32 cls_bpf act_mirred ifb"
INIT = """#!/busybox sh
for module in /modules/*; do /busybox insmod $module; done
/busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
for place in proc:proc sysfs:sys devtmpfs:dev tmpfs:run tmpfs:var/tmp; do
  /busybox mount -t ${place%:*} none /host/${place#*:}
done
/busybox mkdir /host/dev/shm
/busybox cp /busybox /job /host/run
exec /busybox switch_root /host /bin/sh /run/job
"""
JOB = """export PATH=/usr/sbin:/usr/bin HOME=/run/home TMPDIR=/var/tmp PYTHONDONTWRITEBYTECODE=1
echo 67108864 >/proc/sys/net/core/rmem_max
cd {folder} && {command}
echo "exit status $?"
/run/busybox poweroff -f
"""


def run_in_guest(command):
    """Prints what `command` prints there, and returns its exit status."""
    kernel = _kernel()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        _fill_initramfs(root, kernel, JOB.format(folder=shlex.quote(str(Path.cwd())), command=command))
        subprocess.run("find . | cpio --quiet -o -H newc >../initramfs", shell=True, cwd=root, check=True)
        qemu = [
            *["qemu-system-x86_64", "-accel", "tcg", "-icount", "shift=0,sleep=off"],
            *["-m", "1024", "-nodefaults", "-no-reboot"],
            *["-display", "none", "-serial", "stdio", "-initrd", f"{scratch}/initramfs"],
            *["-kernel", next(kernel.glob("boot/vmlinuz-*"))],
            *["-append", "console=ttyS0 loglevel=1 panic=-1 mitigations=off"],
            *["-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"],
        ]
        status = 1
        with subprocess.Popen(qemu, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as guest:
            for line in guest.stdout:
                if line.startswith("exit status "):
                    status = int(line.split()[-1])
                elif "reboot: Power down" not in line:
                    print(line, end="", flush=True)
        return status


def _kernel():
    folder = cache_folder() / "guest-kernel"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            package = "$(apt-cache depends linux-image-amd64 | awk '/Depends/ { print $2 }')"
            script = f"apt-get -qq download {package} && dpkg -x ./*.deb unpacked"
            subprocess.run(script, shell=True, cwd=scratch, check=True)
            Path(scratch, "unpacked").rename(folder)
    return folder


def _fill_initramfs(root, kernel, job):
    for name in ("modules", "host"):
        (root / name).mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), root)
    (root / "job").write_text(job)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    files = {path.name.split(".")[0].replace("-", "_"): path for path in kernel.rglob("*.ko*")}
    added = []

    def add(name):
        """After those that it depends on."""
        if name in added or name not in files:  # or it is built in
            return
        path = files[name]
        module = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
        for needed in re.search(rb"depends=([^\0]*)", module)[1].decode().split(","):
            add(needed.replace("-", "_"))
        added.append(name)
        (root / "modules" / f"{len(added):02}.ko").write_bytes(module)

    for name in MODULES.split():
        add(name)

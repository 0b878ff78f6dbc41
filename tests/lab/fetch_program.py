"""Extracts a program that Debian does not ship from its conda-forge package. Usage: fetch_program.py DIRECTORY/NAME"""

import hashlib
import io
import platform
import shutil
import sys
import tarfile
import tempfile
import urllib.request
import zipfile
from pathlib import Path

import zstandard

# By program: the package, its SHA-256, and the file or directory to extract.
PROGRAMS = {
    "kube-apiserver": (
        "kubernetes-server-1.34.3-h6950dcc_0",
        "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
        "bin/kube-apiserver",
    ),
    "powershell": (
        "powershell-7.6.6-hfc2019e_0",
        "16d4f1c76bfb085a4671962883d5e0758d6e7bc89dfe5aeac6ca3d7382d1c763",
        "powershell",
    ),
}


def main(target):
    package, digest, member_path = PROGRAMS[target.name]
    if platform.machine() != "x86_64":
        sys.exit(f"The lab's {target.name} is built for x86_64. Put one for {platform.machine()} at {target}.")
    url = f"https://conda.anaconda.org/conda-forge/linux-64/{package}.conda"
    with urllib.request.urlopen(url, timeout=60) as response:
        content = response.read()
    if hashlib.sha256(content).hexdigest() != digest:
        sys.exit(f"{package} does not have the expected SHA-256 {digest}.")
    stream = zstandard.ZstdDecompressor().stream_reader(
        zipfile.ZipFile(io.BytesIO(content)).read(f"pkg-{package}.tar.zst")
    )
    with (
        tempfile.TemporaryDirectory(dir=target.parent) as directory,
        tarfile.open(fileobj=stream, mode="r|") as archive,
    ):
        archive.extractall(directory, (member for member in archive if f"{member.name}/".startswith(f"{member_path}/")))
        shutil.move(Path(directory, member_path), target)
    target.touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]))

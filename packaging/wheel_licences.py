"""Adds to a repaired wheel the licences of the Debian libraries that it carries.

python wheel_licences.py WHEEL
"""

import pathlib
import re
import shutil
import subprocess
import sys
import tempfile

COMMON = pathlib.Path("/usr/share/common-licenses")
PREFACE = """\
This wheel carries the shared libraries below, as Debian built them but for their names and search
paths. Each may be replaced. Their licences are beside this file. On Debian,
`apt-get source PACKAGE=VERSION` gives their source.

"""


def dpkg_query(*words: str) -> str:
    return subprocess.check_output(["dpkg-query", *words], text=True)


def add_licences(root: pathlib.Path) -> None:
    (information,) = root.glob("*.dist-info")
    folder = information / "licenses/libraries"
    folder.mkdir(parents=True)
    lines = []
    for library in sorted(root.glob("*.libs/*")):
        original = re.sub(r"-[0-9a-f]{8}(?=\.so)", "", library.name)
        package = dpkg_query("--search", f"*/{original}").split(":")[0]
        source = dpkg_query("--show", "--showformat=${source:Package}=${source:Version}", package)
        lines.append(f"{library.name}: {source}\n")
        text = pathlib.Path("/usr/share/doc", package, "copyright").read_text()
        (folder / f"{package}.txt").write_text(text)
        for name in re.findall(r"common-licenses/([\w-]+(?:\.\d)?)", text):
            shutil.copyfile(COMMON / name, folder / name)
    (folder / "README.txt").write_text(PREFACE + "".join(lines))


def main() -> None:
    wheel = pathlib.Path(sys.argv[1])
    tool = [sys.executable, "-m", "wheel"]
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([*tool, "unpack", "--dest", scratch, str(wheel)], check=True)
        (root,) = pathlib.Path(scratch).iterdir()
        add_licences(root)
        subprocess.run([*tool, "pack", "--dest-dir", str(wheel.parent), str(root)], check=True)


if __name__ == "__main__":
    main()

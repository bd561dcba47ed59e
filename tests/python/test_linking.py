"""Runnel in one process with other libraries."""

import os
import subprocess


def test_a_second_re2_is_refused_by_name(cli, tmp_path):
    (tmp_path / "other.c").write_text("void _ZNK3re23RE211ProgramSizeEv(void) {}")
    subprocess.run(["cc", "-shared", "other.c", "-o", "other.so"], cwd=tmp_path, check=True)
    (tmp_path / "m.pbtxt").write_text("""
        node {name: 'x' op: 'Placeholder' attr {key: 'dtype' value {type: DT_STRING}}}
        node {name: 'y' op: 'StaticRegexFullMatch' input: 'x'
              attr {key: 'pattern' value {s: 'a+'}}}""")
    (tmp_path / "x.json").write_text('"aa"')
    run = "run", tmp_path / "m.pbtxt", "-i", tmp_path / "x.json", "--json"
    assert "true" in cli(*run).stdout
    preloaded = f"{os.environ.get('LD_PRELOAD', '')} {tmp_path / 'other.so'}"
    assert "its own RE2" in cli(*run, status=1, env=os.environ | {"LD_PRELOAD": preloaded}).stderr

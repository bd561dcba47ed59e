"""The programs under examples/ do what they say."""

import runpy
import subprocess
import sys

import numpy as np
import pytest
import runnel
from support import SANITIZED, WARNINGS, run_program


def output_of(*command):
    return run_program(*command).stdout


@pytest.mark.skipif(SANITIZED, reason="a sanitized library needs its own flags")
def test_embedding_in_c(root, build, tmp_path):
    flags = [*WARNINGS, f"-I{root}/include", f"-Wl,-rpath,{build}"]
    source = root / "examples/embed/embed.c"
    output_of("cc", *flags, source, f"-L{build}", "-lrunnel", "-o", tmp_path / "embed")
    assert output_of(tmp_path / "embed", root / "examples/digits/model").startswith("digit 0")


def test_picture_classifier(root):
    digits = root / "examples/digits"
    script = root / "examples/classify/classify.py"
    assert "class 7" in output_of(sys.executable, script, digits / "model", digits / "seven.png")


def test_streaming_audio(root, capsys):
    runpy.run_path(str(root / "examples/audio/loudness.py"))
    lines = capsys.readouterr().out.splitlines()
    assert (lines[0], lines[-1]) == ("440 Hz, level 0.35", "440 Hz, level 0.71")


def test_text(root, capsys):
    runpy.run_path(str(root / "examples/text/words.py"))
    assert capsys.readouterr().out == "[[2, 4, 3, 1], [4, 2, 0, 0]]\n"


@pytest.mark.slow
def test_ray_gives_the_outputs_of_one_process(root, tmp_path):
    # Ray looks for clouds and other hosts, so it gets a network with nothing but itself.
    alone = "unshare", "-rn", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh"
    if subprocess.run([*alone, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a network namespace")
    model = root / "examples/digits/model"
    rows = np.random.default_rng(0).uniform(0, 255, (1000, 8, 8, 1)).astype(np.float32)
    np.save(tmp_path / "in.npy", rows)
    script = root / "examples/ray/batch.py"
    output_of(*alone, sys.executable, script, model, tmp_path / "in.npy", tmp_path / "out.npy")
    want = runnel.load(model).predict(rows)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), want, atol=2e-4)

"""What tests of several subjects share. Only the helpers that need TensorFlow import it."""

import contextlib
import os
import pathlib
import resource
import subprocess

import numpy as np

ROOT = pathlib.Path(__file__).parents[2]
SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")
WARNINGS = ["-Wall", "-Wextra", "-Werror"]


def assert_same_bits(got, wanted, what=""):
    """The sign of a zero counts, and only the payload of a NaN does not."""
    np.testing.assert_array_equal(got, wanted, what, strict=True)
    if wanted.dtype.kind == "f":
        signs = [np.signbit(x) & ~np.isnan(x) for x in (got, wanted)]
        np.testing.assert_array_equal(*signs, f"the signs of zeros: {what}")


def assert_close(got, wanted, share, what=""):
    """Floats may differ by this share of the largest wanted magnitude. All else must be equal."""
    wanted = np.asarray(wanted)
    if wanted.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, wanted, what, strict=True)
        return
    limit = share * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    np.testing.assert_allclose(got, wanted, 0, limit, err_msg=what, strict=True)


def normal_draws(random):
    """Gives a function that draws float32 arrays of any shape from this generator."""
    return lambda *shape, scale=1.0: (random.standard_normal(shape) * scale).astype(np.float32)


def run_program(*words, status=0, **options):
    """Checks the exit status, and keeps what the program printed."""
    command = list(map(str, words))
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == status, (done.returncode, done.stdout[-4000:], done.stderr)
    return done


def unsanitized():
    """The environment for a program that is not ours."""
    return {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}


def cap_processor(seconds):
    """Has the system end this process if it runs on, as a broken limit would let it."""
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))


def build_on_libtensorflow(name, out):
    """Builds a program of tests/libtensorflow on the real library, and gives that one's folder."""
    import tensorflow as tf

    real = pathlib.Path(tf.__file__).parent
    flags = ["-isystem", real / "include", f"-L{real}", "-Wl,--allow-shlib-undefined"]
    flags += ["-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2"]
    run_program("cc", *WARNINGS, ROOT / f"tests/libtensorflow/{name}.c", "-o", out, *flags)
    return real


def typed(body, **specs):
    """A tf.function. Each of `specs` is an input's shape and type."""
    import tensorflow as tf

    return tf.function(body, input_signature=[tf.TensorSpec(*s, n) for n, s in specs.items()])


def numbered(results, **options):
    """Nested tensors as the outputs y0, y1, ..."""
    import tensorflow as tf

    return {f"y{i}": y for i, y in enumerate(tf.nest.flatten(results, **options))}


@contextlib.contextmanager
def control_flow(version):
    """A new default graph, whose loops and branches are in this version's form."""
    import tensorflow as tf

    v1 = tf.compat.v1
    (v1.disable_control_flow_v2 if version == 1 else v1.enable_control_flow_v2)()
    try:
        with tf.Graph().as_default():
            yield
    finally:
        v1.enable_control_flow_v2()

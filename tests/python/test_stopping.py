"""Timeouts and signals stop loads and calls that would run on."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
import runnel
from endless import ENDLESS_INITIALISER, F, endless_loop, main, mlir_tower
from mlir_graph import Function
from support import cap_processor


def assert_passes_apart(check):
    """Runs it in a process that is ended if the work is not stopped."""

    def capped():
        cap_processor(20)
        check()

    child = multiprocessing.get_context("fork").Process(target=capped, daemon=True)
    child.start()
    child.join(600)
    assert child.exitcode == 0


def test_a_load_ends_at_its_timeout(monkeypatch):
    with pytest.raises(runnel.Error, match="longer than its limit of 0.05 s"):
        runnel.load(ENDLESS_INITIALISER.encode(), load_timeout=0.05)
    monkeypatch.setenv("RUNNEL_LOAD_TIMEOUT", "0.001")
    with pytest.raises(runnel.Error, match="longer than its limit of 0.001 s"):
        runnel.load(mlir_tower(15, 2).encode())


@pytest.mark.slow
def test_a_load_ends_by_default():
    with pytest.raises(runnel.Error, match="longer than its limit of 30 s"):
        runnel.load(ENDLESS_INITIALISER.encode())


@pytest.mark.parametrize(
    ("text", "work"),
    [
        (ENDLESS_INITIALISER, lambda path, out: runnel.load(path)),
        (ENDLESS_INITIALISER, lambda path, out: runnel.compile(path, out, "net")),
        (ENDLESS_INITIALISER, runnel.convert),
        (endless_loop(), lambda path, out: runnel.convert(path, out, "float16")),
    ],
    ids=["load", "compile", "convert", "compare"],
)
def test_a_signal_stops_a_load_or_an_exit(tmp_path, text, work):
    def stop(*_):
        raise InterruptedError

    (tmp_path / "m.mlir").write_text(text)

    def check():
        os.environ["RUNNEL_LOAD_TIMEOUT"] = "36000"  # so that only the signal can end it
        signal.signal(signal.SIGUSR1, stop)
        with pytest.raises(InterruptedError):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGUSR1)).start()
            work(tmp_path / "m.mlir", tmp_path / "out.tflite")

    assert_passes_apart(check)
    assert os.listdir(tmp_path) == ["m.mlir"]


def test_an_exit_compiles_within_the_timeout_but_calibrates_without(tmp_path, monkeypatch):
    path, out = tmp_path / "m.mlir", tmp_path / "out.tflite"
    path.write_text(ENDLESS_INITIALISER)
    monkeypatch.setenv("RUNNEL_LOAD_TIMEOUT", "0.5")
    for work in lambda: runnel.convert(path, out), lambda: runnel.compile(path, out, "net"):
        with pytest.raises(runnel.Error, match="longer than its limit of 0.5 s"):
            work()
    f = Function()
    path.write_text(f.text(f.Tanh(f.input(1, 4))))
    runnel.convert(path, out, "int8", np.ones((1, 4)), progress=lambda *_: time.sleep(0.6))
    assert out.exists()


def test_a_call_that_waits_for_the_state_can_be_stopped():
    handle = f"tensor<!tf_type.resource<{F}>>"
    text = main(f"""%v = "tf.VarHandleOp"() {{shared_name = "v"}} : () -> {handle}
      %y = "tf.Hold"(%x) : ({F}) -> {F}
      "tf.AssignVariableOp"(%v, %y) : ({handle}, {F}) -> ()
      return %y : {F}""")
    seen, entered, released = [], threading.Event(), threading.Event()

    def hold(x):
        seen.append(x.item())
        entered.set()
        released.wait(30)
        return x

    model = runnel.load(text.encode(), custom_ops={"Hold": hold})
    with ThreadPoolExecutor(2) as pool:
        pool.submit(model, 1.0)
        assert entered.wait(30)
        with pytest.raises(runnel.Error, match="waiting.*longer than its limit"):
            model.run(2.0, timeout=0.02)
        waiting = pool.submit(model, 3.0)
        while not wait([waiting], 0.01).done:
            model.cancel()
        released.set()
        assert "cancelled" in str(waiting.exception())
    model(4.0)
    assert seen == [1, 4]


def assert_times_out(model, x):
    with pytest.raises(runnel.Error, match="longer than its limit"):
        model.run(x, timeout=0.2)


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 2}, {"plain": True}])
def test_a_timeout_stops_a_single_long_op(options):
    f = Function()
    x = f.input(1, 1, 1, 1)
    picture = f.BroadcastTo(x, [1, 2000, 2000, 1])
    text = f.text(f.MaxPool(picture, ksize=[1, 100, 100, 1], strides=[1] * 4, padding="SAME"))
    x = np.float32([[[[1]]]])
    assert_passes_apart(lambda: assert_times_out(runnel.load(text.encode(), **options), x))


def long_special_function(f):
    wide = f.BroadcastTo(f.input(), [4_000_000])
    return f.Igamma(wide, wide)


def long_scaling(f):
    line = f.BroadcastTo(f.input(), [1, 1, 500_000, 1])
    return f.ScaleAndTranslate(line, [500_000, 1], [500_000.0, 1.0], [0.0, 0.0])


def long_beam_search(f):
    logits = f.BroadcastTo(f.input(), [2, 1, 1500])
    logits = f.Cumsum(f.Mul(logits, 1e-12), 2)
    results = ["i64", "i64", "i64", "f32"]
    options = {"beam_width": 10**8, "top_paths": 1}
    return f.op("CTCBeamSearchDecoder", logits, [2], element="i64", results=results, **options)


def long_cepstrum(f):
    power = f.BroadcastTo(f.input(), [1, 500, 257])
    sizes = {"filterbank_channel_count": 16384, "dct_coefficient_count": 16384}
    return f.Mfcc(power, 16000, **sizes)


def long_segment_sum(f):
    row = f.BroadcastTo(f.input(), [1, 1_000_000])
    zeros = f.BroadcastTo(0, [1_000_000], element="i32")
    return f.SparseSegmentSum(row, zeros, zeros)


def long_weighted_lookup(f):
    row = f.BroadcastTo(f.input(), [1, 1_000_000])
    zeros = f.BroadcastTo(0, [1_000_000], element="i32")
    return f.UnsortedSegmentSum(f.GatherV2(row, zeros, 0), zeros, 1)


def long_hashing(f):
    return f.StringToHashBucketFast(many_of_one_string(f), element="i64", num_buckets=9)


def long_unique(f):
    return f.Unique(many_of_one_string(f), results=["!tf_type.string", "i32"])


def many_of_one_string(f):
    text = "!tf_type.string"
    words = f.AsString(f.BroadcastTo(f.input(), [1000]), element=text, width=4000)
    return f.BroadcastTo(f.ReduceJoin(words, 0, element=text), [1_000_000], element=text)


LONG_OPS = [long_special_function, long_scaling, long_beam_search, long_cepstrum]
LONG_OPS += [long_segment_sum, long_weighted_lookup, long_hashing, long_unique]


@pytest.mark.parametrize("build_op", LONG_OPS)
def test_a_timeout_stops_an_op_that_reads_its_data_many_times(build_op):
    f = Function()
    text = f.text(build_op(f)).encode()
    assert_passes_apart(lambda: assert_times_out(runnel.load(text), np.float32(1e9)))

"""Which calls `runnel serve` runs as one batch."""

import base64
import concurrent.futures

import tensorflow as tf
from serving import Server


def test_batching(build, served):
    flags = "--replicas=1", "--enable_batching"
    with Server(build, served, *flags) as server, concurrent.futures.ThreadPoolExecutor(8) as pool:

        def together(signature, rows):
            with server.spinning():
                calls = [
                    pool.submit(server.predict, signature_name=signature, inputs=x) for x in rows
                ]
                server.wait_for(lambda: server.metric("runnel_requests_waiting") == len(rows))
            return [call.result().json().get("outputs") for call in calls]

        batched = 'runnel_batched_requests_total{model_name="m"}'
        assert together("pick", [[0], [2, 1], [1]]) == [[10], [30, 20], [20]]
        assert server.metric(batched) == 3
        assert together("pick", [[0], [7], [1]]) == [[10], None, [20]]
        assert together("centre", [[1, 3], [10, 30]]) == [[-1, 1], [-10, 10]]
        assert together("flip", [[1, 3], [10, 30]]) == [[3, 1], [30, 10]]
        assert server.metric(batched) == 3
        examples = tf.train.Example(), tf.train.Example()
        for x, example in enumerate(examples, 1):
            example.features.feature["x"].float_list.value.append(x)
        rows = [[{"b64": base64.b64encode(one.SerializeToString()).decode()}] for one in examples]
        assert together("regress", rows) == [[[2]], [[4]]]
        assert server.metric(batched) == 5


ROW_WISE = {
    "dense": lambda x: tf.nn.softmax(tf.reshape(x, [-1, 12]) @ tf.ones([12, 5]) * 0.1),
    "conv": lambda x: tf.reduce_max(tf.nn.conv1d(x, tf.ones([2, 4, 3]), 1, "SAME"), 1),
    "attention": lambda x: tf.nn.softmax(tf.matmul(x, x, transpose_b=True)) @ x,
    "moved": lambda x: tf.transpose(tf.cumsum(tf.transpose(x, [1, 0, 2]))[1:], [1, 0, 2]),
}


ROW_MIXING = {
    "softmax": lambda x: tf.nn.softmax(x, 0),
    "running": lambda x: tf.cumsum(x),
    "first": lambda x: x - x[:1],
    "count": lambda x: x * tf.cast(tf.shape(x)[0], tf.float32),
    "place": lambda x: x[:, 0, 0] + tf.cast(tf.range(tf.shape(x)[0]), tf.float32),
    "pairs": lambda x: tf.reduce_sum(tf.matmul(x[:, 0], x[:, 1], transpose_b=True), 1),
    "refolded": lambda x: tf.reshape(tf.transpose(x, [1, 0, 2]), [-1, 3, 4]),
    "rolled": lambda x: tf.roll(x, 1, 0),
    "shifted": lambda x: tf.pad(x, [[1, 0], [0, 0], [0, 0]])[:-1],
    "sorted": lambda x: tf.sort(x, 0),
    "largest": lambda x: x / tf.reduce_max(x),
}


def test_only_independent_rows_are_batched(build, tmp_path):
    spec = tf.TensorSpec([None, 3, 4])
    functions = {
        name: tf.function(f, [spec], autograph=False) for name, f in (ROW_WISE | ROW_MIXING).items()
    }
    padded = {"x": tf.io.FixedLenSequenceFeature([], tf.float32, allow_missing=True)}
    functions["padded"] = tf.function(
        lambda x: tf.io.parse_example(x, padded), [tf.TensorSpec([None], tf.string)]
    )
    tf.saved_model.save(tf.Module(), str(tmp_path), functions)
    with Server(build, tmp_path, "--enable_batching") as server:
        unbatched = {name for name in functions if f'"{name}" runs unbatched' in server.log()}
        assert unbatched == {*ROW_MIXING, "padded"}


def test_a_batch_waits_for_its_last_row(build, served, tmp_path):
    (tmp_path / "b").write_text(
        "max_batch_size { value: 3 } batch_timeout_micros { value: 20000000 }"
    )
    flags = "--enable_batching", f"--batching_parameters_file={tmp_path / 'b'}"
    with Server(build, served, *flags) as server, concurrent.futures.ThreadPoolExecutor(3) as pool:
        calls = []
        for i in range(3):
            calls.append(pool.submit(server.predict, instances=[[i, 1]]))
            if i == 0:
                server.wait_for(lambda: server.metric("runnel_replicas_busy") == 1)
        assert [call.result().json()["predictions"] for call in calls] == [
            [[2 * i, 2]] for i in range(3)
        ]
        assert server.metric('runnel_batched_requests_total{model_name="m"}') == 3

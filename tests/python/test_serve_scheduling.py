"""How `runnel serve` shares its replicas among calls: deadlines, floods and drains."""

import concurrent.futures

import grpc
import numpy as np
import pytest
import requests
from serving import Server, predict_request, stub


def test_deadlines_and_departures_free_the_replica(build, served):
    flags = "--replicas=1", "--rest_api_timeout_in_ms=2000"
    with Server(build, served, *flags) as server:
        with pytest.raises(grpc.RpcError) as caught:
            stub(server).Predict(predict_request("spin", count=2**31 - 1), timeout=0.2)
        assert caught.value.code() == grpc.StatusCode.DEADLINE_EXCEEDED
        server.wait_for(lambda: server.metric("runnel_replicas_busy") == 0)
        with server.spinning():
            pass
        server.wait_for(
            lambda: server.metric('runnel_requests_total{model_name="m",status="CANCELLED"}')
        )
        assert server.predict(signature_name="spin", inputs=2**31 - 1).status_code == 504
        assert server.predict(instances=[[1, 2]]).ok


def test_a_call_that_waits_for_the_state_holds_up_no_probe(build, served):
    with (
        Server(build, served, "--rest_api_num_threads=1", "--rest_api_timeout_in_ms=0") as server,
        concurrent.futures.ThreadPoolExecutor(1) as pool,
    ):
        for _ in range(40):  # so that calls are known to be short
            server.predict(instances=[[1, 2]])
        with server.spinning(b"spin_on_state"):
            reading = pool.submit(server.predict, signature_name="total", inputs=5)
            server.wait_for(lambda: server.metric("runnel_replicas_busy") == 2)
        assert reading.result().json() == {"outputs": 5}


def test_a_flood_does_not_crowd_out_a_quiet_caller(build, served):
    flags = "--replicas=1", "--caller_header=Caller", "--hand_size=2", "--queue_length_limit=5"
    with Server(build, served, *flags) as server, concurrent.futures.ThreadPoolExecutor(11) as pool:

        def count(caller):
            body = '{"signature_name": "count", "inputs": 1}'
            return server.post("m:predict", body, headers={"Caller": caller})

        with server.spinning():
            flood = [pool.submit(count, "flood") for _ in range(10)]
            server.wait_for(lambda: server.metric("runnel_requests_waiting") == 10)
            refused = count("flood")
            assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
            quiet = pool.submit(count, "quiet")
            server.wait_for(lambda: server.metric("runnel_requests_waiting") == 11)
        assert quiet.result().json()["outputs"] <= 3  # its place in the order of service
        assert all(call.result().ok for call in flood)


def test_a_flood_of_large_requests_leaves_room_for_others(build, served):
    flags = "--replicas=1", "--caller_header=Caller", "--max_buffered_bytes=100000"
    body = '{"inputs": [[1, 2]]}'.ljust(20000)
    with Server(build, served, *flags) as server, concurrent.futures.ThreadPoolExecutor(4) as pool:

        def post(caller):
            return server.post("m:predict", body, headers={"Caller": caller}).status_code

        calls = []
        with server.spinning():
            for caller in ("flood", "flood", "quiet"):
                calls.append(pool.submit(post, caller))
                server.wait_for(lambda: server.metric("runnel_requests_waiting") == len(calls))
                if len(calls) == 2:
                    assert post("flood") == 429
        assert [call.result() for call in calls] == [200] * 3


@pytest.mark.parametrize("attempt", range(3))  # a reset would race with the reply
def test_a_drain_delivers_a_large_grpc_reply(build, served, attempt):
    with Server(build, served, "--replicas=1") as server:
        with server.spinning():
            waiting = stub(server).Predict.future(predict_request(x=np.ones([1 << 21, 2], "f")), 60)
            server.wait_for(lambda: server.metric("runnel_requests_waiting") == 1)
            server.process.terminate()
            server.wait_for(lambda: server.get("/readyz").status_code == 503)
        assert len(waiting.result().outputs["y"].float_val) == 1 << 22


def test_a_drain_finishes_open_calls(build, served):
    with (
        Server(build, served, "--replicas=1") as server,
        concurrent.futures.ThreadPoolExecutor() as pool,
    ):
        with server.spinning():
            waiting = pool.submit(server.predict, instances=[[1, 2]])
            server.wait_for(lambda: server.metric("runnel_requests_waiting") == 1)
            server.process.terminate()
            server.wait_for(lambda: server.get("/readyz").status_code == 503)
        assert waiting.result().json() == {"predictions": [[2, 4]]}
        assert server.process.wait(30) == 0
        with pytest.raises(requests.ConnectionError):
            server.get("/healthz")

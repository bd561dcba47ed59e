"""Request rules that cannot work are refused before any call meets them."""

import json

import pytest
from mlir_graph import Function
from serving import Server, write_config


def write_version(folder, **signatures):
    """Each signature negates one vector, whose name is given."""
    text = ""
    for key, name in signatures.items():
        f = Function(key)
        named = f'attributes {{tf.entry_function = {{inputs = "{name}", outputs = "y"}}}} {{\n'
        text += f.text(f.Neg(f.input(None))).replace("{\n", named, 1)
    folder.mkdir(parents=True)
    (folder / "m.mlir").write_text(text)


def configure(folder, *rules):
    entries = "".join(f"rules {{ rule: {json.dumps(rule)} }}" for rule in rules)
    return write_config(folder / "config", "m", folder / "m", entries)


def fault_of(server, version):
    reply = server.get(f"/v1/models/m/versions/{version}").json()
    return "".join(one["status"]["error_message"] for one in reply.get("model_version_status", []))


@pytest.mark.parametrize(
    ("rule", "cause"),
    [("inputs.x.shape[0]", "expected bool"), ("input.x", "unknown"), ("1 <", "column 4")],
)
def test_a_malformed_rule_stops_start_up(cli, tmp_path, rule, cause):
    write_version(tmp_path / "m/1", main="x")
    assert cause in cli("serve", configure(tmp_path, rule), status=1).stderr


@pytest.mark.parametrize(
    "rule",
    [
        "inputs.z.shape[0] <= 8",
        "inputs.x.rank == inputs['z'].rank",
        "inputs.x.rank == 1 && inputs.z.rank == 1",
        "signature != 'main' || inputs.z.rank == 1",
        "1 in [inputs.x.rank, inputs.z.rank]",
        "['z'].all(name, inputs[name].rank == 1)",
    ],
)
def test_a_version_without_an_input_that_a_rule_needs_does_not_load(build, tmp_path, rule):
    write_version(tmp_path / "m/1", main="x")
    with Server(build, configure(tmp_path, "true", rule)) as server:
        assert server.states() == {1: "END"} and server.get("/readyz").status_code == 503
        cause = f'rule "{rule}" needs an input "z", which signature "main" lacks'
        assert cause in fault_of(server, 1)


@pytest.mark.parametrize(
    "rule",
    [
        "!has(inputs.z) || inputs.z.rank == 1",
        "has(inputs.z) ? inputs.z.rank == 1 : inputs.x.rank == 1",
        "signature != 'other' || inputs.z.rank == 1",
        "inputs.z.rank == 1 || inputs.x.rank == 1",
        "!(inputs.x.rank == 2 && inputs.z.rank == 1)",
        "inputs.x.rank == 1 ? true : inputs.z.rank == 1",
        "['z', 'x'].exists(name, inputs[name].rank == 1)",
    ],
)
def test_a_rule_may_name_an_input_that_it_can_do_without(build, tmp_path, rule):
    write_version(tmp_path / "m/1", main="x")
    with Server(build, configure(tmp_path, rule)) as server:
        assert server.predict(inputs=[1]).json() == {"outputs": [-1]}
        assert "lacks" not in server.log()


def test_a_rule_that_shuts_only_some_signatures_is_logged(build, tmp_path):
    write_version(tmp_path / "m/1", main="x", other="z")
    with Server(build, configure(tmp_path, "inputs.x.rank == 1")) as server:
        assert server.predict(inputs=[1]).ok
        assert server.predict(signature_name="other", inputs=[1]).status_code == 400
        assert 'needs an input "x", which signature "other" lacks' in server.log()


def test_a_new_rule_must_fit_the_version_that_stays(build, tmp_path):
    write_version(tmp_path / "m/1", main="x")
    (tmp_path / "m/2").mkdir()  # does not load, so it takes nobody's place
    with Server(build, configure(tmp_path)) as server:
        configure(tmp_path, "inputs.z.rank == 1")
        server.poll()
        server.wait_for(lambda: "stays as it was" in server.log())
        assert 'model "m": version 1: no call could meet the rules' in server.log()
        assert server.predict(inputs=[1]).ok


@pytest.mark.parametrize("version_comes_first", [False, True])
def test_an_input_and_its_rule_can_be_renamed(build, tmp_path, version_comes_first):
    write_version(tmp_path / "m/1", main="x")
    flags = configure(tmp_path, "inputs.x.rank == 1"), "--file_system_poll_wait_seconds=0"
    with Server(build, *flags) as server:
        write_version(tmp_path / "m/2", main="z")
        if version_comes_first:
            server.poll()
            server.wait_for(lambda: 'needs an input "x"' in fault_of(server, 2))
            assert server.predict(inputs={"x": [1]}).ok
        configure(tmp_path, "inputs.z.rank == 1")
        server.poll()
        server.wait_for(lambda: server.states() == {2: "AVAILABLE", 1: "END"})
        assert server.predict(inputs={"z": [1]}).ok

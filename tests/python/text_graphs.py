"""Pieces of GraphDefs in text format."""

FLOAT = 'attr {key: "dtype" value {type: DT_FLOAT}}'
INPUT = f'node {{name: "x" op: "Placeholder" {FLOAT}}}'


def node(name, op, *inputs, attrs=""):
    return f'node {{name: "{name}" op: "{op}" input: {list(inputs)} {attrs}}}'


def constant(tensor, name="y"):
    return node(name, "Const", attrs=f'attr {{key: "value" value {{tensor {{{tensor}}}}}}}')


def function(name, callees):
    """Calls each in turn."""
    sources = ["a", *(f"n{i}:b:0" for i in range(len(callees)))]
    calls = [node(f"n{i}", callee, sources[i]) for i, callee in enumerate(callees)]
    ports = 'input_arg {name: "a" type: 1} output_arg {name: "b" type: 1}'
    body = " ".join(calls).replace("node {", "node_def {")
    ret = f'ret {{key: "b" value: "{sources[-1]}"}}'
    return f'library {{function {{signature {{name: "{name}" {ports}}} {body} {ret}}}}}'


def tower(height, width):
    levels = [function(f"f{i}", [f"f{i + 1}"] * width) for i in range(height)]
    return node("y", "f0", "x") + "".join(levels) + function(f"f{height}", [])

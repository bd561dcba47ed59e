"""MLIR text that takes for ever to load or to run."""

from mlir_graph import Function

F = "tensor<f32>"


def main(body, attributes="", name="main"):
    return f"func.func @{name}(%x: {F}) -> {F} {attributes} {{ {body} }}"


def mlir_tower(height, width):
    def calls(level):
        call = "%{1} = func.call @f{2}(%{0}) : ({3}) -> {3}"
        lines = [call.format(i or "x", i + 1, level, F) for i in range(width)]
        return f"{' '.join(lines)} return %{width} : {F}"

    last = main(f'%y = "tf.Neg"(%x) : ({F}) -> {F} return %y : {F}', name=f"f{height}")
    levels = "".join(main(calls(i + 1), name=f"f{i}") for i in range(height)) + last
    return main(calls(0)) + levels.replace("func.func", "func.func private")


ENDLESS_INITIALISER = f"""module attributes {{tf_saved_model.semantics}} {{
  "tf_saved_model.session_initializer"() {{initializers = [@start]}} : () -> ()
  func.func @start() attributes {{tf_saved_model.exported_names = ["start"]}} {{
    %v = "tf.VarHandleOp"() {{shared_name = "v"}} : () -> tensor<!tf_type.resource<{F}>>
    %0 = "tf.Const"() {{value = dense<1.0> : {F}}} : () -> {F}
    %1 = "tf.WhileRegion"(%0) ({{
      ^test(%a: {F}):
        %t = "tf.IsFinite"(%a) : ({F}) -> tensor<i1>
        "tf.Yield"(%t) : (tensor<i1>) -> () }}, {{
      ^step(%a: {F}):
        %b = "tf.Cos"(%a) : ({F}) -> {F}
        "tf.Yield"(%b) : ({F}) -> () }}) : ({F}) -> {F}
    "tf.AssignVariableOp"(%v, %1) : (tensor<!tf_type.resource<{F}>>, {F}) -> ()
    return
  }}
  func.func @read() -> {F} attributes {{tf_saved_model.exported_names = ["read"]}} {{
    %v = "tf.VarHandleOp"() {{shared_name = "v"}} : () -> tensor<!tf_type.resource<{F}>>
    %0 = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<{F}>>) -> {F}
    return %0 : {F}
  }}
}}"""


def endless_loop():
    f = Function()
    (end,) = f.loop(lambda x: f.Less(x, 2.0, element="i1"), f.Cos, f.input())
    return f.text(end)

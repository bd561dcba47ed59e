"""Saving a live Keras model or TensorFlow object, so that it can be loaded."""

from collections.abc import Mapping
from typing import Any

from runnel._runnel import Error


def is_live(source: Any) -> bool:
    marks = "layers", "get_concrete_function", "graph", "signatures"
    return any(hasattr(source, name) for name in marks)


def _keras_inputs(model: Any, tf: Any) -> tuple[Any, bool]:
    """Shapes and types, nested as the model takes them; and whether it declared them."""
    try:
        if hasattr(model, "add") and model.inputs:  # Sequential
            return model.inputs[0], False
        if model.inputs:
            is_single = len(model.inputs) == 1 and not isinstance(model.input, Mapping)
            return model.inputs[0] if is_single else model.input, True
    except (AttributeError, ValueError):
        pass
    if hasattr(model, "save_spec"):  # Keras 2
        called = model.save_spec()
        if called and len(called[0]) == 1:
            return called[0][0], False
    else:
        shape = (model.get_build_config() or {}).get("input_shape")
        if shape and all(isinstance(size, int | None) for size in shape):
            return tf.TensorSpec(shape, model.input_dtype), False
    raise Error(
        "the Keras model's inputs are not known: call it once, or load a tf.function with an "
        "input_signature"
    )


def _keras_function(model: Any, tf: Any) -> tuple[Any, tuple[str, ...]]:
    inputs, is_declared = _keras_inputs(model, tf)
    # A model that was built by a call has that call's batch size, but takes any.
    keeps_batch = is_declared or any(getattr(layer, "stateful", False) for layer in model.layers)
    flat = tf.nest.flatten(inputs)
    if isinstance(inputs, Mapping) and len(inputs) == len(flat):
        names = sorted(inputs)
    else:
        names = [(x.name or f"input_{i}").split(":")[0] for i, x in enumerate(flat)]
    specs = [
        tf.TensorSpec(x.shape if keeps_batch else [None, *x.shape[1:]], x.dtype, name)
        for x, name in zip(flat, names, strict=True)
    ]

    def call(*values: Any) -> Any:
        return model(tf.nest.pack_sequence_as(inputs, values), training=False)

    function = tf.function(call, input_signature=specs)
    return function, tuple(names) if isinstance(inputs, list | tuple) else ()


def export(live: Any, path: str) -> tuple[str, ...]:
    """Writes a SavedModel. Returns the names of the inputs, where Keras takes them as a list."""
    import tensorflow as tf

    if getattr(live, "signatures", None):
        tf.saved_model.save(live, path, live.signatures)
        return ()
    function, order = _keras_function(live, tf) if hasattr(live, "layers") else (live, ())
    if hasattr(function, "get_concrete_function"):
        try:
            function = function.get_concrete_function()
        except TypeError:
            raise Error(
                "the tf.function needs an input_signature; or load its get_concrete_function(...)"
            ) from None
    if not hasattr(function, "graph"):
        raise Error("the TensorFlow object has no signatures: load one of its functions")
    module = tf.Module()
    module.live, module.used = live, list(function.variables)
    tf.saved_model.save(module, path, function)
    return order

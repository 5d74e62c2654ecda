"""Turns a BERT or RoBERTa checkpoint's layers into an 8-bit ONNX graph.

Publishers' safetensors are the one format that every hub mirror and offline copy holds; ONNX exports often are not.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

RUNTIME = "com.microsoft"  # ONNX Runtime's fused operators
LARGEST_WEIGHT = 63  # with 127, sums overflow on x86 processors that lack VNNI


class _Graph:
    def __init__(self, weight: Callable[[str], np.ndarray], epsilon: float) -> None:
        self._weight, self._epsilon = weight, epsilon
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def node(self, operator: str, *inputs: str | np.ndarray, domain: str = "", **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def linear(self, value: str, name: str) -> str:
        matrix = self._weight(f"{name}.weight").T
        scale = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / LARGEST_WEIGHT
        quantised, zero = np.rint(matrix / scale).astype(np.int8), np.zeros(len(scale), np.int8)
        bias = self._weight(f"{name}.bias")
        return self.node("DynamicQuantizeMatMul", value, quantised, scale, zero, bias, domain=RUNTIME)

    def normalised(self, value: str, name: str) -> str:
        scale, bias = self._weight(f"{name}.weight"), self._weight(f"{name}.bias")
        return self.node("LayerNormalization", value, scale, bias, epsilon=self._epsilon)

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name


def build_graph(config: dict[str, Any], weight: Callable[[str], np.ndarray]) -> bytes:
    """From summed embeddings (1, tokens, width) to hidden states. One text a call, so there is no padding to mask."""
    graph = _Graph(weight, config["layer_norm_eps"])
    state = graph.normalised("embeddings", "embeddings.LayerNorm")
    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{index}"
        parts = [graph.linear(state, f"{layer}.attention.self.{part}") for part in ("query", "key", "value")]
        mixed = graph.node("MultiHeadAttention", *parts, domain=RUNTIME, num_heads=config["num_attention_heads"])
        attended = graph.node("Add", state, graph.linear(mixed, f"{layer}.attention.output.dense"))
        state = graph.normalised(attended, f"{layer}.attention.output.LayerNorm")
        widened = graph.node("Gelu", graph.linear(state, f"{layer}.intermediate.dense"), domain=RUNTIME)
        narrowed = graph.linear(widened, f"{layer}.output.dense")
        state = graph.normalised(graph.node("Add", state, narrowed), f"{layer}.output.LayerNorm")
    first, last = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "tokens", config["hidden_size"]])
        for name in ("embeddings", state)
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", [first], [last], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME, 1)],
        ir_version=8,
    )
    return model.SerializeToString()

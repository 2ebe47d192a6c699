"""ONNX Runtime's own operators give what it gives."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper

import sprat
from onnx_cases.case import assert_same, onnx_runtime

RANDOM = np.random.default_rng(3)


@dataclass
class Fed:
    """An input of the model, where any other array is a weight."""

    array: np.ndarray
    dynamic_axes: tuple = (0, 1)


def floats(*shape):
    return np.asarray(RANDOM.standard_normal(shape), np.float32)


def integers(dtype, *shape, low=None, high=None):
    limits = np.iinfo(dtype)
    return RANDOM.integers(limits.min if low is None else low, high or limits.max + 1, shape, dtype)


def fed(*shape):
    return Fed(floats(*shape), (0, 1)[: len(shape) - 1])


def past(*shape):
    return Fed(floats(*shape), (len(shape) - 4, len(shape) - 2))


def ints(values):
    return Fed(np.asarray(values, np.int32))


@dataclass
class Node:
    operator: str
    inputs: list
    #: A letter for each output that is wanted, and "-" for each that is not.
    outputs: str
    attributes: dict

    def model(self, dynamic=False):
        names = ["" if value is None else f"in{i}" for i, value in enumerate(self.inputs)]
        declared, weights = [], []
        for name, value in zip(names, self.inputs, strict=True):
            if isinstance(value, Fed):
                shape = [
                    None if dynamic and axis in value.dynamic_axes else size
                    for axis, size in enumerate(value.array.shape)
                ]
                kind = helper.np_dtype_to_tensor_dtype(value.array.dtype)
                declared.append(helper.make_tensor_value_info(name, kind, shape))
            elif name:
                weights.append(numpy_helper.from_array(np.asarray(value), name))
        domain = "" if self.operator in DEFAULT_DOMAIN else "com.microsoft"
        outputs = [letter.strip("-") for letter in self.outputs]
        node = helper.make_node(
            self.operator, names, outputs, "it", None, domain, **self.attributes
        )
        wanted = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph([node], "graph", declared, wanted, weights)
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def feeds(self):
        return {f"in{i}": v.array for i, v in enumerate(self.inputs) if isinstance(v, Fed)}

    def run(self, dynamic=False, backends=("cpu",)):
        data = self.model(dynamic).SerializeToString()
        model = sprat.load(data, backends=backends, threads=1, keep_small_parts=True)
        return model.run(self.feeds())

    def expected(self):
        return onnx_runtime(self.model()).run(None, self.feeds())


DEFAULT_DOMAIN = {"SimplifiedLayerNormalization", "QLinearConv", "QLinearMatMul"}


def node(operator, *inputs, outputs="y", **attributes):
    return Node(operator, list(inputs), outputs, attributes)


def n_bits(bits, inner=80, block=32, zero_points=None, bias=None):
    blocks = -(-inner // block)
    points = {
        None: None,
        "packed": integers(np.uint8, 6, -(-blocks * bits // 8)),
        "floats": floats(6, blocks) + 8,
    }[zero_points]
    packed = integers(np.uint8, 6, blocks, block * bits // 8)
    inputs = fed(2, 3, inner), packed, floats(6, blocks) / 2**bits, points, None, bias
    return node("MatMulNBits", *inputs, K=inner, N=6, bits=bits, block_size=block)


def group_query(length, held, ends, *more, total=None, packed=False, **attributes):
    """Four heads of 16 over two key heads. Each row ends up as long as `ends` says."""
    batch = len(ends)
    widths = [128] if packed else [64, 32, 32]
    new = [*(fed(batch, length, width) for width in widths), None, None][:3]
    caches = [None if held is None else past(batch, 2, held, 16) for _ in "kv"]
    counts = ints(np.subtract(ends, 1)), ints(total or max(ends))
    inputs = *new, *caches, *counts, *more
    return node(
        "GroupQueryAttention", *inputs, outputs="ykv", num_heads=4, kv_num_heads=2, **attributes
    )


def multi_head(*more, keys=3, outputs="y", **attributes):
    inputs = fed(2, 3, 8), fed(2, keys, 8), fed(2, keys, 8), *more
    return node("MultiHeadAttention", *inputs, outputs=outputs, num_heads=2, **attributes)


def attention(*more, columns=24, outputs="y", **attributes):
    inputs = fed(2, 3, 6), floats(6, columns), floats(columns), *more
    return node("Attention", *inputs, outputs=outputs, num_heads=2, **attributes)


def quantized(*shape, dtype=np.uint8):
    """The integers, their scale and their zero point."""
    return Fed(integers(dtype, *shape), (0,)), np.float32(0.031), dtype(100)


def weight(*shape, scales=()):
    # Seven bits, since ONNX Runtime's products saturate on some processors.
    values = integers(np.int8, *shape, low=-64, high=64)
    return values, np.abs(floats(*scales)) / 64 + 0.001, np.zeros(scales, np.int8)


RESULT = np.float32(0.071), np.uint8(120)
TABLES = floats(12, 8), floats(12, 8)
TOKENS = Fed(integers(np.int32, 2, 3, low=0, high=5))
INDICES = Fed(np.int64([[1, -2, 4], [0, 1, 3]]))

CASES = {
    "gelu": node("Gelu", fed(2, 5)),
    "bias gelu": node("BiasGelu", fed(2, 3, 5), floats(5)),
    "fast gelu": node("FastGelu", fed(2, 3, 5), floats(5)),
    "quick gelu": node("QuickGelu", fed(2, 5), alpha=1.3),
    "fused conv with an addend": node(
        "FusedConv",
        *(Fed(floats(1, 4, 5, 5), (0, 2)), floats(6, 2, 3, 3), floats(6), fed(1, 6, 5, 5)),
        group=2,
        pads=[1] * 4,
        activation="HardSigmoid",
        activation_params=[0.1, 0.4],
    ),
    "fused conv with a clip": node(
        "FusedConv",
        *(fed(1, 2, 5, 5), floats(3, 2, 3, 3)),
        activation="Clip",
        activation_params=[-1.0, 2.0],
    ),
    "fused gemm": node(
        "FusedGemm",
        *(fed(3, 4), floats(5, 4), floats(5)),
        transB=1,
        activation="LeakyRelu",
        activation_alpha=0.2,
    ),
    "fused matmul": node("FusedMatMul", fed(2, 4, 3), fed(2, 5, 4), transA=1, transB=1, alpha=0.5),
    "fused matmul with moved batches": node(
        "FusedMatMul", fed(3, 2, 6, 4), fed(5, 2, 6, 4), transBatchA=1, transBatchB=1, transB=1
    ),
    "simplified norm": node("SimplifiedLayerNormalization", fed(2, 3, 8), floats(8), epsilon=0.1),
    "skip norm": node(
        "SkipLayerNormalization",
        *(fed(2, 3, 8), fed(3, 8), floats(8), floats(8), floats(8)),
        outputs="y--s",
    ),
    "simplified skip norm": node(
        "SkipSimplifiedLayerNormalization",
        *(fed(2, 3, 8), fed(2, 3, 8), floats(8), floats(8)),
        outputs="y--s",
        epsilon=0.2,
    ),
    "embedding norm": node(
        "EmbedLayerNormalization",
        *(TOKENS, ints([[0, 0, 1], [0, 1, 1]]), floats(5, 8), floats(4, 8), floats(2, 8)),
        *(floats(8), floats(8), ints([[1, 1, 0], [1, 1, 1]])),
        outputs="yms",
    ),
    "embedding norm with positions": node(
        "EmbedLayerNormalization",
        *(TOKENS, None, floats(5, 8), floats(4, 8), None, floats(8), floats(8), None),
        ints([[3, 0, 1]]),
        outputs="ym",
    ),
    "rotary": node(
        "RotaryEmbedding", fed(2, 3, 32), Fed(np.int64([[1, 2, 9], [0, 4, 4]])), *TABLES
    ),
    "rotary from an offset": node(
        "RotaryEmbedding", fed(2, 2, 3, 16), Fed(np.int64([4])), *TABLES, interleaved=1
    ),
    "rotary on a part of each head": node(
        "RotaryEmbedding",
        *(fed(1, 3, 48), Fed(np.int64([[1, 2, 9]])), *TABLES),
        num_heads=2,
        rotary_embedding_dim=16,
    ),
    "group query prompt": group_query(5, None, [5, 5]),
    "group query prompt after an empty past": group_query(5, 0, [5], packed=True, scale=0.3),
    "group query step": group_query(1, 5, [6, 6], *TABLES, do_rotary=1),
    "group query step of uneven rows": group_query(
        1, 5, [6, 3], *TABLES, do_rotary=1, rotary_interleaved=1
    ),
    "group query step in a longer cache": group_query(1, 9, [4, 3]),
    "group query second prompt": group_query(3, 4, [7], *TABLES, do_rotary=1, local_window_size=3),
    "group query with positions": group_query(
        1, 5, [6, 6], *TABLES, Fed(np.int64([[9], [2]])), do_rotary=1
    ),
    "group query with a bias": group_query(2, 3, [5], None, None, None, fed(1, 4, 2, 5)),
    "group query with a cap": group_query(4, None, [4], softcap=0.7),
    "group query with a smooth softmax": group_query(4, None, [4], smooth_softmax=1),
    "group query with sinks": group_query(1, 4, [5, 5], None, None, None, None, floats(4)),
    "multi head": multi_head(floats(24), keys=5, scale=0.2),
    "multi head with lengths": multi_head(None, ints([2, 3])),
    "multi head with padding and a bias": multi_head(
        None, ints([[1, 0, 1], [1, 1, 0]]), fed(1, 2, 3, 3), mask_filter_value=-2.0
    ),
    "multi head with a past": multi_head(
        None, None, None, past(2, 2, 4, 4), past(2, 2, 4, 4), outputs="ykv", unidirectional=1
    ),
    "multi head over heads": node(
        "MultiHeadAttention",
        *(fed(2, 3, 8), past(2, 2, 5, 4), past(2, 2, 5, 4), floats(24)),
        num_heads=2,
    ),
    "attention with ends": attention(ints([2, 3])),
    "attention with ends and starts": attention(ints([3, 3, 1, 0])),
    "attention with a mask for each query": attention(ints([np.tri(3), np.tri(3).T])),
    "attention with narrow values": attention(
        None, None, fed(2, 2, 3, 3), columns=20, qkv_hidden_sizes=[8, 8, 4]
    ),
    "attention with a past": attention(
        ints([[0, 1, 1, 1, 1], [1] * 5]), past(2, 2, 2, 2, 4), outputs="yp", unidirectional=1
    ),
    "quantized attention": node(
        "QAttention",
        *(Fed(integers(np.uint8, 2, 3, 6)), weight(6, 24)[0], floats(24), np.float32(0.01)),
        *(np.abs(floats(24)) / 64, ints([2, 3]), np.uint8(128)),
        num_heads=2,
    ),
    "4 bits": n_bits(4, 64),
    "4 bits with a partial block": n_bits(4, zero_points="packed", bias=floats(6)),
    "4 bits with float zero points": n_bits(4, zero_points="floats"),
    "8 bits": n_bits(8, zero_points="packed"),
    "2 bits": n_bits(2, 64, 16),
    "gather packed blocks": node(
        "GatherBlockQuantized",
        *(integers(np.uint8, 5, 24), INDICES, floats(5, 3), integers(np.uint8, 5, 2)),
        block_size=16,
    ),
    "gather blocks of bytes": node(
        "GatherBlockQuantized",
        integers(np.uint8, 5, 32),
        INDICES,
        floats(5, 2),
        block_size=16,
        bits=8,
    ),
    "gather across blocks of int4": node(
        "GatherBlockQuantized",
        integers(np.int8, 3, 20, low=-8, high=8).astype(ml_dtypes.int4),
        *(Fed(np.int32([19, 0, -5])), floats(3, 2)),
        integers(np.int8, 3, 2, low=-8, high=8).astype(ml_dtypes.int4),
        block_size=16,
        gather_axis=1,
    ),
    "dynamic product": node(
        "DynamicQuantizeMatMul", fed(2, 3, 8), *weight(8, 5, scales=(5,)), floats(5)
    ),
    "integers to floats": node(
        "MatMulIntegerToFloat",
        *(quantized(3, 8)[0], weight(8, 5)[0], np.float32([0.01]), np.float32(0.02), np.uint8(9)),
    ),
    "quantize to 16 bits": node("QuantizeLinear", fed(2, 5), np.float32(0.001), np.uint16(30000)),
    "dequantize 16 bits": node(
        "DequantizeLinear", Fed(integers(np.int16, 2, 3)), floats(3), np.int16([1, 2, 3]), axis=1
    ),
    "qlinear conv": node(
        "QLinearConv",
        *(*quantized(1, 4, 5, 5), *weight(6, 2, 3, 3, scales=(6,)), *RESULT),
        integers(np.int32, 6, low=-999, high=999),
        group=2,
        pads=[1, 0, 1, 1],
    ),
    "qlinear matmul": node(
        "QLinearMatMul", *quantized(2, 3, 8), *weight(8, 5, scales=(5,)), *RESULT
    ),
    "qgemm": node(
        "QGemm",
        *(*quantized(3, 8), *weight(5, 8, scales=(5,)), np.int32([900, -900, 0, 5, 70]), *RESULT),
        transB=1,
        alpha=0.5,
    ),
    "qgemm to floats": node("QGemm", *quantized(3, 8), *weight(8, 5)),
    "qlinear add": node("QLinearAdd", *quantized(2, 9), *quantized(9), *RESULT),
    "qlinear mul": node("QLinearMul", *quantized(2, 9), *quantized(2, 1), *RESULT),
    "qlinear sigmoid": node(
        "QLinearSigmoid", *quantized(2, 9, dtype=np.int8), np.float32(0.01), np.int8(-128)
    ),
    "qlinear leaky relu": node("QLinearLeakyRelu", *quantized(2, 9), *RESULT, alpha=0.3),
    "qlinear pool": node(
        "QLinearAveragePool",
        *(*quantized(1, 5, 5, 3), *RESULT),
        kernel_shape=[3, 3],
        pads=[1] * 4,
        channels_last=1,
    ),
    "qlinear global pool": node("QLinearGlobalAveragePool", *quantized(2, 3, 4, 4), *RESULT),
    "qlinear softmax": node(
        "QLinearSoftmax", *quantized(2, 3, 4), np.float32(1 / 256), np.uint8(0), axis=1, opset=11
    ),
    "qlinear concat": node("QLinearConcat", *RESULT, *quantized(2, 3), *quantized(2, 4), axis=1),
    "qlinear where": node(
        "QLinearWhere", Fed(floats(2, 3) > 0), *quantized(2, 3), *quantized(3), *RESULT
    ),
}


@pytest.mark.parametrize(
    ("dynamic", "backends"), [(False, ["reference"]), (True, ["cpu"]), (True, ["vulkan", "cpu"])]
)
@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(name, dynamic, backends):
    assert_same(CASES[name].run(dynamic, backends), CASES[name].expected())


def test_padding_at_the_end_of_a_prompt_changes_no_token_before_it():
    prompt = group_query(5, 0, [5, 3], *TABLES, do_rotary=1)
    actual, expected = prompt.run(dynamic=True), prompt.expected()
    assert_same([actual[0][0], actual[0][1, :3]], [expected[0][0], expected[0][1, :3]])


# ONNX Runtime has no kernel of these for the CPU.
def test_packed_heads_give_what_separate_ones_give():
    separate = multi_head(floats(24))
    parts = [value.array.reshape(2, 3, 2, 4) for value in separate.inputs[:3]]
    rest = separate.inputs[3]
    for inputs in [
        (Fed(np.stack(parts, 3)), None, None, rest),
        (separate.inputs[0], Fed(np.stack(parts[1:], 3)), None, rest),
    ]:
        assert_same(node("MultiHeadAttention", *inputs, num_heads=2).run(), separate.expected())


def test_a_split_gelu_gates_its_first_half_with_its_second():
    x, bias = floats(2, 3, 8), floats(8)
    (gate,) = node("BiasGelu", Fed(x[..., 4:].copy()), bias[4:]).expected()
    assert_same(node("BiasSplitGelu", Fed(x), bias).run(), [(x + bias)[..., :4] * gate])


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (group_query(1, 2, [6]), "needs a past of 5, but it has 2"),
        (group_query(1, 5, [9], total=6), "makes a row 9 long"),
        (group_query(3, 5, [2], total=8), "seqlens_k is too small"),
        (group_query(1, 5, [6], qk_output=1), "qk_output is not supported"),
        (attention(ints([1, 1, 1])), "one or two entries for each row"),
        (n_bits(4, bias=floats(7)), "the bias has size 7"),
        (node("MatMulNBits", *n_bits(4).inputs, K=80, N=7, block_size=32), "B has 288 elements"),
        (node("FusedConv", fed(1, 1, 3), floats(1, 1, 1), activation="Clip"), "parameters"),
    ],
)
def test_a_wrong_form_is_refused_by_name(wrong, words):
    with pytest.raises(sprat.Error, match=words) as caught:
        wrong.run(dynamic=True)
    assert f'{wrong.operator} "it"' in str(caught.value)

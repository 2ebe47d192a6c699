"""What the node tests miss and ONNX Runtime cannot judge: the newest operators, and faults."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import sprat
import sprat.backend
from onnx_cases.case import Case, assert_same, each, onnx_runtime, parse, random_inputs

BY_THE_REFERENCE = {
    "linear_attention": Case(
        """(float[b,t,8] q, float[b,t,4] k, float[b,t,6] v, float[b,2,2,3] past, float[b,t,4] decay,
            float[b,t,1] beta) => (y, state, states) {
          y, state, states = LinearAttention<q_num_heads=4, kv_num_heads=2>(
            q, k, v, past, decay, beta) }""",
        29,
        each(b=[2, 1, 1], t=[3, 1, 0]),
    ),
    "causal_conv": Case(
        """(float[b,3,t] x, float[3,1,3] w, float[b,3,4] past) => (y, state) {
          y, state = CausalConvWithState<dilation=2, activation="silu">(x, w, "", past) }""",
        29,
        each(b=[2, 1, 1], t=[6, 1, 0]),
    ),
    "experts": Case(
        """(float[m,4] x, float[10,4,3] w, int64[m,2] chosen, float[10,3] b) => (y) {
          y = GroupedMatMul(x, w, chosen, b) }""",
        29,
        each(m=[20, 1, 0]),
    ),
    "writing_into_a_cache": Case(
        """(float[b,2,12,3] cache, float[b,2,t,3] new, int64[b] at) => (y, z) {
          y = TensorScatter(cache, new, at)
          z = TensorScatter<mode="circular">(cache, cache, at) }""",
        24,
        each(b=[2, 3, 1], t=[3, 1, 0]),
    ),
    "running_products_and_sums": Case(
        """(float[2,n,3] x, int32[2,n] i) => (a, b, c) <int64 axis = {1}> {
          a = CumProd<exclusive=1, reverse=1>(x, axis)  b = CumProd(i, axis)
          c = LogCumSumExp<axis=1>(x) }""",
        29,
        each(n=[5, 1]),
    ),
    "resizing_integers": Case(
        """(uint8[1,1,n,3] x) => (y) <float[4] scales = {1, 1, 2, 2}> {
          y = Resize<mode="cubic">(x, "", scales) }"""
    ),
}


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("name", BY_THE_REFERENCE)
def test_agrees_with_the_reference_implementation(name, backend):
    case = BY_THE_REFERENCE[name]
    proto = parse(case.text, case.opset)
    model = sprat.load(proto.SerializeToString(), backends=[backend], threads=1)
    for inputs in case.inputs(proto):
        assert_same(model.run(inputs), ReferenceEvaluator(proto).run(None, inputs))


def run(text, opset=29, **given):
    proto = parse(text, opset)
    inputs = random_inputs(proto)
    inputs |= {name: np.asarray(value, inputs[name].dtype) for name, value in given.items()}
    return list(sprat.load(proto.SerializeToString(), threads=1).run(inputs))


def test_nan_sorts_last_as_in_numpy():
    x = np.array([1, np.nan, -np.inf, -np.nan, 1, np.inf], np.float32)
    order, distinct = run(
        """(float[6] x) => (order, distinct) <int64[1] k = {6}> {
          sorted, order = TopK<largest=0>(x, k)  distinct = Unique(x) }""",
        x=x,
    )
    assert_same([order, distinct], [np.argsort(x, kind="stable"), np.unique(x)])


def test_unique_strings():
    words = np.array([["pear", "", "pea"], ["é", "pear", "apple"]], object)
    model = parse(
        "(string[2,3] x) => (y, first, inverse, counts) { y, first, inverse, counts = Unique(x) }"
    )
    results = sprat.backend.prepare(model).run([words])
    expected = np.unique(words.ravel(), return_index=True, return_inverse=True, return_counts=True)
    assert [list(result) for result in results] == [list(wanted) for wanted in expected]


@pytest.mark.parametrize(("value", "count"), [(2, 1), (0, 0)])
def test_non_zero_of_a_scalar_has_no_coordinates(value, count):
    assert run("(float x) => (y) { y = NonZero(x) }", x=value)[0].shape == (0, count)


@pytest.mark.parametrize(
    ("source", "target"),
    [("int4", "uint4"), ("uint4", "float4_e2m1fn"), ("float4_e2m1fn", "int4"), ("uint2", "int2")],
)
def test_bit_casts_of_narrow_numbers(source, target):
    source, target = np.dtype(getattr(ml_dtypes, source)), np.dtype(getattr(ml_dtypes, target))
    codes = np.arange(4 if source.name.endswith("int2") else 16, dtype=np.uint8)
    first, second = map(onnx.helper.np_dtype_to_tensor_dtype, (source, target))
    (y,) = run(
        f"""(float[{codes.size}] x) => (y) {{
          a = Cast<to={first}>(x)  b = BitCast<to={second}>(a)  y = Cast<to=1>(b) }}""",
        x=codes.view(source).astype(np.float32),
    )
    np.testing.assert_array_equal(y, codes.view(target).astype(np.float32))


def test_batch_normalization_trains_before_opset_14_if_it_has_more_outputs():
    x = np.random.default_rng(0).standard_normal((4, 2, 3), np.float32)
    mean, variance = x.mean((0, 2)), x.var((0, 2))
    results = run(
        """(float[4,2,3] x) => (y, a, b, c, d) <float[2] one = {1, 1}, float[2] zero = {0, 0}> {
          y, a, b, c, d = BatchNormalization<momentum=0.5>(x, one, zero, zero, one) }""",
        9,
        x=x,
    )
    y = (x - mean[:, None]) / np.sqrt(variance[:, None] + 1e-5)
    assert_same(results, [y, mean / 2, (variance + 1) / 2, mean, variance])


def test_a_wild_box_costs_no_more_than_the_picture():
    (y,) = run(
        """(float[1,1,4,4] x, float[4,4] rois) => (y) <int64[4] pictures = {0, 0, 0, 0}> {
          y = RoiAlign(x, rois, pictures) }""",
        x=np.ones((1, 1, 4, 4)),
        rois=[[0, 0, 4, 4], [-1e12, -1e12, 1e12, 1e12], [0, 0, np.inf, np.inf], [np.nan] * 4],
    )
    np.testing.assert_allclose(y.ravel(), [1, 0, 0, 0], atol=1e-6)


def test_what_a_grid_samples_outside_is_zero_even_beside_an_infinity():
    (y,) = run(
        "(float[1,1,1,1] x, float[1,1,3,2] grid) => (y) { y = GridSample(x, grid) }",
        x=[[[[np.inf]]]],
        grid=[[[[9, 0], [0, -np.inf], [1e30, 1e30]]]],
    )
    np.testing.assert_array_equal(y.ravel(), [0, 0, 0])


def forest(**changes):
    """Two trees, of which the first is two nodes deep and tests for membership."""
    arrays = {
        "nodes_splits": np.array([0.5, 0, 1], np.float32),
        "nodes_modes": np.array([0, 6, 3], np.uint8),
        "membership_values": np.array([1, 2, np.nan], np.float32),
        "leaf_weights": np.array([1, -2, 0.5, 4, -1], np.float32),
    }
    attributes = {name: onnx.numpy_helper.from_array(array) for name, array in arrays.items()} | {
        "n_targets": 3,
        "tree_roots": [0, 2],
        "nodes_featureids": [0, 1, 1],
        "nodes_missing_value_tracks_true": [1, 0, 1],
        "nodes_truenodeids": [1, 0, 3],
        "nodes_trueleafs": [0, 1, 1],
        "nodes_falsenodeids": [2, 1, 4],
        "nodes_falseleafs": [1, 1, 1],
        "leaf_targetids": [0, 1, 0, 0, 1],
    }
    model = parse("(float[n,2] x) => (float[n,3] y) {}")
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 5))
    model.graph.node.append(
        onnx.helper.make_node(
            "TreeEnsemble", ["x"], ["y"], domain="ai.onnx.ml", **attributes | changes
        )
    )
    return model


def test_trees_number_their_transforms_as_the_specification_does():
    """ONNX Runtime swaps these two."""
    x = {"x": np.array([[0, 1], [1, 3]], np.float32)}
    powers = np.exp(onnx_runtime(forest()).run(None, x)[0])
    softmax, logistic = powers / powers.sum(1, keepdims=True), powers / (1 + powers)
    for transform, expected in ((1, softmax), (2, logistic)):
        model = sprat.load(forest(post_transform=transform).SerializeToString())
        assert_same(model.run(x), [expected])


@pytest.mark.parametrize(("aggregate", "transform"), [(0, 0), (1, 0), (1, 3), (2, 0), (3, 0)])
def test_trees_agree_with_onnx_runtime(aggregate, transform):
    model = forest(aggregate_function=aggregate, post_transform=transform)
    x = np.array([[a, b] for a in (0, 0.5, 1, np.nan) for b in (0, 1, 2, 3, np.nan)], np.float32)
    assert_same(
        sprat.load(model.SerializeToString()).run({"x": x}), onnx_runtime(model).run(None, {"x": x})
    )


@pytest.mark.parametrize(
    ("changes", "pattern"),
    [
        ({"nodes_truenodeids": [1, 0, 3], "nodes_trueleafs": [0, 0, 1]}, "cycle"),
        ({"nodes_falsenodeids": [2, 1, 5]}, "nodes_falsenodeids holds 5"),
        ({"nodes_featureids": [0, 1, 2]}, "read 3 features"),
        ({"leaf_targetids": [0, 1]}, "has 2 values, but needs 5"),
        ({"tree_roots": [3]}, "tree_roots holds 3"),
    ],
)
def test_broken_trees_are_refused(changes, pattern):
    with pytest.raises(sprat.Error, match=f'TreeEnsemble "y": .*{pattern}'):
        sprat.load(forest(**changes).SerializeToString())


PICTURE = "float[1,2,4,4] x"
ROIS = f"{PICTURE}, float[1,4] r, int64[1] i"
BOXES = "float[1,3,4] b, float[1,1,3] s, int64 m, float t"
LINEAR = "LinearAttention<q_num_heads=2, kv_num_heads=2"

# The inputs, the node, the values that show the fault, and the words of the error.
FAULTS = [
    ("float[3] x, int64[1] k", "TopK(x, k)", {"k": [4]}, "K is 4, but the axis has only 3"),
    ("float[3] x, int64[1] k", "TopK(x, k)", {"k": [-1]}, "at least 0, but is -1"),
    ("float[3] x, int64[2] k", "TopK(x, k)", {}, "K has 2 values"),
    ("float[3] x", "Unique<axis=1>(x)", {}, "axis 1 is out of range"),
    ("float[2] x, bool[3] c", "Compress(x, c)", {"c": [0, 0, 1]}, "index 2 is out of range"),
    ("float[3,1] x, int64[1] n", "ReverseSequence(x, n)", {"n": [-1]}, "-1 .* from 0 to 3"),
    (BOXES, "NonMaxSuppression(b, s, m, t)", {"m": 1, "t": 1.5}, "iou_threshold must be"),
    (BOXES, "NonMaxSuppression<center_point_box=2>(b, s)", {}, "must be 0 or 1"),
    ("float[1,2,4] b, float[1,1,3] s", "NonMaxSuppression(b, s)", {}, "size 2 on axis 1"),
    (ROIS, "RoiAlign(x, r, i)", {"i": [1]}, "given 1 .* from 0 to 0"),
    (ROIS, "RoiAlign<output_width=0>(x, r, i)", {}, "output_width is 0"),
    (ROIS, "RoiAlign<sampling_ratio=99999>(x, r, i)", {}, "sampling_ratio is 99999"),
    (ROIS, "MaxRoiPool<pooled_shape=[1,1]>(x, r)", {}, "size 4 on axis 1, but needs 5"),
    (PICTURE, "GridSample(x, x)", {}, "the grid has size 4 on axis 3, but needs 2"),
    ("float[1,2,3] t, int64[3] s", "AffineGrid(t, s)", {}, "needs 4 or 5"),
    (f"{PICTURE}, float[1,2,2,2] w", "DeformConv(x, w, x)", {}, "the offset has size 2"),
    ("float[1,1,1] x, int64[1,1,1] i", "MaxUnpool<kernel_shape=[2]>(x, i)", {"i": [[[-1]]]}, "-1"),
    ("float[1,2,3] x, int64[1] i, int64[1] b", "Col2Im(x, i, b)", {"i": [5], "b": [2]}, "needs 4"),
    ("float[1,2,3] x, int64[1] i, int64[1] b", "Col2Im(x, i, b)", {"i": [5], "b": [0]}, "is 0"),
    ("float[1,3] x, int64[1] t", "NegativeLogLikelihoodLoss(x, t)", {"t": [-1]}, "from 0 to 2"),
    ("float[2,3] x", "Det(x)", {}, "must be square"),
    ("float[2] x", "BitwiseAnd(x, x)", {}, "must be integers"),
    ("uint8[2] x", "BitShift(x, x)", {}, '"direction" is missing'),
    ("float[2] x", "BitCast<to=7>(x)", {}, "32 bits an element, but the new type has 64"),
    (PICTURE, "LpPool<kernel_shape=[2,2], p=0>(x)", {}, "p is 0"),
    ("float[1,4,1] c, float[1,2,1] u, int64[1] i", "TensorScatter(c, u, i)", {"i": [3]}, "0 to 2"),
    (
        "float[1,2] x, float[3,2,2] w, int64[1,1] g",
        "GroupedMatMul(x, w, g)",
        {"g": [[3]]},
        "0 to 2",
    ),
    ("float[1,2,4] x", f"{LINEAR}>(x, x, x)", {}, "take a decay"),
    ("float[1,2,5] x", f'{LINEAR}, update_rule="linear">(x, x, x)', {}, "size 5 on axis 2"),
]


@pytest.mark.parametrize(
    ("inputs", "node", "values", "pattern"), FAULTS, ids=[fault[1] for fault in FAULTS]
)
def test_a_fault_names_the_node(inputs, node, values, pattern):
    name = node.replace("<", "(").split("(")[0]
    with pytest.raises(sprat.Error, match=f'{name} "y": .*{pattern}'):
        run(f"({inputs}) => (y) {{ y = {node} }}", **values)

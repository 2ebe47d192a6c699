"""Operators that the importer builds from several primitives."""

import numpy as np

from onnx_cases.case import Case, each


def einsum(equation, *types):
    names = [f"x{index}" for index in range(len(types))]
    inputs = ", ".join(f"float[{sizes}] {name}" for sizes, name in zip(types, names, strict=True))
    return Case(f'({inputs}) => (y) {{ y = Einsum<equation="{equation}">({", ".join(names)}) }}')


def transposed_conv(data, weight, attributes):
    return Case(
        f"(float[{data}] x, float[{weight}] w) => (y) {{ y = ConvTranspose<{attributes}>(x, w) }}",
        runs=each(n=[2, 5]),
    )


CASES = {
    "products_of_vectors_and_batches": Case(
        """(float[4] v, float[n,1,4,4] a, float[2,4,5] b, float[3,4] m) => (p, q, r, s, t) {
          p = MatMul(v, v)  q = MatMul(v, b)  r = MatMul(a, v)  s = MatMul(a, b)  t = MatMul(m, b)
        }"""
    ),
    "einsum_scores": einsum("bhqd,bhkd->bhqk", "n,2,3,4", "n,2,5,4"),
    "einsum_three": einsum("ij,jkl,lm->mki", "2,3", "3,4,5", "5,n"),
    "einsum_implicit": einsum("zj, ja", "2,3", "3,4"),
    "einsum_broadcast_ellipsis": einsum("...ij,...j->...i", "2,1,3,4", "1,5,4"),
    "einsum_diagonal": einsum("iji,k->kj", "3,2,3", "4"),
    "einsum_broadcast_along_a_sum": einsum("ij,jk->ik", "2,1", "n,4"),
    "bitwise_with_broadcasting": Case(
        """(int32[n,1] a, int32[4] b, uint8[n] c, uint8 d) => (p, q, r, s, t) {
          minus = Neg(b)  p = BitwiseAnd(a, minus)  q = BitwiseOr(a, minus)
          r = BitwiseXor(minus, a)
          high = BitwiseNot(c)  s = BitwiseXor(high, d)  t = BitwiseOr(high, high) }""",
        runs=each(n=[5, 0]),
    ),
    "shifts_of_the_top_bit": Case(
        """(uint64[2,1] x, uint64[3] by) => (a, b) {
          a = BitShift<direction="LEFT">(x, by)  b = BitShift<direction="RIGHT">(x, by) }""",
        opset=11,
        runs=each(x=[[[2**64 - 1], [2**63 + 5]]], by=[[0, 33, 63]]),
    ),
    "determinants": Case(
        "(float[2,n,n] x, float[3,3] singular) => (a, b) { a = Det(x)  b = Det(singular) }",
        runs=each(n=[1, 5], singular=[[[0, 1, 2], [0, 3, 4], [0, 5, 6]], np.eye(3)[::-1]]),
    ),
    "losses": Case(
        """(float[n,10,2] x, int64[n,2] labels, float[10] w) => (a, b, c) {
          a, b = SoftmaxCrossEntropyLoss<ignore_index=6>(x, labels)
          c = SoftmaxCrossEntropyLoss<reduction="none">(x, labels, w) }""",
        opset=12,
        runs=each(n=[7, 1]),
    ),
    "softmax_in_pieces": Case(
        """(float[n,5] x) => (y) <int64[1] axes = {0}> {
          top = ReduceMax(x, axes)  d = Sub(x, top)  e = Exp(d)  sum = ReduceSum(e, axes)
          y = Div(e, sum) }"""
    ),
    "transposed_conv_grouped": transposed_conv(
        "2,4,n,3", "4,3,3,4", "group=2, strides=[2,3], pads=[1,0,0,2], output_padding=[1,1]"
    ),
    "transposed_conv_dilated": transposed_conv("1,2,n", "2,3,3", "strides=[3], dilations=[2]"),
    "transposed_conv_with_gaps": transposed_conv("1,2,n", "2,1,2", "strides=[5]"),
    "transposed_conv_same": transposed_conv("1,1,n", "1,2,5", 'strides=[2], auto_pad="SAME_LOWER"'),
    "functions_at_their_extremes": Case(
        """(float[11] x) => (a, b, c, d, e, f, g) {
          a = Softplus(x)  b = Asinh(x)  c = Sinh(x)  d = Cosh(x)
          e = Elu(x)  f = Atanh(x)  g = Acosh(x) }""",
        runs=each(x=[[-1e30, -89, -20, -1, -1e-6, 0, 1e-20, 0.999, 1, 89, 1e30]]),
    ),
    "log_sum_exp_of_large_numbers": Case(
        "(float[2,2] x) => (y) <int64[1] axes = {1}> { y = ReduceLogSumExp(x, axes) }",
        runs=each(x=[[[1000, 999], [-1000, -1001]]]),
    ),
    "clip_to_bounds_that_are_no_floats": Case(
        """(double[6] x, int32[6] i, int32 high) => (a, b) <double low = {0.1}> {
          a = Clip(x, low)  b = Clip(i, "", high) }"""
    ),
    "normalisations": Case(
        """(float[n,4,h,3] x, float[4] s, float[4] b) => (group, instance, local, unit) {
          group = GroupNormalization<num_groups=2>(x, s, b)
          instance = InstanceNormalization<epsilon=0.01>(x, s, b)
          local = LRN<size=3, alpha=0.5>(x)
          unit = LpNormalization<axis=1>(x) }""",
        runs=each(n=[1, 2], h=[5, 2]),
    ),
    "grouped_causal_attention_with_a_past": Case(
        """(float[2,n,16] q, float[2,n,8] k, float[2,n,6] v,
            float[2,2,p,4] past_k, float[2,2,p,3] past_v) => (y, all_k, all_v) {
          y, all_k, all_v = Attention<is_causal=1, q_num_heads=4, kv_num_heads=2>(
            q, k, v, "", past_k, past_v) }""",
        opset=23,
        runs=each(n=[3, 1], p=[2, 5]),
    ),
    "guards_against_zero_survive": Case(
        """(float[3] x, float[1,3] row) => (a, b, c, d)
          <float one = {1}, float two = {2}, float tiny = {1e-8}, float[3,1] w = {1, 0, 0}> {
          below = Sub(one, x)  guarded = Add(below, tiny)  a = Log(guarded)
          twice = Mul(x, two)  rest = Sub(two, twice)  safe = Add(rest, tiny)  b = Div(one, safe)
          product = MatMul(row, w)  gap = Sub(one, product)  kept = Add(gap, tiny)  c = Log(kept)
          less = Sub(x, one)  d = Add(less, tiny) }""",
        runs=each(x=[[0, 0.5, 1]], row=[[[1, 0, 0]]]),
    ),
    "an_exact_zero_stays_in_the_domain": Case(
        """(float[2] x) => (y) <float low = {0.1}, float span = {0.7}, float top = {255},
          float gamma = {0.45}> {
          a = Sub(x, low)  b = Div(a, span)  c = Mul(b, top)  y = Pow(c, gamma) }""",
        runs=each(x=[[0.1, 0.5]]),
    ),
    "nearest_resize_at_exact_ties": Case(
        """(float[1,1,14,22] x) => (y) <int64[4] sizes = {1, 1, 19, 13}> {
          y = Resize(x, "", "", sizes) }"""
    ),
    "empty_auto_pad": Case(
        '(float[1,2,5] x) => (y) { y = MaxPool<kernel_shape=[2], auto_pad="">(x) }'
    ),
}

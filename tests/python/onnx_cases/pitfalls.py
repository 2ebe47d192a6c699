"""Graphs that tempt an engine into a wrong rewrite or a wrong reading of an operator."""

from onnx_cases.case import Case, each

NORM = """(float[{shape}] x) => (y) <float e = {{0.001}}> {{
  m = ReduceMean<axes=[{axis}], keepdims={keep}>(x)  d = Sub(x, m)  q = Mul(d, d)
  v = ReduceMean<axes=[{axis}], keepdims={keep}>(q)  w = Add(v, e)  s = Sqrt(w)  y = Div(d, s) }}"""

ATTENTION = """(float[2,5,4] q, float[2,4,5] k, float[2,5,3] v, float[5,1] keep) => (y)
  <float nothing = {{0}}> {{
  s = MatMul(q, k)  mask = Log(keep)  t = Add(s, mask)  p = Softmax<axis={axis}>(t)
  bad = IsNaN(p)  guarded = Where(bad, nothing, p)  y = MatMul({weights}, v) }}"""
ROW_MASKED = each(keep=[[[1], [0], [1], [1], [1]]])

KERNEL = "float[2,2,2] w = {1, -2, 3, 0.5, -1, 2, 0.25, 4}"


def after_pad(nodes, mode="constant", pads="0, 0, 2, 0, 0, 1"):
    return Case(
        f"""(float[1,2,n] x) => (y) <int64[6] pads = {{{pads}}}, {KERNEL}> {{
          a = Abs(x)  b = Neg(a)  p = Pad<mode="{mode}">(b, pads)  y = {nodes} }}""",
        runs=each(n=[4, 7]),
    )


def around_conv(outputs, nodes):
    return Case(
        f"""(float[1,2,3] x) => ({outputs})
        <{KERNEL},
         float[2] g = {{2, 0.5}}, float[2] h = {{-3, 1}}, float[2,1] column = {{5, -7}}> {{
          {nodes} }}"""
    )


CASES = {
    "padded_zeros_win_a_max_pool": after_pad("MaxPool<kernel_shape=[3]>(p)"),
    "padded_zeros_count_in_an_average": after_pad("AveragePool<kernel_shape=[3], pads=[1,1]>(p)"),
    "a_reflection_is_no_padding_of_a_conv": after_pad("Conv(p, w)", "reflect"),
    "a_crop_is_no_padding_of_a_conv": after_pad("Conv(p, w)", pads="0, 0, -1, 0, 0, 2"),
    "a_shift_does_not_reach_later_padding": around_conv(
        "y", "n = BatchNormalization(x, h, g, h, g)  y = Conv<pads=[1,1]>(n, w)"
    ),
    "a_conv_is_read_before_its_epilogue": around_conv(
        "c, y", "c = Conv(x, w)  s = Mul(c, column)  y = Relu(s)"
    ),
    "one_weight_is_scaled_in_two_ways": around_conv(
        "y, z",
        """a = Conv(x, w)  y = Mul(a, column)  r = Relu(x)  b = Conv(r, w)
           z = BatchNormalization(b, h, g, h, g)""",
    ),
    "a_vector_along_the_width_is_no_bias": around_conv("y", "c = Conv(x, w)  y = Add(c, h)"),
    "two_filters_for_each_channel": Case(
        "(float[1,3,5,4] x, float[6,1,3,3] w) => (y) { y = Conv<group=3, pads=[1,1,1,1]>(x, w) }"
    ),
    "a_transposed_conv_in_groups": Case(
        """(float[1,4,3,2] x, float[4,3,2,3] w) => (y) {
          y = ConvTranspose<group=2, strides=[2,1]>(x, w) }"""
    ),
    "no_window_starts_in_the_padding": Case(
        """(float[1,1,n] x) => (y) {
          y = MaxPool<kernel_shape=[2], strides=[3], pads=[0,1], ceil_mode=1>(x) }""",
        runs=each(n=[3, 6, 7]),
    ),
    "a_norm_whose_means_lose_their_axis": Case(NORM.format(shape="4,4", axis=1, keep=0), 17),
    "a_norm_over_a_middle_axis": Case(NORM.format(shape="2,4,4", axis=1, keep=1), 17),
    "nearly_a_gelu": Case(
        """(float[40] x) => (y) <float root = {1.4}, float one = {1}, float half = {0.5}> {
          d = Div(x, root)  e = Erf(d)  a = Add(e, one)  m = Mul(a, half)  y = Mul(m, x) }"""
    ),
    "a_softmax_down_the_queries": Case(ATTENTION.format(axis=1, weights="p"), runs=ROW_MASKED),
    "a_masked_row_is_nan": Case(ATTENTION.format(axis=2, weights="p"), runs=ROW_MASKED),
    "a_guarded_row_is_zero": Case(ATTENTION.format(axis=2, weights="guarded"), runs=ROW_MASKED),
    "an_old_softmax_spans_the_later_axes": Case("(float[2,3,2] x) => (y) { y = Softmax(x) }", 11),
    "times_one_still_widens": Case(
        "(float[3] x) => (y) <float[2,1] ones = {1, 1}> { y = Mul(x, ones) }"
    ),
    "a_cast_there_and_back_loses_bits": Case(
        "(int32[3] x) => (y) { small = Cast<to=3>(x)  y = Cast<to=6>(small) }",
        runs=each(x=[[300, -129, 7]]),
    ),
    "a_division_behind_an_idle_cast": Case(
        """(float[4] x, float[4] z) => (y, c) <float one = {1}> {
          r = Div(one, z)  c = Cast<to=1>(r)  y = Mul(x, c) }"""
    ),
    "signs_of_quotients_and_remainders": Case(
        """(int64[5] a, int64[5] b) => (q, m) { q = Div(a, b)  m = Mod(a, b) }""",
        runs=each(a=[[9, -9, 9, -9, 2**60 + 3]], b=[[4, 4, -4, -4, 2]]),
    ),
    "integers_that_no_double_holds": Case(
        """(int64[2] a) => (s, e) <int64 big = {9007199254740993}> {
          s = Add(a, big)  e = Equal(a, big) }""",
        runs=each(a=[[2**53, 2**53 + 1]]),
    ),
    "a_coarse_round_trip_then_a_fine_one": Case(
        """(float[50] x) => (y) <float s = {0.5}, float t = {0.03}, int8 z = {0}> {
          a = QuantizeLinear(x, s, z)  b = DequantizeLinear(a, s, z)
          c = QuantizeLinear(b, t, z)  y = DequantizeLinear(c, t, z) }"""
    ),
    "a_relu_that_the_quantise_does_not_imply": Case(
        """(float[50] x) => (y) <float s = {0.1}, uint8 z = {90}> {
          r = Relu(x)  y = QuantizeLinear(r, s, z) }"""
    ),
    "scales_follow_their_axis_through_a_transpose": Case(
        """(int8[3,3] x) => (y) <float[3] s = {0.5, 1, 3}, int8[3] z = {1, 0, -2}> {
          d = DequantizeLinear<axis=0>(x, s, z)  t = Transpose(d)
          y = QuantizeLinear<axis=0>(t, s, z) }"""
    ),
    "packed_heads_of_several_rows": Case(
        """(float[5,b,12] x) => (y)
        <int64[4] split = {0, 0, 3, 4}, int64[1] zero = {0}, int64 k = {1}> {
          r = Reshape(x, split)  u = Unsqueeze(r, zero)  t = Transpose<perm=[3,1,2,0,4]>(u)
          y = Gather(t, k) }""",
        runs=each(b=[1, 3]),
    ),
    "a_zero_copies_from_the_reshape_before": Case(
        """(float[2,3,4] x) => (y) <int64[2] a = {6, 4}, int64[3] b = {0, 2, -1}> {
          r = Reshape(x, a)  y = Reshape(r, b) }"""
    ),
    "a_backward_slice_reaches_the_first_element": Case(
        """(float[n] x) => (y)
        <int64[1] back = {-1}, int64[1] end = {-9223372036854775807}, int64[1] axis = {0}> {
          y = Slice(x, back, end, axis, back) }""",
        runs=each(n=[1, 4]),
    ),
    "nothing_to_sum_or_to_join": Case(
        """(float[2,n] x, float[n,3] w, float[2,2] z) => (p, c, s) {
          p = MatMul(x, w)  c = Concat<axis=1>(x, z)  s = ReduceSum(x) }""",
        runs=each(n=[0, 2, 0]),
    ),
    "outputs_that_merge_into_one": Case(
        "(float[3] x) => (a, b, c) { a = Relu(x)  b = Relu(x)  c = Identity(x) }"
    ),
    "a_branch_reads_the_inside_of_a_pattern": Case(
        """(float[4] x, bool c) => (y, z) {
          s = Sigmoid(x)  y = Mul(x, s)
          z = If<then_branch = a () => (float[4] t) { t = Neg(s) },
                 else_branch = b () => (float[4] e) { e = Neg(x) }>(c) }""",
        runs=each(c=[True, False]),
    ),
    "carried_values_trade_places": Case(
        """(int64 n, float[3] x, float[3] z) => (a, b) {
          a, b = Loop<body = step (int64 i, bool go, float[3] p, float[3] q)
                => (bool again, float[3] r, float[3] s) {
            again = Identity(go)  r = Identity(q)  s = Identity(p) }>(n, "", x, z) }""",
        runs=each(n=[0, 1, 2, 5]),
    ),
}

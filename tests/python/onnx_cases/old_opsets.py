"""Forms that ONNX's own node tests no longer cover."""

from onnx_cases.case import Case, each

CASES = {
    "scan_with_a_batch": Case(
        """(int64[2] lengths, float[2,3] first, float[2,n,3] x) => (a, b, c, d) {
          a, b = Scan<num_scan_inputs=1, directions=[1], body = step (float[3] s, float[3] v)
            => (float[3] t, float[3] u) { t = Add(s, v)  u = Mul(s, v) }>(lengths, first, x)
          c, d = Scan<num_scan_inputs=1, body = step (float[3] s, float[3] v)
            => (float[3] t, float[3] u) { t = Add(s, v)  u = Mul(s, v) }>("", first, x) }""",
        opset=8,
        runs=[{"n": 4, "lengths": [4, 2]}, {"n": 2, "lengths": [1, 2]}],
    ),
    "softmax_flattens": Case(
        """(float[n,3,4] x) => (a, b, c) {
          a = Softmax(x)  b = LogSoftmax<axis=0>(x)  c = Hardmax<axis=1>(x) }""",
        opset=11,
    ),
    "lists_as_attributes": Case(
        """(float[n,1,6] x) => (a, b, c, d, e) {
          s = Squeeze<axes=[1]>(x)
          a = Unsqueeze<axes=[3,0]>(s)
          b, c = Split<axis=1, split=[2,4]>(s)
          d = Slice<starts=[1,-4], ends=[1000,-1], axes=[0,2]>(x)
          e = ReduceSum<axes=[2,0], keepdims=0>(x) }""",
        opset=9,
    ),
    "clip_attributes": Case(
        "(float[9] x) => (a, b) { a = Clip<min=-0.5, max=0.25>(x)  b = Clip<max=0.0>(x) }", opset=7
    ),
    "pad_attributes": Case(
        """(float[3,4] x) => (a, b) {
          a = Pad<pads=[1,0,2,-1], value=2.5>(x)  b = Pad<pads=[0,2,1,1], mode="reflect">(x) }""",
        opset=10,
    ),
    "dropout_ratio": Case("(float[4] x) => (y) { y = Dropout<ratio=0.3>(x) }", opset=7),
    "batch_norm_per_element": Case(
        """(float[n,2,3] x, float[2,3] s, float[2,3] b, float[2,3] m, float[2,3] r) => (y) {
          v = Exp(r)  y = BatchNormalization<spatial=0, momentum=0.5>(x, s, b, m, v) }""",
        opset=7,
    ),
    "gemm_with_a_column_bias": Case(
        """(float[5,3] a, float[4,5] b, float[3,1] c) => (y) {
          y = Gemm<transA=1, transB=1, alpha=0.5, beta=-2.0>(a, b, c) }""",
        opset=7,
    ),
    "upsample_attribute": Case(
        """(float[1,2,h,w] x) => (a, b) {
          a = Upsample<scales=[1.0,1.0,2.0,3.0]>(x)
          b = Upsample<scales=[1.0,1.0,2.0,1.5], mode="linear">(x) }""",
        opset=7,
        runs=each(h=[1, 4], w=[5, 2]),
    ),
    "upsample_to_another_tensors_size": Case(
        """(float[1,2,h,w] x, float[1,2,i,j] like) => (y) {
          a = Shape(like)  b = Shape(x)  c = Cast<to=1>(a)  d = Cast<to=1>(b)
          scales = Div(c, d)  y = Upsample(x, scales) }""",
        opset=9,
        runs=each(h=[2, 4], w=[3, 2], i=[4, 6], j=[6, 8]),
    ),
    "resize_10_shrinks": Case(
        """(float[1,1,7,5] x) => (a, b) <float[4] s = {1,1,0.6,2.5}> {
          a = Resize(x, s)  b = Resize<mode="linear">(x, s) }""",
        opset=10,
    ),
    "resize_11_with_empty_scales": Case(
        """(float[1,1,4,5] x) => (y) <float[0] none = {}, int64[4] size = {1,1,3,8}> {
          y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn">(x, none, none, size)
        }""",
        opset=11,
    ),
    "scatter": Case(
        """(float[3,3] x, float[1,3] u) => (y) <int64[1,3] i = {2,0,1}> { y = Scatter(x, i, u) }""",
        opset=9,
    ),
    "arange_by_nonzero": Case(
        """(float[n] x) => (y) {
          size = Shape(x)  ones = ConstantOfShape<value=int64[1] {1}>(size)  y = NonZero(ones) }""",
        opset=9,
        runs=each(n=[1, 6]),
    ),
    "group_norm_18": Case(
        """(float[n,6,5] x, float[2] s, float[2] b) => (y) {
          y = GroupNormalization<num_groups=2>(x, s, b) }""",
        opset=18,
    ),
}

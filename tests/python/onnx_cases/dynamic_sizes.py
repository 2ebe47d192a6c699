"""Sizes that are known only when the model runs."""

from onnx_cases.case import Case, each

LARGEST = 2**63 - 1

CASES = {
    "encoder_layer_of_the_old_exporter": Case(
        """(int64[batch,length] ids, float[batch,length] mask, float[10,8] words,
            float[16,8] places, float[8,8] w) => (y)
           <int64 zero = {0}, int64 one = {1}, int64 last = {-1}, int64[1] start = {0},
            int64[2] heads = {-1,4}, int64[1] rest = {-1}> {
          shape = Shape(ids)
          b0 = Gather(shape, zero)  b = Unsqueeze<axes=[0]>(b0)
          l0 = Gather(shape, one)  l = Unsqueeze<axes=[0]>(l0)
          embedded = Gather(words, ids)  placed = Slice(places, start, l)
          x = Add(embedded, placed)  projected = MatMul(x, w)
          split = Concat<axis=0>(b, l, heads)  r = Reshape(projected, split)
          q = Transpose<perm=[0,2,1,3]>(r)  k = Transpose<perm=[0,2,3,1]>(r)
          q_shape = Shape(q)  size = Gather(q_shape, last)
          real = Cast<to=1>(size)  root = Sqrt(real)
          s = MatMul(q, k)  scaled = Div(s, root)
          wide = Unsqueeze<axes=[1,2]>(mask)  masked = Add(scaled, wide)
          p = Softmax<axis=3>(masked)  c = MatMul(p, q)  t = Transpose<perm=[0,2,1,3]>(c)
          merged = Concat<axis=0>(b, l, rest)  y = Reshape(t, merged) }""",
        opset=11,
        runs=each(batch=[1, 3, 2], length=[1, 7, 16]),
    ),
    "past_of_length_zero": Case(
        """(float[1,past,4] old, float[1,n,4] new) => (all, positions, mask) <int64 one = {1}> {
          all = Concat<axis=1>(old, new)
          old_shape = Shape(old)  first = Gather(old_shape, one)
          all_shape = Shape(all)  end = Gather(all_shape, one)
          positions = Range(first, end, one)
          t = Transpose<perm=[0,2,1]>(all)  scores = MatMul(new, t)
          mask = Trilu<upper=0>(scores, first) }""",
        runs=each(past=[0, 4], n=[4, 1]),
    ),
    "slices_clamp": Case(
        f"""(float[n] x) => (a, b, c, d, e)
           <int64[1] zero = {{0}}, int64[1] two = {{2}}, int64[1] back = {{-3}},
            int64[1] end = {{{LARGEST}}}, int64[1] front = {{{-LARGEST}}}> {{
          a = Slice(x, two, end)  b = Slice(x, back, end)  c = Slice(x, zero, back, zero, two)
          d = Slice(x, end, front, zero, back)  e = Slice(x, two, back) }}""",
        runs=each(n=[0, 1, 2, 3, 4, 9]),
    ),
    "slice_bounds_from_sizes_of_either_sign": Case(
        """(float[n] x, float[m] z) => (a, b) <int64[1] four = {4}, int64[1] zero = {0},
                                               int64[1] back = {-1}> {
          size = Shape(z)  place = Sub(size, four)  n = Shape(x)
          a = Slice(x, place, n)  b = Slice(x, place, zero, zero, back) }""",
        runs=each(n=[6, 6, 6, 2, 2], m=[1, 4, 7, 1, 9]),
    ),
    "slice_bounds_from_data": Case(
        "(float[5,4] x, int64[2] starts, int64[2] ends) => (y) { y = Slice(x, starts, ends) }",
        runs=each(
            starts=[[0, 1], [-2, -LARGEST - 1], [4, 9]], ends=[[LARGEST, -1], [5, 2], [1, LARGEST]]
        ),
    ),
    "reshape_entries_from_data": Case(
        """(float[2,3,4] x, int64[3] shape) => (y) {
          a = Reshape(x, shape)  b = Reshape(a, shape)  y = Reshape(b, shape) }""",
        runs=each(shape=[[4, 3, 2], [0, -1, 2], [-1, 0, 0], [1, 1, -1]]),
    ),
    "integer_arithmetic_on_sizes": Case(
        """(float[n,m] x) => (q, r, f, smaller, same, total) <int64 five = {5}, int64 k = {-3}> {
          shape = Shape(x)  d = Sub(shape, five)
          q = Div(d, k)  r = Mod(d, k)  f = Mod<fmod=1>(d, k)
          below = Less(d, k)  smaller = Where(below, d, k)  same = Equal(shape, five)
          total = ReduceProd(d) }""",
        runs=each(n=[0, 1, 5, 12], m=[3, 9, 4, 1]),
    ),
    "sizes_through_floats": Case(
        """(float[n] x) => (a, b, c) <float two = {2}, float most = {0.7}, float three = {3}> {
          size = Shape(x)  real = Cast<to=1>(size)
          half = Div(real, two)  up = Ceil(half)  i = Cast<to=7>(up)  a = ConstantOfShape(i)
          part = Mul(real, most)  j = Cast<to=7>(part)  b = ConstantOfShape(j)
          less = Sub(two, real)  third = Div(less, three)  c = Cast<to=7>(third) }""",
        runs=each(n=[1, 7, 10]),
    ),
    "window_padding": Case(
        """(float[h,2] x) => (y) <int64[1] four = {4}, int64[2] front = {0,0}, int64[1] zero = {0},
                                 int64[3] windows = {-1,4,2}> {
          h = Shape<end=1>(x)  over = Mod(h, four)  lack = Sub(four, over)  more = Mod(lack, four)
          pads = Concat<axis=0>(front, more, zero)  p = Pad(x, pads)  y = Reshape(p, windows) }""",
        runs=each(h=[1, 4, 7]),
    ),
    "pads_from_data_may_crop": Case(
        "(float[4,5] x, int64[4] pads) => (y) { y = Pad(x, pads) }",
        runs=each(pads=[[1, 0, 0, 2], [-1, 2, 1, -3]]),
    ),
    "expand_either_way": Case(
        "(float[n,1] x, float[m,4] z) => (y) { shape = Shape(z)  y = Expand(x, shape) }",
        runs=each(n=[1, 3, 3], m=[5, 1, 3]),
    ),
    "axes_of_one_name_may_differ": Case(
        "(float[n,2] a, float[n,2] b) => (y) { y = Concat<axis=0>(a, b) }",
        runs=[{"b": [[1, 2]]}],
    ),
    "reshape_by_another_inputs_size": Case(
        """(float[n,4] x, float[m] z) => (y) <int64[1] rest = {-1}> {
          m = Shape(z)  shape = Concat<axis=0>(m, rest)  y = Reshape(x, shape) }""",
        runs=each(n=[3, 3], m=[3, 2]),
    ),
    "tile_by_a_size": Case(
        "(float[1,2] x, float[n,m] z) => (y) { repeats = Shape(z)  y = Tile(x, repeats) }",
        runs=each(n=[1, 3], m=[2, 1]),
    ),
    "uneven_split": Case(
        "(float[n] x) => (a, b, c) { a, b, c = Split<num_outputs=3>(x) }", runs=each(n=[3, 8])
    ),
    "squeeze_without_axes": Case(
        "(float[n,1,2] x) => (y) { y = Squeeze(x) }", runs=each(n=[1, 4, 1])
    ),
    "same_padding": Case(
        """(float[1,2,h,w] x, float[3,2,3,2] k) => (a, b, c) {
          a = Conv<auto_pad="SAME_LOWER", strides=[2,1]>(x, k)
          b = MaxPool<auto_pad="SAME_UPPER", kernel_shape=[3,3], strides=[2,3]>(x)
          c = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(x) }""",
        runs=each(h=[4, 7], w=[5, 6]),
    ),
    "resize": Case(
        """(float[1,2,h,w] x, float[1,2,i,j] like) => (a, b, c, d) <float[4] s = {1,1,2,0.75}> {
          size = Shape(like)
          a = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, "", s)
          b = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, "", "", size)
          c = Resize<mode="cubic">(x, "", "", size)
          d = Resize<mode="linear">(x, "", s) }""",
        runs=each(h=[3, 6], w=[4, 7], i=[7, 4], j=[4, 13]),
    ),
    "nonzero_and_compress": Case(
        """(float[n,4] x, bool[n] keep) => (places, rows) {
          r = Relu(x)  places = NonZero(r)  rows = Compress<axis=0>(x, keep) }""",
        runs=[{"n": 5}, {"n": 1, "x": [[-1] * 4], "keep": [False]}],
    ),
}

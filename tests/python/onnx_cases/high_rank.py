"""What exporters write for layers that pass through tensors above rank 4."""

from onnx_cases.case import Case, each

CASES = {
    "packed_projection_of_torchvision": Case(
        """(float[5,n,12] x) => (y)
           <int64[4] split = {5,-1,3,4}, int64[1] first = {0}, int64[1] unit = {-2},
            int64 zero = {0}, int64 one = {1}, int64 two = {2}> {
          r = Reshape(x, split)  u = Unsqueeze(r, first)  t = Transpose<perm=[3,1,2,0,4]>(u)
          s = Squeeze(t, unit)  q = Gather(s, zero)  k = Gather(s, one)  v = Gather(s, two)
          p = Mul(q, k)  y = Add(p, v) }""",
        runs=each(n=[2, 1]),
    ),
    "packed_attention": Case(
        """(float[n,5,24] x) => (y)
           <int64[5] split = {0,5,3,2,4}, int64 zero = {0}, int64 one = {1}, int64 two = {2}> {
          r = Reshape(x, split)  t = Transpose<perm=[2,0,3,1,4]>(r)
          q = Gather(t, zero)  k = Gather(t, one)  v = Gather(t, two)
          keys = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, keys)  p = Softmax(s)
          y = MatMul(p, v) }""",
        runs=each(n=[3, 1]),
    ),
    "channel_shuffle": Case(
        """(float[n,6,4,5] x) => (y)
           <int64[5] split = {0,2,3,4,5}, int64[4] merged = {0,6,4,5}> {
          r = Reshape(x, split)  t = Transpose<perm=[0,2,1,3,4]>(r)  y = Reshape(t, merged) }""",
        runs=each(n=[2, 0]),
    ),
    "pixel_shuffle": Case(
        """(float[n,12,4,5] x) => (y)
           <int64[6] split = {0,3,2,2,4,5}, int64[4] merged = {0,3,8,10}> {
          r = Reshape(x, split)  t = Transpose<perm=[0,1,4,2,5,3]>(r)  y = Reshape(t, merged) }""",
        runs=each(n=[2, 0]),
    ),
    "pixel_unshuffle": Case(
        """(float[2,3,8,10] x) => (y)
           <int64[6] split = {2,3,4,2,5,2}, int64[4] merged = {2,12,4,5}> {
          r = Reshape(x, split)  t = Transpose<perm=[0,1,3,5,2,4]>(r)  y = Reshape(t, merged) }""",
        opset=13,
    ),
    "interleaved_rotary_embedding": Case(
        """(float[n,2,length,8] x, float[length,4] cos, float[length,4] sin) => (y)
           <int64[5] pairs = {0,2,0,4,2}, int64[4] merged = {0,2,0,8}, int64[1] last = {-1},
            int64 zero = {0}, int64 one = {1}> {
          r = Reshape(x, pairs)  even = Gather<axis=4>(r, zero)  odd = Gather<axis=4>(r, one)
          ec = Mul(even, cos)  os = Mul(odd, sin)  es = Mul(even, sin)  oc = Mul(odd, cos)
          a = Sub(ec, os)  b = Add(es, oc)  ua = Unsqueeze(a, last)  ub = Unsqueeze(b, last)
          both = Concat<axis=-1>(ua, ub)  y = Reshape(both, merged) }""",
        runs=each(n=[2, 1], length=[3, 5]),
    ),
    "quantised_channel_shuffle": Case(
        """(float[2,6,4,5] x) => (y)
           <int64[5] split = {2,2,3,4,5}, int64[4] merged = {2,6,4,5},
            float[3] scale = {0.1,0.02,0.3}, int8[3] zero = {1,-3,0}> {
          r = Reshape(x, split)  q = QuantizeLinear<axis=2>(r, scale, zero)
          d = DequantizeLinear<axis=2>(q, scale, zero)
          t = Transpose<perm=[0,2,1,3,4]>(d)  y = Reshape(t, merged) }""",
        opset=13,
    ),
}

"""Quantised operators, in the forms that ONNX's own cases leave out."""

from onnx_cases.case import Case, each


def round_trip(data, parameters, attributes="", integers="int8", **sizes):
    """The scales are random, and so of either sign."""
    return Case(
        f"""(float{data} x, float{parameters} s, {integers}{parameters} z) => (q, y)
        <float k = {{60}}> {{
          big = Mul(x, k)
          q = QuantizeLinear{attributes}(big, s, z)
          y = DequantizeLinear{attributes}(q, s, z) }}""",
        runs=each(**sizes) if sizes else [{}],
    )


CASES = {
    "quantize_with_one_scale_in_a_vector": round_trip("[n,4]", "[1]", integers="uint8"),
    "quantize_a_scalar": round_trip("", ""),
    "quantize_by_the_default_axis": round_trip("[2,n,5]", "[n]", "", "uint16", n=[1, 4]),
    "quantize_by_a_negative_axis": round_trip("[n,3,5]", "[5]", "<axis=-1>", "int16"),
    "quantize_by_whole_blocks": round_trip("[6,n]", "[2,n]", "<axis=0, block_size=3>"),
    "quantize_with_a_partial_block": round_trip("[2,7,3]", "[2,3,3]", "<block_size=3>"),
    "quantize_by_one_long_block": round_trip("[2,7]", "[2,1]", "<block_size=1000000000>"),
    "quantize_by_dynamic_blocks": round_trip(
        "[2,n]", "[2,m]", "<axis=-1, block_size=4>", n=[3, 8, 9], m=[1, 2, 3]
    ),
    "quantize_without_a_zero_point": Case(
        """(float[9] x) => (a, b, y) <float s = {0.5}> {
          a = QuantizeLinear(x, s)  b = QuantizeLinear<output_dtype=3>(x, s)
          y = DequantizeLinear(b, s) }""",
        runs=each(x=[[0.25, 0.75, -0.25, -0.75, 63.75, 127.75, -64.25, 1e9, -1e9]]),
    ),
    "quantize_sizes": Case(
        """(float[n,2] x) => (y) <float s = {0.5}, int8 z = {1}> {
          sizes = Shape(x)  floats = Cast<to=1>(sizes)  y = QuantizeLinear(floats, s, z) }"""
    ),
    "dequantize_a_bias_and_halves": Case(
        """(int32[4] b, float[4] s, int8[2,3] i, float16[3] h) => (x, y) {
          x = DequantizeLinear<axis=0>(b, s)  y = DequantizeLinear(i, h) }""",
        runs=each(b=[[16777217, -2147483648, 2147483647, 5]]),
    ),
    "dequantized_settings": Case(
        """(float[1,1,n,2] x) => (clipped, resized, squared, reshaped)
        <float s = {0.5}, int8 one = {1}, int8 four = {4}, int8[4] sizes = {2, 2, 4, 3},
         int8[1] last = {-2}> {
          half = DequantizeLinear(one, s)  two = DequantizeLinear(four, s)
          scales = DequantizeLinear(sizes, s)
          floats = DequantizeLinear(last, s)  axes = Cast<to=7>(floats)
          clipped = Clip(x, half, two)  resized = Resize(x, "", scales)
          squared = Pow(x, two)  reshaped = Unsqueeze(x, axes) }"""
    ),
    "dynamic_quantization": Case(
        "(float[n,7] x) => (q, s, z) { q, s, z = DynamicQuantizeLinear(x) }",
        runs=[{"n": 1}, {"n": 3000}, {"x": [[0] * 7]}, {"x": [[-2] * 7]}],
    ),
    "integer_products": Case(
        """(uint8[n,1,3,4] a, int8[2,4,5] b, int8[4,5] m, uint8[4] v, uint8 z, int8[5] columns,
            int8[2,1,5] stacked, int8[1] one) => (p, q, r, s) {
          p = MatMulInteger(a, b, z, stacked)  q = MatMulInteger(a, m, "", columns)
          r = MatMulInteger(v, m, z, one)  s = MatMulInteger(a, v) }"""
    ),
}

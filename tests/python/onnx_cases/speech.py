"""The layers of speech models."""

from onnx_cases.case import Case, each


def lstm(direction, operands, **runs):
    d = 2 if direction == "bidirectional" else 1
    return Case(
        f"""(float[t,2,5] x, float[{d},12,5] w, float[{d},12,3] r, float[{d},24] b,
             int32[2] lengths, float[{d},2,3] h0, float[{d},2,3] c0, float[{d},9] p) => (y, h, c) {{
          y, h, c = LSTM<hidden_size=3, direction="{direction}">({operands}) }}""",
        runs=each(**(runs or {"t": [1, 6]})),
    )


CASES = {
    "lstm_with_only_its_weights": lstm("forward", "x, w, r"),
    "lstm_in_reverse_from_a_state": lstm("reverse", 'x, w, r, b, "", h0, c0'),
    "lstm_both_ways_with_lengths_and_peepholes": lstm(
        "bidirectional", "x, w, r, b, lengths, h0, c0, p", t=[4, 7], lengths=[[4, 1], [2, 7]]
    ),
    "integer_convolution": Case(
        """(uint8[n,4,11] x, uint8[6,2,3] w, uint8 xz, uint8 wz) => (y, plain) {
          y = ConvInteger<group=2, pads=[2,1], strides=[2]>(x, w, xz, wz)
          plain = ConvInteger<group=2, dilations=[3]>(x, w) }"""
    ),
    "vocoder_block": Case(
        """(float[1,4,t] x, float[6,4,3] w, float[6] gain, float[6] bias, float[6,2,4] up) => (y)
        <float[3] twice = {1, 1, 2}, int64 time = {2}, float tenth = {0.1}> {
          filtered = Conv<pads=[2,2], dilations=[2]>(x, w)
          normal = InstanceNormalization(filtered, gain, bias)
          active = LeakyRelu(normal)
          longer = ConvTranspose<strides=[2], pads=[1,1]>(active, up)
          smooth = Resize<mode="linear">(longer, "", twice)
          step = Mul(smooth, tenth)
          phase = CumSum(step, time)
          y = Sin(phase) }""",
        runs=each(t=[5, 12]),
    ),
}

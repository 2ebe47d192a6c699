"""The layers of speech models."""

from onnx_cases.case import Case, each


def recurrent(kind, direction, operands, attributes="", **runs):
    d = 2 if direction == "bidirectional" else 1
    width = 3 * {"RNN": 1, "GRU": 3, "LSTM": 4}[kind]
    outputs = "y, h, c" if kind == "LSTM" else "y, h"
    return Case(
        f"""(float[t,2,5] x, float[{d},{width},5] w, float[{d},{width},3] r,
             float[{d},{2 * width}] b, int32[2] lengths, float[{d},2,3] h0, float[{d},2,3] c0,
             float[{d},9] p) => ({outputs}) {{
          {outputs} = {kind}<hidden_size=3, direction="{direction}" {attributes}>({operands}) }}""",
        runs=each(**(runs or {"t": [1, 6]})),
    )


def lstm(*arguments, **runs):
    return recurrent("LSTM", *arguments, **runs)


UNEVEN = {"t": [4, 7, 3], "lengths": [[4, 1], [2, 7], [0, 2]]}

CASES = {
    "lstm_with_only_its_weights": lstm("forward", "x, w, r"),
    "lstm_in_reverse_from_a_state": lstm("reverse", 'x, w, r, b, "", h0, c0'),
    "lstm_both_ways_with_lengths_and_peepholes": lstm(
        "bidirectional", "x, w, r, b, lengths, h0, c0, p", **UNEVEN
    ),
    "lstm_with_a_clip": lstm("bidirectional", 'x, w, r, b, "", h0, c0, p', ", clip=0.8"),
    "lstm_with_coupled_gates": lstm(
        "reverse", "x, w, r, b, lengths, h0, c0", ", input_forget=1", **UNEVEN
    ),
    "lstm_with_other_activations": lstm(
        "bidirectional",
        "x, w, r, b",
        """, activations=["HardSigmoid", "ScaledTanh", "Softsign", "sigmoid", "Elu", "Affine"],
        activation_alpha=[0.3, 0.9, 0.5, 0.25], activation_beta=[0.4, 0.6, 0.1]""",
    ),
    "gru_with_only_its_weights": recurrent("GRU", "forward", "x, w, r"),
    "gru_both_ways_with_lengths": recurrent(
        "GRU", "bidirectional", "x, w, r, b, lengths, h0", **UNEVEN
    ),
    "gru_as_pytorch_has_it": recurrent(
        "GRU", "bidirectional", 'x, w, r, b, "", h0', ", linear_before_reset=1"
    ),
    "gru_with_a_clip_and_other_activations": recurrent(
        "GRU", "reverse", "x, w, r, b", ', clip=1.5, activations=["Softsign", "Softplus"]'
    ),
    "rnn_both_ways_with_lengths": recurrent(
        "RNN", "bidirectional", "x, w, r, b, lengths, h0", t=[4, 7], lengths=[[4, 1], [2, 7]]
    ),
    "rnn_with_a_clip_and_relu": recurrent(
        "RNN", "reverse", "x, w, r, b", ', clip=2.0, activations=["Relu"]'
    ),
    "spectrogram": Case(
        """(float[2,t,1] x) => (y, both_sides) <int64 step = {5}, int64 length = {16}> {
          window = HannWindow(length)
          y = STFT(x, step, window, length)
          both_sides = STFT<onesided=0>(x, step, "", length) }""",
        runs=each(t=[16, 47]),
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

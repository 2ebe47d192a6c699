"""Operators that sort or search, whose sizes often come from the data."""

import numpy as np

from onnx_cases.case import Case, each

RANDOM = np.random.default_rng(3)


def suppression(attributes="", opset=21):
    counts = [40, 300, 300, 5, 1]
    return Case(
        f"""(float[2,n,4] boxes, float[2,3,n] scores, int64[1] most, float[1] overlap,
            float[1] least) => (a, b, c) <int64[1] all = {{9223372036854775807}}> {{
          a = NonMaxSuppression{attributes}(boxes, scores, most, overlap, least)
          b = NonMaxSuppression{attributes}(boxes, scores, all, overlap)
          c = NonMaxSuppression{attributes}(boxes, scores) }}""",
        opset,
        each(
            n=counts,
            boxes=[RANDOM.uniform(0, 9, (2, n, 4)) for n in counts],
            scores=[RANDOM.integers(-9, 9, (2, 3, n)) / 8 for n in counts],  # With many ties.
            most=[[5], [7], [1000], [-1], [3]],
            overlap=[[0.5], [0.02], [0.3], [0], [1]],
            least=[[0.25], [-9], [0], [0], [9]],
        ),
    )


CASES = {
    "top_k_with_k_from_the_data": Case(
        """(float[2,n,3] x, int32[n] ties, int64[1] k) => (a, b, c, d, e, f) {
          a, b = TopK<axis=1>(x, k)  c, d = TopK<largest=0>(ties, k)  e, f = TopK(ties, k) }""",
        runs=each(n=[5, 2000, 900, 4, 0], k=[[5], [7], [400], [0], [0]]),
    ),
    "top_k_of_ordered_and_extreme_values": Case(
        """(double[3000] x, int64[4] big) => (a, b, c, d, e, f) <int64[1] k = {3}> {
          a, b = TopK(x, k)  c, d = TopK<largest=0>(x, k)  e, f = TopK(big, k) }""",
        runs=each(
            x=[np.arange(3000), np.resize([0.0, -0.0], 3000), np.resize([np.inf, -np.inf], 3000)],
            big=[[-(2**63), 2**63 - 2, 2**63 - 1, -1]] * 3,
        ),
    ),
    "top_k_in_opset_9": Case("(float[n,6] x) => (a, b) { a, b = TopK<k=2>(x) }", 9),
    "top_k_of_what_non_zero_found": Case(
        """(float[n] x) => (y) <float zero = {0}, int64[1] most = {4}, int64[1] first = {0}> {
          high = Greater(x, zero)  found = NonZero(high)  places = Squeeze(found, first)
          some = Gather(x, places)  count = Shape(some)  k = Min(count, most)  y, i = TopK(some, k)
        }""",
        runs=each(n=[30, 4, 1]),
    ),
    "non_zero_of_each_type_and_size": Case(
        """(bool[n,3,m] flags, int64[n,m] numbers, float[4] odd) => (a, b, c) {
          a = NonZero(flags)  b = NonZero(numbers)  c = NonZero(odd) }""",
        runs=each(n=[4, 0, 2, 3], m=[50, 2, 0, 1], odd=[[np.nan, -0.0, 1e-30, 0]] * 4),
    ),
    "unique_elements": Case(
        """(int64[n,2] x) => (a, b, c, d, e, f, g, h) {
          a, b, c, d = Unique(x)  e, f, g, h = Unique<sorted=0>(x) }""",
        11,
        each(n=[20, 1, 0]),
    ),
    "unique_slices": Case(
        """(bool[2,n,2] flags) => (a, b, c, d, e, f, g, h) {
          x = Cast<to=1>(flags)
          a, b, c, d = Unique<axis=1>(x)  e, f, g, h = Unique<axis=-2, sorted=0>(x) }""",
        runs=each(n=[40, 1]),
    ),
    "suppression_of_corners": suppression(opset=10),
    "suppression_of_centres": suppression("<center_point_box=1>"),
    "reversed_sequences": Case(
        "(float[9,n,2] x, int64[n] lengths) => (y) { y = ReverseSequence(x, lengths) }",
        runs=each(n=[3, 20]),
    ),
}

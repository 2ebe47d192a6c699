"""Branches, loops, sequences and functions."""

from onnx_cases.case import Case, each

LOCAL = '<domain: "local", opset_import: ["": 21, "local": 1]>'

CASES = {
    "branches_of_different_sizes": Case(
        """(float[n,2] x, bool c) => (y) {
          r = If(c) <
            then_branch = t () => (float[?,2] a) { a = Concat<axis=0>(x, x) },
            else_branch = e () => (float[?,2] b) <float[1,2] w = {1,2}> { b = Neg(w) }>
          y = Relu(r) }""",
        runs=each(c=[True, False, True], n=[2, 2, 5]),
    ),
    "branches_of_different_ranks": Case(
        """(float[n,2] x) => (y) <int64[1] one = {1}, int64[1] first = {0}> {
          n = Shape<end=1>(x)  c = Equal(n, one)
          y = If(c) <then_branch = t () => (a) { a = Squeeze(x, first) },
                     else_branch = e () => (b) { b = Identity(x) }> }""",
        runs=each(n=[1, 3]),
    ),
    "inner_branch_reads_outer_sizes": Case(
        """(float[n] x, bool c, bool d) => (y) {
          size = Shape(x)
          y = If(c) <
            then_branch = t () => (float[?] a) {
              a = If(d) <then_branch = u () => (float[?] p) { p = ConstantOfShape(size) },
                         else_branch = v () => (float[?] q) { q = Exp(x) }> },
            else_branch = e () => (float[?] b) { b = Abs(x) }> }""",
        runs=each(c=[True, True, False], d=[True, False, True], n=[2, 4, 1]),
    ),
    "loop_grows_its_carried_value": Case(
        """(float[n] x, int64 count) => (y, totals) {
          y, totals = Loop(count, "", x) <
            body = b (int64 i, bool go, float[?] old) => (bool on, float[?] new, float[1] total) {
              on = Identity(go)  total = ReduceMean(old)  new = Concat<axis=0>(old, total) }> }""",
        runs=each(count=[1, 4], n=[2, 1]),
    ),
    "loop_until_a_condition": Case(
        """(float x) => (y, steps) <bool start = {1}, float limit = {100}> {
          y, steps = Loop("", start, x) <
            body = b (int64 i, bool go, float old) => (bool on, float new, int64 step) {
              new = Add(old, old)  on = Less(new, limit)  step = Identity(i) }> }""",
        runs=each(x=[1, 70]),
    ),
    "loop_that_never_starts": Case(
        """(float[2] x, bool start) => (y) <int64 count = {3}> {
          y = Loop(count, start, x) <
            body = b (int64 i, bool go, float[2] old) => (bool on, float[2] new) {
              on = Identity(go)  new = Mul(old, x) }> }""",
        runs=each(start=[False, True]),
    ),
    "loop_sizes_follow_the_iteration": Case(
        """(float[5] x) => (sums) <int64 count = {5}, int64[1] zero = {0}> {
          sums = Loop(count, "") <body = b (int64 i, bool go) => (bool on, float[1] sum) {
            on = Identity(go)  start = Unsqueeze(i, zero)  end = Shape(x)
            tail = Slice(x, start, end)  sum = ReduceSum(tail) }> }"""
    ),
    "loop_over_constants_stops_early": Case(
        """(float[1] x) => (y) <int64 count = {50}, bool start = {1}, int64 last = {3}> {
          steps = Loop(count, start) <body = b (int64 i, bool go) => (bool on, float step) {
            on = Less(i, last)  step = Cast<to=1>(i) }>
          y = Add(x, steps) }"""
    ),
    "scan_along_other_axes": Case(
        """(float[2] first, float[2,n] a, float[n,2] b) => (last, all) {
          last, all = Scan(first, a, b) <
            num_scan_inputs=2, scan_input_axes=[-1,0], scan_input_directions=[1,0],
            scan_output_axes=[1], scan_output_directions=[1],
            body = s (float[2] old, float[2] p, float[2] q) => (float[2] new, float[2] item) {
              m = Mul(old, p)  new = Add(m, q)  item = Neg(new) }> }""",
        runs=each(n=[1, 4]),
    ),
    "sequence_edits": Case(
        """(float[5,n] x) => (y, length, item)
           <int64 two = {2}, int64 last = {-1}, int64 one = {1}> {
          parts = SplitToSequence(x, two)  item = SequenceAt(parts, last)
          fewer = SequenceErase(parts, one)  more = SequenceInsert(fewer, x, last)
          length = SequenceLength(more)  y = ConcatFromSequence<axis=0>(more) }"""
    ),
    "functions_pass_attributes_down": Case(
        f"""(float[n,4] x) => (a, b) {{ a = local.Outer<slope=0.3>(x)  b = local.Leak(x) }}
        {LOCAL} Outer <slope> (x) => (y) {{ t = local.Leak<leak: float = @slope>(x)  y = Neg(t) }}
        {LOCAL} Leak <leak: float = 0.7> (x) => (y) {{ y = LeakyRelu<alpha: float = @leak>(x) }}"""
    ),
    "function_without_its_optional_input": Case(
        f"""(float[6] x) => (y) <float low = {{0}}> {{ y = local.Bound(x, low) }}
        {LOCAL} Bound (x, low, high) => (y) {{ y = Clip(x, low, high) }}"""
    ),
}

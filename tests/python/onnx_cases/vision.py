"""Operators that sample, pool and rebuild pictures."""

import numpy as np

from onnx_cases.case import Case, each

RANDOM = np.random.default_rng(4)


def grid_samples(mode, opset=20):
    forms = [
        f'GridSample<mode="{mode}", padding_mode="{padding}", align_corners={align}>(x, grid)'
        for padding in ("zeros", "border", "reflection")
        for align in (0, 1)
    ]
    names = "abcdef"
    nodes = "  ".join(f"{name} = {form}" for name, form in zip(names, forms, strict=True))
    return Case(
        f"(float[n,3,h,5] x, float[n,g,7,2] grid) => ({', '.join(names)}) {{ {nodes} }}",
        opset,
        each(n=[2, 1, 1], h=[4, 2, 3], g=[6, 3, 0]),
    )


def regions(count):
    """Some reach beyond the picture, and some are thinner than a pixel."""
    corners = RANDOM.uniform(-6, 22, (count, 2))
    return np.hstack([corners, corners + RANDOM.exponential(9, (count, 2))])


def roi_align(attributes, opset=16):
    counts = [25, 1, 0]
    return Case(
        f"""(float[2,5,h,11] x, float[r,4] rois, int64[r] pictures) => (y) {{
          y = RoiAlign<output_height=3, output_width=2, spatial_scale=0.5, {attributes}>(
            x, rois, pictures) }}""",
        opset,
        each(
            h=[9, 1, 4],
            rois=[regions(count) for count in counts],
            pictures=[np.arange(count) % 2 for count in counts],
        ),
    )


def max_pool(shape, attributes):
    """Small integers, for ties."""
    return Case(
        f"""(int64[{shape}] whole) => (y, indices) {{
          x = Cast<to=1>(whole)  y, indices = MaxPool<{attributes}>(x) }}""",
        runs=each(n=[6, 9]),
    )


def resize(attributes, operands, runs):
    return Case(
        f"""(float[1,2,h,9] x, float[8] roi, int64[4] sizes) => (y) {{
          y = Resize<{attributes}>(x, {operands}) }}""",
        runs=runs,
    )


SHRINKING = each(h=[8, 1200, 5], sizes=[[1, 2, 3, 4], [1, 2, 2, 9], [1, 2, 7, 2]])
# Against the specification, ONNX Runtime does not crop an axis that keeps its size.
CROPS = each(
    h=[8, 4],
    roi=[[0, 0, 0.1, -0.3, 1, 1, 1.3, 0.8], [0, 0, 0.25, 0.9, 1, 1, 0.65, 0.2]],
    sizes=[[1, 2, 6, 5], [1, 2, 1, 7]],
)
CROPPING = 'coordinate_transformation_mode="tf_crop_and_resize", extrapolation_value=7.0'

#: These need nothing of the host.
FORMULAS = {
    "grid_sample_linear_in_opset_16": grid_samples("bilinear", 16),
    "grid_sample_nearest": grid_samples("nearest"),
    "grid_sample_cubic": grid_samples("cubic"),
    "grid_sample_of_a_volume": Case(
        "(float[2,2,n,4,3] x, float[2,2,3,n,3] grid) => (y) { y = GridSample(x, grid) }"
    ),
    "spatial_transformer": Case(
        """(float[n,2,h,5] x, float[n,2,3] theta) => (y, corners) {
          size = Shape(x)  grid = AffineGrid(theta, size)  y = GridSample(x, grid)
          corners = AffineGrid<align_corners=1>(theta, size) }""",
        runs=each(n=[2, 1], h=[4, 7]),
    ),
    "deformable_conv": Case(
        """(float[n,4,h,5] x, float[6,2,2,3] w, float[n,24,o,3] offset, float[6] b,
            float[n,12,o,3] mask) => (y) {
          y = DeformConv<group=2, offset_group=2, strides=[1,2], dilations=[2,1], pads=[1,1,0,1]>(
            x, w, offset, b, mask) }""",
        22,
        each(n=[2, 1], h=[4, 6], o=[3, 5]),
    ),
    "lp_pool_with_partial_windows": Case(
        """(float[1,2,n,6] x) => (y) {
          y = LpPool<kernel_shape=[3,3], strides=[2,2], pads=[1,0,0,0], ceil_mode=1, p=3>(x) }""",
        runs=each(n=[5, 6]),
    ),
}

CASES = FORMULAS | {
    "roi_align_adaptive": roi_align("sampling_ratio=0"),
    "roi_align_in_opset_10": roi_align("sampling_ratio=2", 10),
    "roi_align_maximum": roi_align('mode="max", sampling_ratio=3'),
    "roi_align_adaptive_maximum": roi_align('mode="max"'),
    "max_roi_pool": Case(
        """(float[2,3,9,11] x, float[r,5] rois) => (y) {
          y = MaxRoiPool<pooled_shape=[3,2], spatial_scale=0.5>(x, rois) }""",
        runs=each(rois=[np.c_[np.arange(30) % 2, regions(30)], [[1, 1, 3, 5, 9]]]),
    ),
    "max_pool_indices": max_pool("2,2,n,7", "kernel_shape=[3,2], strides=[2,1], pads=[1,1,2,0]"),
    "max_pool_indices_dilated": max_pool(
        "2,2,n", "kernel_shape=[3], strides=[2], dilations=[2], pads=[1,2], ceil_mode=1"
    ),
    "max_pool_indices_by_columns": max_pool("2,2,n,3,4", "kernel_shape=[2,2,3], storage_order=1"),
    "unpooling_what_was_pooled": Case(
        """(float[2,3,h,6] x) => (y) {
          p, i = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)
          y = MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(p, i) }""",
        9,
        each(h=[4, 8]),
    ),
    "folding_overlapping_blocks": Case(
        """(float[2,18,l] x, int64[2] image) => (y) <int64[2] block = {2, 3}> {
          y = Col2Im<strides=[1,2], dilations=[2,1], pads=[1,0,0,2]>(x, image, block) }""",
        runs=each(l=[9, 10], image=[[4, 5], [6, 3]]),
    ),
    "antialias_linear": resize('mode="linear", antialias=1', ", , sizes", SHRINKING),
    "antialias_cubic": resize(
        'mode="cubic", antialias=1, exclude_outside=1', ", , sizes", SHRINKING
    ),
    "crop_and_resize_linear": resize(f'mode="linear", {CROPPING}', "roi, , sizes", CROPS),
    "crop_and_resize_nearest": resize(CROPPING, "roi, , sizes", CROPS),
}

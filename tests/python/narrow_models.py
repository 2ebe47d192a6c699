"""Small models with weights of 16 bits or fewer. The golden binary was made of `every_layout`."""

import ml_dtypes
import numpy as np
import onnx

from small_models import parse


def pattern(*shape, low=-128, high=128):
    """Whole numbers that no release of NumPy can change."""
    index = np.arange(np.prod(shape)).reshape(shape)
    return (index * 7919 + index // 13) % (high - low) + low


def contributed(graph, **weights):
    model = parse(graph, **weights)
    model.opset_import[0].version = 21
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return model


def in_blocks(depth, columns, *, bits=4, block=32, accuracy=0, zero_points=False):
    blocks = -(-depth // block)
    weights = {
        "w": pattern(columns, blocks, block * bits // 8, low=0, high=256).astype(np.uint8),
        "s": (pattern(columns, blocks) / 1000).astype(np.float32),
    }
    if zero_points:
        weights["z"] = pattern(columns, -(-blocks * bits // 8), low=0, high=256).astype(np.uint8)
    return contributed(
        f"""(float[n,{depth}] x) => (float[n,{columns}] y) {{
            y = com.microsoft.MatMulNBits<K={depth}, N={columns}, bits={bits}, block_size={block},
                accuracy_level={accuracy}>(x, {", ".join(weights)})
        }}""",
        **weights,
    )


def every_layout():
    """All scales are powers of two, so only Winograd's convolution has to round."""
    return contributed(
        """(float[1,4,4,4] x) => (float[1,6,4,4] bytes, float[1,260] packed, float[1,17] nibbles,
                                  float[1,260] halves, float[1,9] rounded, float[1,16,390] sound) {
            q = QuantizeLinear(x, step, middle)
            d = DequantizeLinear(q, step, middle)
            filters = DequantizeLinear(w8, small)
            sums = Conv<pads=[1,1,1,1]>(d, filters)
            r = QuantizeLinear(sums, step, middle)
            bytes = DequantizeLinear(r, step, middle)
            flat = Flatten(x)
            packed = com.microsoft.MatMulNBits<K=64, N=260, bits=4, block_size=32>(flat, w4, s4, z4)
            matrix = DequantizeLinear<axis=0, block_size=16>(wn, sn)
            nibbles = MatMul(flat, matrix)
            wide = Cast<to=1>(w16)
            halves = MatMul(flat, wide)
            rounded = MatMul(flat, w32)
            short = Reshape(x, shape)
            long = Tile(short, repeats)
            sound = Conv(long, line)
        }""",
        step=np.float32(1 / 32),
        middle=np.uint8(128),
        small=np.float32(1 / 512),
        w8=pattern(6, 4, 3, 3, low=-63, high=64).astype(np.int8),
        w4=pattern(260, 2, 16, low=0, high=256).astype(np.uint8),
        s4=(2.0 ** pattern(260, 2, low=-8, high=-4)).astype(np.float32),
        z4=pattern(260, 1, low=0, high=256).astype(np.uint8),
        wn=pattern(64, 17, low=-8, high=8).astype(np.int8),
        sn=(2.0 ** pattern(4, 17, low=-8, high=-4)).astype(np.float32),
        w16=(pattern(64, 260) / 256).astype(ml_dtypes.bfloat16),
        shape=np.array([1, 16, 4]),
        repeats=np.array([1, 1, 100]),
        line=(pattern(16, 16, 11) / 4096).astype(np.float32),
        w32=(pattern(64, 9) / 256).astype(np.float32),
    )


EVERY_LAYOUT_INPUT = {"x": (pattern(1, 4, 4, 4) / 64).astype(np.float32)}

"""The most arithmetic and memory traffic that each device was seen to manage."""

import functools
import platform
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sprat import _core, vulkan
from sprat._cli import terminal

# From a first-level cache to beyond most last-level ones.
_BLOCK_SIZES = [1 << power for power in range(14, 27, 2)]

_SHADER_START = """#version 450
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer In { vec4 xs[]; };
layout(binding = 1) writeonly buffer Out { vec4 y; };
layout(push_constant) uniform Sizes { uint rounds; uint mask; };
"""
_ARITHMETIC = """void main() {
  vec4 x = xs[gl_GlobalInvocationID.x & mask];
  vec4 a = x, b = x + 1, c = x + 2, d = x + 3;
  for (uint i = 0; i < rounds; ++i) { ROUND }
  if (a + b + c + d == vec4(-1)) y = a;
}""".replace("ROUND", "a = fma(a, x, x); b = fma(b, x, x); c = fma(c, x, x); d = fma(d, x, x);" * 8)
_FLOPS_PER_ROUND = 8 * 4 * 4 * 2
_READING = """void main() {
  vec4 sum = vec4(0);
  uint first = gl_WorkGroupID.x * rounds * 128 + gl_LocalInvocationID.x;
  for (uint i = 0; i < rounds; ++i) sum += xs[(first + i * 128) & mask];
  if (sum == vec4(-1)) y = sum;
}"""
_BYTES_PER_ROUND = 16
_GROUP_SIZE = 128
_ROUNDS = 256
_MOST_GROUPS = 65535  # All that Vulkan promises.
_GPU_TRIAL_SECONDS = 0.01  # Long beside a submission.


@dataclass(frozen=True)
class Limits:
    #: In float32.
    gflops: float
    #: GB/s by the bytes of the data, since caches are faster.
    bandwidths: dict[int, float]

    def least_seconds(self, flops: int, moved: int, runs: int) -> tuple[float, float]:
        """What the arithmetic alone would take, and the memory traffic alone."""
        return flops / self.gflops / 1e9, moved / self.bandwidths[_block_for(moved // runs)] / 1e9


def measure_limits(configuration: str, threads: int, step_bytes: Iterable[int]) -> Limits | None:
    """For steps that touch so many bytes. None for an NPU, and for the plain loops."""
    blocks = tuple(sorted(set(map(_block_for, step_bytes))))
    kind = configuration.partition(":")[0]
    if kind == "cpu":
        return _cpu_limits(threads, blocks)
    return _gpu_limits(configuration, blocks) if kind == "vulkan" else None


def emulator_of(configuration: str) -> str | None:
    """What stands in for the device, if anything does."""
    kind = configuration.partition(":")[0]
    if kind == "vulkan" and (adapter := vulkan.Device(configuration).adapter)["kind"] == "software":
        return f"the software driver {adapter['name']}"
    return "Qualcomm's emulator" if kind == "qnn" and platform.machine() == "x86_64" else None


def _block_for(moved: int) -> int:
    return max((size for size in _BLOCK_SIZES if size <= moved), default=_BLOCK_SIZES[0])


@functools.cache
def _cpu_limits(threads: int, blocks: Sequence[int]) -> Limits:
    bandwidths = _core.measure_bandwidths(threads, list(blocks))
    return Limits(_core.measure_peak_gflops(threads), dict(zip(blocks, bandwidths, strict=True)))


@functools.cache
def _gpu_limits(configuration: str, blocks: Sequence[int]) -> Limits | None:
    try:
        gpu = vulkan.Device(configuration)
        gflops = _FLOPS_PER_ROUND * _rounds_per_nanosecond(gpu, _ARITHMETIC, _BLOCK_SIZES[0])
        rates = {
            size: _BYTES_PER_ROUND * _rounds_per_nanosecond(gpu, _READING, size) for size in blocks
        }
    except _core.Error as error:
        terminal.note(f"cannot measure the limits of {configuration}: {error}")
        return None
    return Limits(gflops, rates)


def _rounds_per_nanosecond(gpu: vulkan.Device, shader: str, block: int) -> float:
    data = gpu.upload(np.full(block // 4, 0.5, np.float32))
    sizes = struct.pack("<2I", _ROUNDS, block // _BYTES_PER_ROUND - 1)

    def seconds_for(groups: int) -> float:
        with gpu.run() as run:
            run.enqueue(
                _SHADER_START + shader, [data], shape=4, groups=groups, push_constants=sizes
            )
        return run.statistics["device_seconds"]

    # Enough to read all of the block.
    groups = max(1, block // (_BYTES_PER_ROUND * _ROUNDS * _GROUP_SIZE))
    seconds_for(1)  # A driver may compile it only now.
    while groups < _MOST_GROUPS and min(map(seconds_for, [groups] * 2)) < _GPU_TRIAL_SECONDS:
        groups = min(4 * groups, _MOST_GROUPS)
    return groups * _GROUP_SIZE * _ROUNDS / min(map(seconds_for, [groups] * 3)) / 1e9

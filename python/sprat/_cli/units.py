"""Figures as a person reads them."""

from collections.abc import Sequence


def duration(seconds: float) -> str:
    return _scaled(seconds * 1e6, 1000, ("us", "ms", "s"))


def byte_size(count: int) -> str:
    return _scaled(count, 1024, ("B", "KiB", "MiB", "GiB"))


def operation_count(flops: int) -> str:
    return _scaled(flops, 1000, ("FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


def _scaled(value: float, step: int, units: Sequence[str]) -> str:
    index = 0
    while value >= step and index + 1 < len(units):
        value /= step
        index += 1
    return f"{value:.0f} {units[index]}" if value >= 100 else f"{value:.3g} {units[index]}"

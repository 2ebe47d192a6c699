"""Seeded stand-ins for inputs that the user did not give."""

import math

import numpy as np

from sprat._cli import terminal
from sprat._cli.dynamic_sizes import DynamicSizes
from sprat._element_types import Array, is_float
from sprat._errors import refusal
from sprat._tensor_spec import TensorSpec, type_text

_OPEN_SIZE = 1


def random_input(spec: TensorSpec, sizes: DynamicSizes, seed: int) -> Array:
    """Floats are standard normal. Integers are 0 or 1, which suit masks and any table's indices."""
    declared = sizes.ranked_shape_of(spec)
    shape = tuple(_OPEN_SIZE if isinstance(size, str) else size for size in declared)
    # With the name in the seed, an input's values do not depend on which others were given.
    generator = np.random.default_rng([seed, *spec.name.encode()])
    try:
        if is_float(spec.dtype):
            values: Array = generator.standard_normal(shape, dtype=np.float32)
        else:
            values = generator.integers(0, 2, shape, dtype=np.uint8)
        array = values.astype(spec.dtype, copy=False)
    except (MemoryError, ValueError) as error:
        raise refusal(
            "out_of_memory",
            f'input "{spec.name}": {math.prod(shape):,} values do not fit in memory; '
            "give smaller sizes",
        ) from error

    assumed = dict.fromkeys(size for size in declared if isinstance(size, str))
    advice = f" (change with {' '.join(f'--size {name}=N' for name in assumed)})" if assumed else ""
    terminal.note(f"{spec.name}: random {type_text(spec.dtype, shape)}, seed {seed}{advice}")
    return array

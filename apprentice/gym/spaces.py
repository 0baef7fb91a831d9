"""The values of Gymnasium's finite spaces, and the hashable spellings that tables use for them."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from apprentice.labels import Labels, key

MAX_LISTED = 1_000_000
"""The most values of a space, other than `Discrete`, that are listed one by one."""


class Finite(spaces.Space[Any]):
    """A space of any hashable values."""

    def __init__(self, values: Iterable[Any]) -> None:
        super().__init__()
        self.values = tuple(values)
        self._labels = Labels(self.values, "value")

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        weights = probability if mask is None else mask
        chances = None if weights is None else weights / np.sum(weights)
        return self.values[self.np_random.choice(len(self.values), p=chances)]

    def contains(self, x: Any) -> bool:
        return self._labels.find(x) >= 0

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Finite) and self.values == other.values

    def __repr__(self) -> str:
        return f"Finite({len(self.values):,} values)"


def is_run(values: Sequence[Any]) -> bool:
    """Whether these distinct values are consecutive integers, in any order."""
    whole = all(type(value) is int for value in values)
    return whole and max(values) - min(values) + 1 == len(values)


def space_of(values: Sequence[Any]) -> spaces.Space[Any]:
    return spaces.Discrete(len(values), start=min(values)) if is_run(values) else Finite(values)


def labels_of(space: spaces.Space[Any], kind: str) -> Labels:
    """Every value of a space, with the last coordinate changing fastest."""
    return Labels(_values(space, kind), kind)


def member(space: spaces.Space[Any], spelling: Any) -> Any:
    """The value that a table's key stands for, since arrays and dicts cannot be keys."""
    match space:
        case spaces.Discrete():
            return key(spelling)
        case spaces.Tuple():
            return tuple(member(*part) for part in zip(space.spaces, spelling, strict=True))
        case spaces.Dict():
            if not isinstance(spelling, Mapping):
                named = all(
                    isinstance(part, tuple) and part[0] in space.spaces for part in spelling
                )
                spelling = dict(spelling if named else zip(space.keys(), spelling, strict=True))
            return {name: member(part, spelling[name]) for name, part in space.items()}
        case spaces.Box() | spaces.MultiDiscrete() | spaces.MultiBinary():
            return np.array(spelling, dtype=space.dtype).reshape(space.shape)
    return spelling


def _values(space: spaces.Space[Any], kind: str) -> Sequence[Any]:
    parts: list[Sequence[Any]]
    match space:
        case spaces.Discrete():
            return range(int(space.start), int(space.start + space.n))
        case Finite():
            return space.values
        case spaces.Tuple():
            parts = [_values(part, kind) for part in space.spaces]
        case spaces.Dict():
            parts = [_values(part, kind) for part in space.values()]
        case spaces.MultiBinary():
            parts = [range(2)] * math.prod(space.shape)
        case spaces.MultiDiscrete():
            parts = _ranges(space.start, space.start + space.nvec - 1)
        case spaces.Box() if space.dtype is not None and space.dtype.kind in "biu":
            parts = _ranges(space.low, space.high)
        case _:
            raise ValueError(
                f"The {kind}s of {space} cannot be listed. Use Discrete, MultiDiscrete, "
                "MultiBinary, an integer Box, or a Tuple or Dict of those."
            )
    sizes = (part.stop - part.start if isinstance(part, range) else len(part) for part in parts)
    if math.prod(sizes) > MAX_LISTED:
        raise ValueError(
            f"{space} has more {kind}s than the limit of {MAX_LISTED:,}. Narrow its bounds."
        )
    return [member(space, spelling) for spelling in itertools.product(*parts)]


def _ranges(low: np.ndarray, high: np.ndarray) -> list[Sequence[Any]]:
    return [range(int(a), int(b) + 1) for a, b in zip(low.flat, high.flat, strict=True)]

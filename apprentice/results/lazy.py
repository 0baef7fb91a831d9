"""A value that is worked out when it is first needed."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Lazy(Generic[T_co]):
    """Call it to get `function(*arguments)`. Unlike a closure, it can pass between processes."""

    def __init__(self, function: Callable[..., T_co], *arguments: Any) -> None:
        self._value: T_co
        self._job: tuple[Callable[..., T_co], tuple[Any, ...]] | None = function, arguments

    @staticmethod
    def of(value: T) -> "Lazy[T]":
        """One that is known already."""
        known: Lazy[T] = Lazy.__new__(Lazy)
        known._job, known._value = None, value
        return known

    def __call__(self) -> T_co:
        if self._job is not None:
            function, arguments = self._job
            self._value, self._job = function(*arguments), None
        return self._value

"""Groups of flags, so that a flag which several commands take is declared and read once.

A group is a dataclass whose fields are annotated as Typer's parameters are. A command takes it
as one parameter, and the user sees a flag for each field.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def with_groups(function: Callable[..., T]) -> Callable[..., T]:
    """The function, with the fields of each group as parameters in the group's place."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(function)
    def gathering(**arguments: Any) -> T:
        gathered = {}
        for name, group in groups.items():
            fields = inspect.signature(group).parameters
            gathered[name] = group(**{field: arguments.pop(field) for field in fields})
        return function(**arguments, **gathered)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    gathering.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gathering

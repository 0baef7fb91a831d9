"""What our environments share: numbered states and actions, two ways to render, and experts."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

AnyEnv = gym.Env[Any, Any]
Expert = Callable[[int], int]
FeatureFunction = Callable[[Any], dict[str, float]]
Image = NDArray[np.uint8]


class FiniteEnv(AnyEnv, ABC):
    """An endless task whose observation is the number of its state."""

    metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, states: int, actions: int, render_mode: str | None) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(f"render_mode is {render_mode!r}; use 'rgb_array', 'ansi' or None.")
        self.observation_space = gym.spaces.Discrete(states)
        self.action_space = gym.spaces.Discrete(actions)
        self.render_mode = render_mode
        self.state = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = self._start()
        return self.state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if action not in self.action_space:
            raise ValueError(f"There is no action {action!r}; choose from {self.action_space}.")
        self.state, reward = self._move(int(action))
        return self.state, reward, False, False, {}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return self._text() if self.render_mode == "ansi" else self._image()

    @abstractmethod
    def experts(self) -> dict[str, Expert]:
        """Scripted experts by name, the default first."""

    @abstractmethod
    def _start(self) -> int:
        """Draw the first state."""

    @abstractmethod
    def _move(self, action: int) -> tuple[int, float]:
        """Draw the next state and the reward."""

    @abstractmethod
    def _image(self) -> Image: ...

    @abstractmethod
    def _text(self) -> str: ...

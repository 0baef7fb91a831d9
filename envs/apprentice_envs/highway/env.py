"""The driving game as a Gymnasium environment with a table."""

from typing import ClassVar

import numpy as np

from apprentice_envs.finite import Expert, FiniteEnv, Image
from apprentice_envs.highway import drivers, names, render
from apprentice_envs.highway.rules import ACTIONS, ADVANCE, SCENES, STAY, Scene, successors

Outcome = tuple[float, int, float, bool]


class HighwayEnv(FiniteEnv):
    """Overtake one car after another on a road with three lanes, at ten steps a second.

    Actions 0, 1 and 2 stay, steer left and steer right, except that the first action of an episode
    chooses the speed for good: medium, slow or fast. The features belong to the state that a step
    leaves. `speed` is 0.5, 0.75 or 1; `collision` and `off_road` are 0 when that happens, and else
    0.5. The game has no true reward, so a step pays the mean of the three.
    """

    feature_names = ("speed", "collision", "off_road")
    meanings: ClassVar = {
        "speed": "0.5, 0.75 or 1 for each step at slow, medium or fast speed",
        "collision": "0.5 for each step with no collision",
        "off_road": "0.5 for each step on the road",
    }
    state_names = staticmethod(names.state)
    action_names = staticmethod(names.action)
    noop = STAY
    """What happens while a person at the keyboard presses nothing."""

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(len(SCENES), len(ACTIONS), render_mode)
        self.features = np.array(
            [(s.speed, 0 if s.colliding else 0.5, 0 if s.off_road else 0.5) for s in SCENES]
        )
        self.initial_state_distrib = np.eye(1, len(SCENES)).ravel()
        number = {scene: state for state, scene in enumerate(SCENES)}
        rewards = self.features.mean(axis=1).tolist()

        def outcomes(state: int, action: int) -> list[Outcome]:
            after = successors(SCENES[state], action)
            return [(1 / len(after), number[scene], rewards[state], False) for scene in after]

        self.P = {s: {a: outcomes(s, a) for a in ACTIONS} for s in range(len(SCENES))}
        self._distance = 0  # only for scrolling the road in pictures

    @staticmethod
    def decode(observation: int) -> Scene:
        """What an observation means: `.speed`, `.x`, `.lane`, `.y`, `.colliding`, `.off_road`."""
        if not 0 <= observation < len(SCENES):
            raise ValueError(
                f"There is no observation {observation}; they run from 0 to {len(SCENES) - 1}."
            )
        return SCENES[observation]

    def experts(self) -> dict[str, Expert]:
        """`fast` never steers. `bad` is slow, hits every car, and often leaves the road."""
        return {"fast": drivers.fast, "bad": drivers.bad}

    def _start(self) -> int:
        self._distance = 0
        return 0

    def _move(self, action: int) -> tuple[int, float]:
        outcomes = self.P[self.state][action]
        _, state, reward, _ = outcomes[self.np_random.integers(len(outcomes))]
        self._distance += ADVANCE[SCENES[state].speed]
        return state, reward

    def _image(self) -> Image:
        return render.image(SCENES[self.state], self._distance)

    def _text(self) -> str:
        return render.text(SCENES[self.state])

"""The rules of the driving game, in its own units. A car's x or lane is its right edge."""

from itertools import product
from typing import NamedTuple

SLOW, MEDIUM, FAST = 0.5, 0.75, 1.0
STAY, LEFT, RIGHT = ACTIONS = range(3)
GEAR = {STAY: MEDIUM, LEFT: SLOW, RIGHT: FAST}  # what the first action chooses
STEER = {STAY: 0, LEFT: -5, RIGHT: 5}
ADVANCE = {SLOW: 20, MEDIUM: 40, FAST: 80}  # how far we gain on the other car in a step
LANES = (140, 160, 180)
XS, YS = range(120, 201, 5), range(10, 191, 20)
CENTRE, WIDTH, LENGTH = 160, 20, 40
OUR_Y = 170  # A car's y is its rear, and y grows down the screen.


class Scene(NamedTuple):
    """A state: our `speed` (0.5, 0.75 or 1) and `x`, and the other car's `lane` and `y`.

    In the start state there is no other car yet, and `lane` and `y` are None.
    """

    speed: float
    x: int
    lane: int | None
    y: int | None

    @property
    def colliding(self) -> bool:
        """Whether the two cars overlap."""
        if self.lane is None or self.y is None:
            return False
        return abs(self.x - self.lane) < WIDTH and abs(self.y - OUR_Y) < LENGTH

    @property
    def off_road(self) -> bool:
        """Whether any of our car is on the verge."""
        return not LANES[0] <= self.x <= LANES[-1]


START = Scene(MEDIUM, CENTRE, None, None)
SCENES = (START, *map(Scene._make, product((SLOW, MEDIUM, FAST), XS, LANES, YS)))


def successors(scene: Scene, action: int) -> list[Scene]:
    """The scenes that can follow, all equally likely. A collision changes nothing."""
    if scene.y is None:
        return [Scene(GEAR[action], scene.x, lane, YS[0]) for lane in LANES]
    x = min(max(scene.x + STEER[action], XS[0]), XS[-1])
    y = scene.y + ADVANCE[scene.speed]
    if y > YS[-1]:
        return [Scene(scene.speed, x, lane, YS[0]) for lane in LANES]
    return [Scene(scene.speed, x, scene.lane, y)]

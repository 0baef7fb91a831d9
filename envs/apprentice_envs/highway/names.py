"""The driving game's states and actions in words."""

from apprentice_envs.highway.rules import FAST, GEAR, LANES, MEDIUM, OUR_Y, SCENES, SLOW

SPEEDS = {SLOW: "slow", MEDIUM: "medium", FAST: "fast"}
LANE_NAMES = dict(zip(LANES, ("left", "middle", "right"), strict=True))
STEERING = ("keep straight", "steer left", "steer right")


def state(observation: int) -> str:
    speed, x, lane, y = SCENES[observation]
    if lane is None or y is None:
        return "at the start"
    nearest = min(LANES, key=lambda lane: abs(lane - x))
    place = f"the {LANE_NAMES[nearest]} lane"
    if x == nearest:
        place = f"in {place}"
    else:
        place = f"{abs(x - nearest)} {'left' if x < nearest else 'right'} of {place}"
    gap = "alongside" if y == OUR_Y else f"{abs(OUR_Y - y)} {'ahead' if y < OUR_Y else 'behind'}"
    return f"{SPEEDS[speed]}, {place}, a car {gap} in the {LANE_NAMES[lane]} lane"


def action(number: int, observation: int | None = None) -> str:
    if observation is not None and SCENES[observation].y is None:
        return f"drive at {SPEEDS[GEAR[number]]} speed"
    return STEERING[number]

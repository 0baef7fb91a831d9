"""Scripted drivers. Their first action chooses the speed, and the rest steer."""

from apprentice_envs.highway.rules import LEFT, RIGHT, SCENES, STAY

# By the other car's lane, an x that hits it, from the verge where that can be done.
AIM = {140: 135, 160: 160, 180: 185}


def fast(observation: int) -> int:
    """Drive fast, and never steer."""
    return RIGHT if SCENES[observation].lane is None else STAY


def bad(observation: int) -> int:
    """Drive slowly and hit every car, leaving the road for those in the outer lanes."""
    scene = SCENES[observation]
    if scene.lane is None or scene.x > AIM[scene.lane]:
        return LEFT
    return RIGHT if scene.x < AIM[scene.lane] else STAY

"""Pictures of the driving game from above, with our car near the bottom, heading up."""

import numpy as np

from apprentice_envs.canvas import Colour, box, disc
from apprentice_envs.finite import Image
from apprentice_envs.highway.names import SPEEDS
from apprentice_envs.highway.rules import LANES, LENGTH, OUR_Y, WIDTH, XS, Scene

SCALE = 2  # pixels to one unit of the game
VIEW_LEFT, VIEW_WIDTH, VIEW_HEIGHT = 82, 136, 200
ROAD_LEFT, ROAD_RIGHT = LANES[0] - WIDTH, LANES[-1]
# Trees repeat after PERIOD units, and dashes twice as often. Scrolling by more than half a repeat
# in one frame would make them seem to run backwards.
PERIOD, SCROLL = 100, 0.25

GRASS, TREE, CROWN = (139, 186, 116), (62, 124, 78), (88, 152, 92)
ASPHALT, PAINT, GLASS, BLACK = (66, 71, 82), (238, 238, 230), (30, 41, 59), (0, 0, 0)
OURS, THEIRS, LAMP = (66, 153, 245), (226, 229, 235), (255, 244, 184)
CRASH, DUST = (239, 68, 56), (250, 190, 60)


def image(scene: Scene, distance: int) -> Image:
    """A picture 400 high and 272 wide. Our car glows red in a collision, amber off the road."""
    picture = np.full((SCALE * VIEW_HEIGHT, SCALE * VIEW_WIDTH, 3), GRASS, dtype=np.uint8)
    road(picture, SCROLL * distance % PERIOD)
    x, y = scene.x - WIDTH / 2, OUR_Y - LENGTH / 2
    if scene.colliding or scene.off_road:
        for reach in (16, 11, 6):
            glow = CRASH if scene.colliding else DUST
            paint(picture, x, y, WIDTH + reach, LENGTH + reach, glow, 5 + reach / 2, 0.35)
    if scene.lane is not None and scene.y is not None:
        car(picture, scene.lane - WIDTH / 2, scene.y - LENGTH / 2, THEIRS)
    car(picture, x, y, OURS)
    return picture


def road(picture: Image, shift: float) -> None:
    """Paint the road and the trees, moved down by `shift`."""
    middle = (ROAD_LEFT + ROAD_RIGHT) / 2
    for width, colour in ((3, PAINT), (0, ASPHALT)):
        paint(picture, middle, 0, ROAD_RIGHT - ROAD_LEFT + width, 2 * VIEW_HEIGHT, colour)
    for top in range(-2 * PERIOD, VIEW_HEIGHT + PERIOD, PERIOD):
        y = top + shift
        for lane in LANES[:-1]:
            for dash in (0, PERIOD / 2):
                paint(picture, lane, y + dash, 1, 22, PAINT)
        for x, down, radius in ((91, 10, 8), (93, 62, 5), (209, 40, 8), (207, 85, 5)):
            for offset, size, colour in ((0, 1, TREE), (-1.5, 0.65, CROWN)):
                disc(picture, pixel(x + offset, y + down + offset), SCALE * radius * size, colour)


def car(picture: Image, x: float, y: float, colour: Colour) -> None:
    """Paint a car whose middle is at (x, y)."""
    paint(picture, x + 1, y + 1.5, WIDTH - 2, LENGTH, BLACK, 6, 0.25)
    for axle in (-11, 12):
        paint(picture, x, y + axle, WIDTH, 7, GLASS, 1.5)
    paint(picture, x, y, WIDTH - 2, LENGTH, colour, 6)
    paint(picture, x, y + 2.5, 14.5, 24, GLASS, 4)
    paint(picture, x, y + 3.5, 12, 13, colour, 2)
    for side in (-5, 5):
        paint(picture, x + side, y - 17.5, 3.5, 2, LAMP, 1)
        paint(picture, x + side, y + 18, 3.5, 1.5, CRASH, 0.7)


def paint(
    picture: Image,
    x: float,
    y: float,
    width: float,
    length: float,
    colour: Colour,
    radius: float = 0.0,
    opacity: float = 1.0,
) -> None:
    """Paint a rounded box, given in the game's units."""
    box(picture, pixel(x, y), (SCALE * width, SCALE * length), colour, SCALE * radius, opacity)


def pixel(x: float, y: float) -> tuple[float, float]:
    return SCALE * (x - VIEW_LEFT), SCALE * y


def text(scene: Scene) -> str:
    """Our car is `A`, the other `o`, their overlap `X` and the verge `:`, above a status line."""
    # The middle of each character, in the game's units.
    x, y = np.arange(XS[0] - WIDTH, XS[-1], 5) + 2.5, np.arange(0, VIEW_HEIGHT, 20)[:, None]
    marks = np.tile(np.where((x > ROAD_LEFT) & (x < ROAD_RIGHT), " ", ":"), (len(y), 1))
    for right, rear, mark in ((scene.lane, scene.y, "o"), (scene.x, OUR_Y, "A")):
        if right is not None and rear is not None:
            body = (abs(x - right + WIDTH / 2) < WIDTH / 2) & (y > rear - LENGTH) & (y < rear)
            marks[body] = np.where(marks[body] == "o", "X", mark)
    speed = SPEEDS[scene.speed]
    status = ["start" if scene.y is None else speed]
    status += ["collision"] * scene.colliding + ["off-road"] * scene.off_road
    return "\n".join([*map("".join, marks), ", ".join(status)]) + "\n"

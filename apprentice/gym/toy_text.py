"""Words for the states and actions of Gymnasium's FrozenLake, CliffWalking and Taxi."""

from functools import partial
from typing import Any

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

TILES = {b"S": "start", b"H": "hole", b"G": "goal"}
STANDS = ("Red", "Green", "Yellow", "Blue")
ABOARD = len(STANDS)


def names(base: Any) -> dict[str, Any]:
    """The attributes by which such an env would name them itself."""
    match base:
        case FrozenLakeEnv():
            tiles = np.asarray(base.desc).ravel().tolist()
            places = {cell: TILES[tile] for cell, tile in enumerate(tiles) if tile in TILES}
            states = partial(_cell, base.ncol, places)
            actions = ["go left", "go down", "go right", "go up"]
        case CliffWalkingEnv():
            places = {int(base.start_state_index): "start", int(base.nS) - 1: "goal"}
            states = partial(_cell, base.shape[1], places)
            actions = ["go up", "go right", "go down", "go left"]
        case TaxiEnv():
            states = partial(_taxi)
            actions = ["go south", "go north", "go east", "go west"]
            actions += ["pick up the passenger", "drop off the passenger"]
        case _:
            return {}
    return {"state_names": states, "action_names": actions}


def _cell(width: int, places: dict[int, str], state: int) -> str:
    row, column = divmod(state, width)
    name = f"row {row}, column {column}"
    return f"{name} ({places[state]})" if state in places else name


def _taxi(state: int) -> str:
    row, column, passenger, destination = np.unravel_index(state, (5, 5, ABOARD + 1, len(STANDS)))
    where = "aboard" if passenger == ABOARD else f"at {STANDS[passenger]}"
    return f"taxi at row {row}, column {column}, passenger {where}, bound for {STANDS[destination]}"

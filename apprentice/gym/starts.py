"""Whether an environment starts where its table says."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from apprentice.gym.base import TabularEnv
from apprentice.gym.checker import START, p_value_of
from apprentice.gym.old import original
from apprentice.gym.stepping import Env
from apprentice.gym.wrappers import FALSE_ALARM, twin_of
from apprentice.labels import key
from apprentice.mdp.model import MDP
from apprentice.wording import parameter

RESETS = 200
FAITHFUL = TabularEnv.reset, CliffWalkingEnv.reset, FrozenLakeEnv.reset, TaxiEnv.reset
"""These draw from the table itself."""


def check_start(env: Env, mdp: MDP) -> None:
    """Reset a copy of the env, and refuse a start distribution that its states contradict."""
    if getattr(type(original(env)), "reset", None) in FAITHFUL:
        return
    seen: Counter[tuple[int, float]] = Counter()
    for name, times in Counter(map(key, _starts(twin_of(env)))).items():
        if (state := mdp.states.find(name)) < 0:
            return  # the observations are not the table's states, so they cannot tell
        if not mdp.start[state]:
            raise _contradicted(f"never starts in state {name!r}", times)
        seen[state, mdp.start[state]] = times
    if seen.total() == RESETS and p_value_of({START: seen}, 1)[0] < FALSE_ALARM:
        (state, chance), times = max(seen.items(), key=lambda item: item[1] - RESETS * item[0][1])
        claim = f"starts in state {mdp.states.show(state)} with probability {chance:.3g}"
        raise _contradicted(claim, times)


def _starts(twin: Env) -> Iterator[Any]:
    """The first observations. An env that is only a table has none."""
    try:
        for number in range(RESETS):
            observation, _ = twin.reset(seed=None if number else 0)
            yield observation
    except Exception:  # whatever an unwritten reset raises
        return


def _contradicted(claim: str, times: int) -> ValueError:
    return ValueError(
        f"The env's table says that it {claim}, but {times} of {RESETS} resets did. "
        f"Pass {parameter('start')}, as one state or a {{state: probability}} dict."
    )

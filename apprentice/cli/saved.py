"""A saved result, back in its env. The file is data: only what the user types is imported."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym

import apprentice as ap
from apprentice.cli.collections import installed, ready_features
from apprentice.cli.flags import FUNCTION
from apprentice.cli.names import function
from apprentice.gym.attributes import feature_function
from apprentice.gym.stepping import Env, play
from apprentice.mdp.features import FeatureFunction, Step, reward_features, tabulate

AGAIN = "A saved file never runs code, so name it again"


def load(path: Path, state: str | None) -> ap.Result:
    if not isinstance(result := ap.load(path, state=function(state, "--state")), ap.Result):
        raise ValueError(f"{path} holds no policy for an env. For a rule, use `choices apply`.")
    if state and result.policy.states.observe is None:
        raise ValueError(f"{path} was learned with no state function, so leave out --state.")
    if not state and result.policy.states.observe is not None:
        saved = _typed(result, "state") or FUNCTION
        raise ValueError(f"The policy needs its state function. {AGAIN}: --state {saved}")
    return result


def env_of(
    result: ap.Result, name: str | None, arguments: Mapping[str, Any], how: str
) -> tuple[str, dict[str, Any]]:
    """The env's name and arguments. The saved arguments apply only to the same env."""
    origin = result.origin
    saved = _typed(result, "env") or origin.get("env")
    if name is None:
        installed()
        if saved is None:
            raise ValueError(f"The file does not say which env it is for. Name one {how}.")
        if ":" in saved or (name := origin.get("env")) not in gym.registry:
            raise ValueError(f"The policy was learned in {saved!r}. {AGAIN} {how}.")
    if name.rpartition(":")[2] not in (str(saved).rpartition(":")[2], origin.get("env")):
        return name, dict(arguments)
    kept = {key: value for key, value in origin.get("kwargs", {}).items() if key != "render_mode"}
    if origin.get("max_episode_steps"):
        kept["max_episode_steps"] = origin["max_episode_steps"]
    return name, kept | dict(arguments)


def features_of(result: ap.Result, env: Env, name: str | None) -> tuple[FeatureFunction, list[str]]:
    """The function of a real step that gives the result's features, and any note on it."""
    if name is None and (saved := _typed(result, "features")):
        raise ValueError(f"The policy has its own features. {AGAIN}: --features {saved}")
    observe = result.policy.states.observe

    def on_states(scores: FeatureFunction) -> FeatureFunction:
        if observe is None:
            return scores
        return lambda s: scores(
            Step(observe(s.state), s.action, s.reward, observe(s.next_state), s.terminated)
        )

    given = function(name, "--features") or (None if observe else ready_features(env))
    candidates = [given] if name else [given, None, reward_features]
    first, found = next(next(play(env, result.policy, seed=0))), []
    for candidate in candidates:
        scores = on_states(feature_function(env, candidate))
        found.append(tabulate(scores, [first])[0])
        if set(found[-1]) == set(result.feature_names):
            note = (
                "The file does not say which feature function it used, so this is the env's own "
                "with the same names. If yours differs, pass --features."
            )
            return scores, [] if name or _typed(result, "env") else [note]
    raise ValueError(
        f"The policy's features are {list(result.feature_names)}, but {name or 'the env'} gives "
        f"{list(found[0])}. Pass --features with the function that it was learned with."
    )


def _typed(result: ap.Result, what: str) -> str | None:
    """What the user gave `apprentice learn`."""
    typed: str | None = result.origin.get("command_line", {}).get(what)
    return typed

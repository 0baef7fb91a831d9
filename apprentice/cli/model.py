"""The flags that say what the model is."""

import dataclasses
from contextlib import closing
from typing import Annotated, Any

import apprentice as ap
from apprentice.cli import flags
from apprentice.cli.collections import ready_features
from apprentice.cli.flags import option
from apprentice.cli.names import function, make_env
from apprentice.cli.terminal import typed_arguments
from apprentice.gym.explorer import MAX_STEPS


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelFlags:
    env: flags.EnvName
    discount: Annotated[float, option("X", "From 0 to 1, such as 0.99.")]
    horizon: Annotated[int | None, option("STEPS", "Plan for this many steps.")] = None
    env_arg: flags.EnvArgs = None
    features: flags.Features = None
    start: flags.Start = None
    explore: Annotated[
        int | None,
        option("STEPS", "Estimate the model from this many real steps.", min=1, max=MAX_STEPS),
    ] = None
    state: flags.State = None

    def build(self, seed: int) -> ap.MDP:
        """The model, whose origin says what was typed, and so which code it rests on."""
        mdp = self._of_env(seed)
        typed = {
            "arguments": list(typed_arguments.get()),
            "env": self.env,
            "env_args": self.env_arg,
            "features": self.features,
            "state": self.state,
        }
        return dataclasses.replace(mdp, origin={**mdp.origin, "command_line": typed})

    @property
    def timing(self) -> dict[str, Any]:
        return {"discount": self.discount, "horizon": self.horizon}

    def _of_env(self, seed: int) -> ap.MDP:
        if self.state and not self.explore:
            raise ValueError("--state is for an estimated model. Add --explore STEPS.")
        if self.start and self.explore:
            raise ValueError("--explore starts where the env does, so leave out --start.")
        with closing(make_env(self.env, flags.keywords(self.env_arg))) as env:
            features = function(self.features, "--features")
            if features is None and not self.state:
                features = ready_features(env)
            if self.explore:
                state = function(self.state, "--state")
                return ap.explore(
                    env, features, **self.timing, steps=self.explore, seed=seed, state=state
                )
            start = self.start and flags.value(self.start, "--start")
            return ap.from_gym(env, features, **self.timing, start=start)

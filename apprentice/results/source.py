"""The model and the recorded steps, which a file holds where they are smaller than the details.

With a horizon H, the stationary policy has H·S·A entries, and each frontier takes many passes over
them. The model is H times smaller, and a loaded result can work both out from it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from apprentice.demos.episodes import UNKNOWN
from apprentice.estimation.scoring import Scored
from apprentice.estimation.steps import Steps
from apprentice.mdp.features import FeatureTable
from apprentice.mdp.model import MDP, Sparse
from apprentice.mdp.policies import Mixture
from apprentice.stored import Store, Stored, require

LARGE = 2_000_000
"""A stationary policy with up to this many entries is always saved as it is."""


@dataclass(frozen=True, eq=False)
class Source:
    """All that the details are worked out from, but for the maps and the curve of changes."""

    mdp: MDP
    steps: Steps | None

    @classmethod
    def if_smaller(cls, mdp: MDP, steps: Steps | None) -> "Source | None":
        """None for an estimated model, whose details also rest on its counts."""
        if mdp.horizon is None or mdp.estimated:
            return None
        own = mdp.transitions.nnz + mdp.features.size + (len(steps.state) if steps else 0)
        return cls(mdp, steps) if mdp.horizon * mdp.allowed.size > max(own, LARGE) else None

    def put(self, store: Store) -> None:
        mdp, steps = self.mdp, self.steps
        _put_sparse(store, "source/transitions", mdp.transitions)
        if isinstance(mdp.features, np.ndarray):
            store.arrays["source/features"] = mdp.features
        else:
            _put_sparse(store, "source/features", mdp.features)
        store.arrays["source/start"], store.arrays["source/allowed"] = mdp.start, mdp.allowed
        if steps is not None:
            for name in ("state", "action", "last", "ended", "assumed", "stop"):
                store.arrays[f"source/steps/{name}"] = getattr(steps, name)

    @classmethod
    def get(
        cls, store: Store, names: tuple[str, ...], policy: Mixture, origin: Mapping[str, Any]
    ) -> "Source":
        """Every index is checked here, since the kernels check none."""
        n_states, horizon = len(policy.states), origin["horizon"]
        require(horizon is not None and horizon > 0, "horizon")
        allowed = store.array("source/allowed", Stored("states", "actions", holds="flags"))
        require(allowed.any(axis=1).all(), "source/allowed")
        transitions = _get_sparse(store, "source/transitions", "states", Stored("entries", least=0))
        require(transitions.shape[0] == allowed.size, "source/transitions")
        require(transitions.sum(axis=1).max() < 1 + 1e-6, "source/transitions")
        features: FeatureTable
        if "source/features" in store.arrays:
            features = store.array("source/features", Stored("places", "features"))
        else:
            features = _get_sparse(store, "source/features", "features", Stored("entries"))
        require(features.shape[0] in (n_states, allowed.size), "source/features")
        mdp = MDP(
            transitions=transitions,
            features=features,
            feature_names=names,
            start=store.array("source/start", Stored("states", holds="probabilities")),
            discount=float(origin["discount"]),
            horizon=horizon,
            allowed=allowed,
            states=policy.states,
            actions=policy.actions,
            origin=origin,
        )
        return cls(mdp, _steps(store, mdp, horizon) if store.has("source/steps") else None)


def _steps(store: Store, mdp: MDP, horizon: int) -> Steps:
    """Each is scored by its pair's expected features."""

    def array(name: str, stored: Stored) -> Any:
        return store.array(f"source/steps/{name}", stored)

    state = array("state", Stored("steps", below="states")).astype(np.intp)
    action = array("action", Stored(len(state), below="actions")).astype(np.intp)
    last = array("last", Stored("recorded", holds="counts")).astype(np.intp)
    lengths = np.diff(last, prepend=-1)
    require(lengths.sum() == len(state) and 0 < lengths.min() <= lengths.max() <= horizon, "last")
    episode = np.repeat(np.arange(len(last)), lengths)
    time = np.arange(len(state)) - (last + 1 - lengths)[episode]
    flags = Stored(len(last), holds="flags")
    stop = array("stop", Stored(len(last), least=UNKNOWN, most=mdp.n_states - 1)).astype(np.intp)
    rows = mdp.feature_rows(state * mdp.n_actions + action)
    scored = Scored(rows, sparse.eye_array(mdp.features.shape[0], format="csr"), mdp.features)
    ended, assumed = array("ended", flags), array("assumed", flags)
    return Steps(mdp, episode, time, state, action, last, ended, assumed, stop, scored)


def _put_sparse(store: Store, folder: str, matrix: Sparse) -> None:
    for name in ("data", "indices", "indptr"):
        store.arrays[f"{folder}/{name}"] = getattr(matrix, name)


def _get_sparse(store: Store, folder: str, columns: str, entries: Stored) -> Sparse:
    data = store.array(f"{folder}/data", entries)
    indices = store.array(f"{folder}/indices", Stored(len(data), below=columns))
    indptr = store.array(f"{folder}/indptr", Stored("offsets", holds="counts"))
    rising = (indptr[1:] >= indptr[:-1]).all()
    require(rising and indptr[0] == 0 and indptr[-1] == len(data), f"{folder}/indptr")
    return sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1, store.sizes[columns]))

"""A change of model: each action becomes a way of drawing a real action."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from apprentice.labels import Labels
from apprentice.mdp.model import MDP, Sparse
from apprentice.mdp.policies import Member, Randomised
from apprentice.mdp.validation import check_size, validated


@dataclass(frozen=True, eq=False)
class Options:
    """Any method solves `model` as it stands, and `real` turns the answer back into actions."""

    mdp: MDP
    choices: Sparse
    """(S·K, S·A). Row s·K + k is option k's distribution over the pairs of state s.

    It is empty where the state lacks that option.
    """

    @cached_property
    def model(self) -> MDP:
        """The MDP whose actions are the options."""
        mdp, choices = self.mdp, self.choices
        width, features = choices.shape[0] // mdp.n_states, mdp.assumed_features
        check_size(mdp.n_states, width, int(np.diff(mdp.transitions.indptr)[choices.indices].sum()))
        transitions = sparse.csr_array(choices @ mdp.transitions)
        transitions.sort_indices()
        changed = MDP(
            transitions,
            features if features.shape[0] < mdp.allowed.size else choices @ features,
            mdp.feature_names,
            mdp.start,
            mdp.discount,
            mdp.horizon,
            np.diff(choices.indptr).reshape(-1, width) > 0,
            mdp.states,
            Labels(range(width), "option"),
            origin=mdp.origin,
        )
        return validated(changed)

    def real(self, policy: Member) -> Randomised:
        """The same behaviour, as probabilities of the real actions."""
        table: NDArray[np.float64] = policy.probabilities
        flat = table.reshape(-1, self.choices.shape[0]) @ self.choices
        return Randomised(
            flat.reshape(*table.shape[:-1], self.mdp.n_actions), self.mdp.states, self.mdp.actions
        )

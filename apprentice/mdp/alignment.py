"""Any policy or table that a user gives, checked and put in a model's numbering."""

import numpy as np
from numpy.typing import ArrayLike

from apprentice.mdp.model import MDP
from apprentice.mdp.policies import Deterministic, Member, Mixture, Policy, Randomised
from apprentice.mdp.validation import ROUNDING, reachable


def as_mixture(mdp: MDP, policy: Policy | ArrayLike) -> Mixture:
    """The policy as a mixture over the model's own states and actions, using allowed pairs only."""
    if isinstance(policy, Mixture):
        members, weights = policy.members, policy.weights
    elif isinstance(policy, Deterministic | Randomised):
        members, weights = (policy,), np.ones(1)
    else:
        members, weights = (_from_table(mdp, policy),), np.ones(1)
    return Mixture([_checked(mdp, _renumbered(mdp, member)) for member in members], weights)


def _from_table(mdp: MDP, given: object) -> Member:
    table, shape = np.asarray(given), mdp.allowed.shape
    if table.dtype.kind not in "biuf":
        raise TypeError(
            f"Expected a policy or a table of numbers, not {type(given).__name__}. For a "
            "deterministic function, pass its action's number in each state."
        )
    if table.shape == shape[:1] and np.isin(table, range(mdp.n_actions)).all():
        return Deterministic(table, mdp.states, mdp.actions)
    if table.shape not in (shape, (mdp.horizon, *shape)):
        raise ValueError(
            f"A policy's table must be (S, A) = {shape} probabilities, or an action from 0 to "
            f"{mdp.n_actions - 1} for each state. This one has shape {table.shape}."
        )
    sums = table.sum(axis=-1, keepdims=True, dtype=np.float64)
    sound = (abs(sums[..., 0] - 1) <= ROUNDING) & (table >= 0).all(axis=-1)
    if not sound.all():
        place = np.unravel_index(sound.argmin(), sound.shape)
        raise ValueError(
            f"The policy's row for state {mdp.states.show(place[-1])} is {table[place]}. "
            "Each row must hold probabilities that sum to 1."
        )
    return Randomised(table / sums, mdp.states, mdp.actions)


def _renumbered(mdp: MDP, policy: Member) -> Member:
    """A policy from another model of the same environment, such as an estimated one."""
    if policy.states.same_as(mdp.states) and policy.actions.same_as(mdp.actions):
        return policy
    rows = np.array([policy.states.find(state) for state in mdp.states])
    if policy.states.default is not None:
        rows[rows < 0] = policy.states.default
    elif (missing := (rows < 0) & reachable(mdp)).any():
        raise ValueError(
            f"The policy knows no state {mdp.states.show(missing.argmax())}, which this model "
            "can reach. Was it learned in another environment?"
        )
    table = np.zeros((*policy.probabilities.shape[:-2], *mdp.allowed.shape))
    table[..., [mdp.actions.index(a) for a in policy.actions]] = policy.probabilities[..., rows, :]
    return Randomised(table, mdp.states, mdp.actions)


def _checked(mdp: MDP, policy: Member) -> Member:
    if policy.horizon not in (None, mdp.horizon):
        raise ValueError(
            f"The policy was made for a horizon of {policy.horizon} steps, but the model's "
            f"horizon is {mdp.horizon}. Build the model with horizon={policy.horizon}."
        )
    if not mdp.allowed.all():
        used = policy.probabilities.reshape(-1, *mdp.allowed.shape).any(axis=0)
        if (forbidden := used & ~mdp.allowed & reachable(mdp)[:, None]).any():
            raise ValueError(
                f"The policy takes a forbidden action: {mdp.show_pair(forbidden.argmax())}. "
                "Give forbidden actions probability 0."
            )
    return policy

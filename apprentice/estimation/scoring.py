"""The features of recorded steps, given all that was recorded of their outcomes."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from apprentice.arrays import Indices, Mask, Matrix
from apprentice.demos.episodes import Demonstrations
from apprentice.estimation.matching import Match, Records
from apprentice.estimation.numbering import UNLISTED, observed
from apprentice.labels import Labels
from apprentice.mdp.features import Step, tabulate
from apprentice.mdp.model import MDP, Outcomes, Sparse
from apprentice.tables import joint


class Scored(NamedTuple):
    """Step i has the features `chances[kind[i]] @ features`."""

    kind: Indices
    """Steps that were recorded alike share a kind."""
    chances: Sparse
    """(kinds, outcomes): the probability of each outcome, given the record."""
    features: "Matrix | Sparse"
    """A row for each outcome."""


def score(
    mdp: MDP, demos: Demonstrations, arrival: Indices, records: Records, found: Match, ends: Mask
) -> Scored:
    """The steps in `ends` ended their episodes. `arrival` is each one's next state in `demos`."""
    if (outcomes := mdp.outcomes) is None:
        return Scored(records.kind, found.chances, mdp.features)
    # Each record makes two kinds: as it stands, and as an ending.
    kind = records.kind + len(records.pair) * ends
    chances = _normalised(sparse.vstack([found.chances, found.chances * outcomes.terminated]))
    # An estimated model lacks some outcomes, and none tells apart its endings in unlisted states.
    several = np.diff(found.chances.indptr) > 1
    alike = (records.next_state == UNLISTED) & several & records.whole
    (asked,) = np.nonzero((found.impossible | alike).take(records.kind))
    if not len(asked):
        return Scored(kind, chances, outcomes.features)
    new, features = _ask(mdp, outcomes, demos, asked, arrival[asked], ends[asked])
    kind[asked] = chances.shape[0] + new
    chances = sparse.csr_array(sparse.block_diag([chances, sparse.eye_array(len(features))]))
    return Scored(kind, chances, np.vstack([outcomes.features, features]))


def _normalised(chances: Sparse) -> Sparse:
    chances = sparse.csr_array(chances)
    chances.eliminate_zeros()
    chances.data /= np.repeat(chances.sum(axis=1), np.diff(chances.indptr))
    return chances


def _ask(
    mdp: MDP,
    outcomes: Outcomes,
    demos: Demonstrations,
    asked: Indices,
    arrival: Indices,
    ends: Mask,
) -> tuple[Indices, Matrix]:
    """Each `asked` step's row in a table that the feature function itself fills in."""
    state, action, reward = demos.state[asked], demos.action[asked], demos.reward[asked]
    kind, examples = joint([state, action, arrival, ends, *reward.T])
    steps = (
        Step(
            _own(mdp.states, demos.states[state[i]]),
            _own(mdp.actions, demos.actions[action[i]]),
            demos.step(asked[i]).reward,
            _own(mdp.states, demos.states[arrival[i]]),
            bool(ends[i]),
        )
        for i in examples
    )
    return kind, tabulate(outcomes.function, steps, mdp.feature_names)[1]


def _own(labels: Labels, recorded: Any) -> Any:
    """The value as the environment has it, where the model lists it."""
    value = observed(labels, recorded)
    return value if (number := labels.find(value)) < 0 else labels[number]

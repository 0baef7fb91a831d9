"""A result's fields in a file. docs/formats.md describes each, and `restore` reads them."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from apprentice import archive
from apprentice.mdp.policies import Deterministic
from apprentice.results.saved_labels import pack

if TYPE_CHECKING:
    from apprentice.results.result import Result

KIND = "result"


def save(result: "Result", path: archive.File) -> None:
    policy, estimate = result.policy, result.estimate
    # What can be refused comes before what takes time.
    data: dict[str, Any] = {
        "features": result.feature_names,
        "states": pack(policy.states),
        "actions": pack(policy.actions),
        "state_function": policy.states.observe is not None,
        "origin": as_data(result.origin, "the model's origin"),
        "method": result.method,
        "settings": as_data(result.settings, "the method's settings"),
        "converged": bool(result.converged),
        "notes": result.notes,
        "upper_bound": float(result.upper_bound),
    }
    details, evidence = result.details, result.evidence
    data["model"] = {
        "ends": bool(evidence.ends),
        "fixed_sum": bool(evidence.fixed_sum),
        "untried_pairs": evidence.untried_pairs,
        "untried_share": evidence.untried_share,
    }
    arrays: dict[str, Any] = {
        "expert": result.expert,
        "apprentice": result.apprentice,
        "units": result.units,
        "weights": result.weights,
        "history": result.history,
        "shortfall": result.shortfall,
        "policy/weights": policy.weights,
        "policy/shown": details.members.numbers,
        "policy/expectations": details.members.expectations,
        "policy/stationary": details.stationary.probabilities,
        "features/low": evidence.low,
        "features/high": evidence.high,
        "features/reach": evidence.reach,
        "features/twins": evidence.twins,
    }
    for i, member in enumerate(policy.members):
        table = member.choices if isinstance(member, Deterministic) else member.probabilities
        arrays[f"members/{i}"] = table

    data["episodes"] = None
    if estimate is not None and (departures := details.departures) is not None:
        data["episodes"] = {"cut": estimate.cut, "assumed": estimate.assumed}
        arrays |= {
            "episodes/scores": estimate.scores,
            "episodes/tail": estimate.tail,
            "episodes/ceilings": evidence.ceilings,
            "episodes/regrets": evidence.regrets,
            "episodes/best_tail": evidence.best_tail,
            "departures/states": departures.states,
            "departures/expert": departures.expert,
            "departures/apprentice": departures.apprentice,
        }
    if (maps := details.maps) is not None:
        arrays |= {"maps/visits": maps.visits, "maps/terminal": maps.terminal}
    data["frontiers"] = []
    for i, pair in enumerate(details.pairs):
        arrays[f"frontiers/{i}"], gap = details.frontier(pair)
        data["frontiers"].append({"features": pair, "gap": gap})
    archive.write(path, KIND, data, {name: a for name, a in arrays.items() if a is not None})


def as_data(values: Mapping[str, Any], what: str) -> dict[str, Any]:
    """The values as JSON gives them back."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        raise ValueError(f"Cannot save {value!r}, in {what}. Use numbers, text, lists and dicts.")

    return dict(json.loads(json.dumps(dict(values), default=plain)))

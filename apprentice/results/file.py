"""A result's parts in a file, and back. docs/formats.md describes each."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from apprentice import archive
from apprentice.estimation.measured import HELD_OUT, ROLLOUTS, Measured
from apprentice.game.criterion import Criterion
from apprentice.labels import Labels
from apprentice.mdp.policies import Deterministic, Member, Mixture, Randomised
from apprentice.results.changes import Changes
from apprentice.results.comparison import Comparison
from apprentice.results.details import (
    ChangeCurve,
    Departures,
    Details,
    Frontier,
    Maps,
    Members,
    Pair,
    blocks,
    grid_shape,
)
from apprentice.results.evidence import Evidence, FeatureFacts, Log, ModelFacts, TimeLimit
from apprentice.results.lazy import Lazy
from apprentice.results.run import Run
from apprentice.results.saved_words import Entry, with_words, words_in_states, words_of
from apprentice.results.source import Source
from apprentice.saved_labels import pack, unpack
from apprentice.stored import Store, Stored, as_json, require

KIND = "result"
REACHED = "policy/reached"
MOST_NAMED = 20_000
"""With up to this many pairs, a file has the words for every state."""
Parts = tuple[Mixture, Comparison, Details, dict[str, Any]]


def write(
    path: archive.File,
    policy: Mixture,
    comparison: Comparison,
    details: Details,
    origin: dict[str, Any],
) -> None:
    # What can be refused comes before what takes time.
    data = {
        "features": comparison.names,
        "states": pack(policy.states),
        "actions": pack(policy.actions),
        "state_function": policy.states.observe is not None,
        "origin": as_json(origin, "the model's origin"),
        "frontiers": [],
    }
    store = Store(data, {"expert": comparison.criterion.target, "policy/weights": policy.weights})
    store.put("", comparison.run)
    store.put("", comparison.criterion)
    for i, member in enumerate(policy.members):
        table = member.choices if isinstance(member, Deterministic) else member.probabilities
        store.arrays[f"members/{i}"] = table

    evidence = comparison.evidence
    parts = {
        "features": evidence.features,
        "model": evidence.model,
        "limit": evidence.limit,
        "measured": comparison.measured,
        "change_curve": None if comparison.run.changed is None else details.change_curve(),
        "maps": details.maps(),
    } | {_log_folder(i): log for i, log in enumerate(evidence.logs)}
    for folder, part in parts.items():
        store.put(folder, part)
    if details.source is None:
        _put_details(store, details)
    else:
        details.source.put(store)
    store.data["words"] = _words(policy.states, policy.actions, details)
    archive.write(path, KIND, store.data, store.arrays)


def _put_details(store: Store, details: Details) -> None:
    store.arrays["policy/stationary"] = details.stationary().probabilities
    if (reached := details.reached()) is not None:
        store.arrays[REACHED] = reached
    store.put("policy", details.members())
    store.put("changes", details.changes())
    store.put("departures", details.departures())
    for i, pair in enumerate(details.pairs()):
        if curve := details.frontier(pair):
            store.arrays[f"frontiers/{i}"] = curve.points
            if curve.rows is not None:
                store.arrays[f"frontiers/{i}/rows"] = curve.rows
            store.data["frontiers"].append({"features": pair, "gap": curve.gap})


def _words(states: Labels, actions: Labels, details: Details) -> dict[str, list[Entry]]:
    """In a large model, only for the states that a picture will name."""
    named: Sequence[int] = range(len(states))
    if details.source is None and len(states) * len(actions) > MOST_NAMED:
        departures = details.departures()
        named = departures.states.tolist() if departures else []
    return {
        "states": words_of(states, named),
        "actions": words_of(actions, range(len(actions))) + words_in_states(actions, states, named),
    }


def read(
    data: dict[str, Any],
    arrays: archive.Arrays,
    state: Callable[[Any], Any] | None,
    work_out: Callable[..., Details],
) -> Parts:
    """What `write` was given, with every field checked. `work_out` gives a source's details."""
    names, origin = tuple(data["features"]), dict(data["origin"])
    require(0 < len(names) == len({name for name in names if isinstance(name, str)}), "features")
    require({"env", "kwargs", "max_episode_steps"} <= origin.keys(), "origin")
    require(0 <= origin["discount"] <= 1, "discount")
    require(origin["horizon"] is None or type(origin["horizon"]) is int, "horizon")
    states = unpack(data["states"], "state", (state or _lost) if data["state_function"] else None)
    actions = unpack(data["actions"], "action")
    if words := data.get("words"):
        states = with_words(states, states, words["states"])
        actions = with_words(actions, states, words["actions"])
    sizes = {"features": len(names), "states": len(states), "actions": len(actions)}
    store = Store(data, dict(arrays), sizes)
    store.array("expert", Stored("features"))  # format 2 keeps it for other programs
    if "targets" not in arrays:
        _upgrade(store)

    policy = _mixture(store, states, actions, origin["horizon"])
    sizes |= {"members": len(policy.members), "experts": len(store.arrays["targets"])}
    if shape := grid_shape(origin):
        sizes["rows"], sizes["columns"] = blocks(shape)[1]
    comparison = _comparison(store, names)
    curve = Lazy.of(store.optional("change_curve", ChangeCurve))
    if store.has("source"):
        source = Source.get(store, names, policy, origin)
        details = work_out(source.mdp, policy, comparison, source.steps, curve, source)
    else:
        details = _get_details(store, policy, origin["horizon"], curve)
    maps = Lazy.of(store.optional("maps", Maps) if shape else None)
    return policy, comparison, replace(details, maps=maps, features=None), origin


def _get_details(
    store: Store, policy: Mixture, horizon: int | None, curve: Lazy[ChangeCurve | None]
) -> Details:
    stationary = _randomised(store, "policy/stationary", policy.states, policy.actions, horizon)
    reached = None
    if REACHED in store.arrays:
        reached = store.array(REACHED, Stored("states", holds="flags"))
    frontiers = _frontiers(store)
    return Details(
        stationary=Lazy.of(stationary),
        reached=Lazy.of(reached),
        changes=Lazy.of(store.optional("changes", Changes)),
        change_curve=curve,
        members=Lazy.of(store.get("policy", Members)),
        departures=Lazy.of(store.optional("departures", Departures)),
        maps=Lazy.of(None),
        pairs=Lazy.of(list(frontiers)),
        frontier=frontiers.get,
    )


def _upgrade(store: Store) -> None:
    """Format 1 has one expert, and names its estimator only among the settings."""
    store.arrays["targets"] = store.arrays["expert"][None]
    if store.data.get("episodes"):
        store.data["episodes"]["estimator"] = store.data["settings"]["estimator"]


def _comparison(store: Store, names: tuple[str, ...]) -> Comparison:
    run, measured = store.get("", Run), store.optional("measured", Measured)
    logs = tuple(store.optional(_log_folder(i), Log) for i in range(store.sizes["experts"]))
    require(run.settings["tol"] is None or 0 < run.settings["tol"] < math.inf, "tol")
    require((run.settings["expert"] == "demonstrations") == any(logs), "expert")
    require(measured is None or measured.source in (HELD_OUT, ROLLOUTS), "measured")
    evidence = Evidence(
        store.get("features", FeatureFacts),
        store.get("model", ModelFacts),
        logs,
        store.optional("limit", TimeLimit),
    )
    return Comparison(names, store.get("", Criterion), run, Lazy.of(evidence), measured)


def _mixture(store: Store, states: Labels, actions: Labels, horizon: int | None) -> Mixture:
    def member(name: str) -> Member:
        if store.arrays[name].dtype.kind == "f":
            return _randomised(store, name, states, actions, horizon)
        shape = _places(horizon, store.arrays[name].ndim)
        return Deterministic(store.array(name, Stored(*shape, below="actions")), states, actions)

    weights = store.array("policy/weights", Stored("members", holds="probabilities"))
    members = [member(f"members/{i}") for i in range(len(weights))]
    require(len({member.horizon for member in members}) == 1, "members")
    return Mixture(members, weights)


def _randomised(
    store: Store, name: str, states: Labels, actions: Labels, horizon: int | None
) -> Randomised:
    shape = *_places(horizon, store.arrays[name].ndim - 1), "actions"
    return Randomised(store.array(name, Stored(*shape, holds="probabilities")), states, actions)


def _places(horizon: int | None, axes: int) -> tuple[str | int, ...]:
    """In a model with a horizon, a policy may still ignore the time."""
    return (horizon, "states") if horizon and axes > 1 else ("states",)


def _frontiers(store: Store) -> dict[Pair, Frontier]:
    found, n = {}, store.sizes["features"]
    for i, entry in enumerate(store.data["frontiers"]):
        (x, y), points = entry["features"], store.array(f"frontiers/{i}", Stored("points", 2))
        require(type(x) is type(y) is int and 0 <= x < y < n, "frontiers")
        require(len(points) and 0 <= entry["gap"] < math.inf, "frontiers")
        name, shape = f"frontiers/{i}/rows", Stored(len(points), "features")
        rows = store.array(name, shape) if name in store.arrays else None
        found[x, y] = Frontier(points, float(entry["gap"]), rows)
    require(found or n == 1, "frontiers")
    return found


def _log_folder(expert: int) -> str:
    return f"episodes{expert}" if expert else "episodes"


def _lost(observation: Any) -> Any:
    raise ValueError(
        "This policy's model was built with a state function, which a file cannot hold. "
        "Give the same function again: ap.load(path, state=function)."
    )

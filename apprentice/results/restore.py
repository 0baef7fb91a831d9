"""A result from the fields that `save` wrote, each checked before it is used."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apprentice.archive import Arrays
from apprentice.estimation.estimate import ESTIMATORS, Estimate
from apprentice.labels import Labels
from apprentice.learning.frontier import Frontier
from apprentice.mdp.policies import Deterministic, Member, Mixture, Randomised
from apprentice.results.details import Departures, Members, Pair, Saved
from apprentice.results.evidence import Evidence
from apprentice.results.maps import Maps, blocks, grid_shape
from apprentice.results.result import Result
from apprentice.results.saved_labels import unpack

ANY = -1
"""In a shape, any length."""


def read_result(
    data: dict[str, Any], arrays: Arrays, state: Callable[[Any], Any] | None = None
) -> Result:
    read, names = _Checked(arrays), _texts(data["features"], "features")
    n, origin, settings = len(names), dict(data["origin"]), dict(data["settings"])
    _require(0 < n == len(set(names)), "features")
    _require({"env", "kwargs", "max_episode_steps"} <= origin.keys(), "origin")
    _require(0 <= origin["discount"] <= 1, "discount")
    _require(origin["horizon"] is None or _count(origin["horizon"], 1, math.inf), "horizon")
    _require(settings["tol"] is None or 0 < settings["tol"] < math.inf, "tol")
    sources = ("demonstrations",) if data["episodes"] else ("target", "none")
    _require(settings["expert"] in sources, "expert")
    _require(math.isfinite(data["upper_bound"]), "upper_bound")

    states = unpack(data["states"], "state", (state or _lost) if data["state_function"] else None)
    actions = unpack(data["actions"], "action")
    policy, stationary = _policies(read, states, actions, origin["horizon"])
    estimate = _estimate(read, data["episodes"], settings["estimator"], n)
    shown = read.indices("policy/shown", (ANY,), len(policy.members))
    _require(0 < len(shown) <= len(policy.members), "policy/shown")
    saved = Saved(
        stationary,
        Members(shown, read.numbers("policy/expectations", (len(shown), n))),
        None if estimate is None else _departures(read, len(states), len(actions)),
        _maps(read, origin, 1 + (estimate is not None), len(actions)),
        _frontiers(read, data["frontiers"], n),
    )
    return Result(
        feature_names=names,
        expert=read.numbers("expert", (n,)),
        apprentice=read.numbers("apprentice", (n,)),
        units=read.numbers("units", (n,), least=math.ulp(0)),
        upper_bound=float(data["upper_bound"]),
        policy=policy,
        weights=read.numbers("weights", (n,)),
        history=read.numbers("history", (ANY, 2), most=math.inf),
        converged=bool(data["converged"]),
        notes=_texts(data["notes"], "notes"),
        method=_texts([data["method"]], "method")[0],
        settings=settings,
        estimate=estimate,
        shortfall=read.numbers("shortfall", (n,), 0, math.inf) if "shortfall" in arrays else None,
        origin=origin,
        mdp=None,
        steps=None,
        gathered=_evidence(read, data["model"], estimate, n),
        saved=saved,
    )


class _Checked:
    LARGEST = float(np.finfo(np.float64).max)

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    def within(self, name: str, shape: tuple[int, ...], least: float, most: float) -> NDArray[Any]:
        array = self.arrays[name]
        if array.ndim != len(shape) or any(
            wanted not in (ANY, found) for wanted, found in zip(shape, array.shape, strict=True)
        ):
            raise ValueError(f"{name} has shape {array.shape}, not {shape}")
        _require(not array.size or least <= float(array.min()) <= float(array.max()) <= most, name)
        return array

    def numbers(
        self, name: str, shape: tuple[int, ...], least: float = -LARGEST, most: float = LARGEST
    ) -> NDArray[np.float64]:
        return self.within(name, shape, least, most).astype(np.float64, copy=False)

    def indices(self, name: str, shape: tuple[int, ...], count: int) -> NDArray[Any]:
        _require(self.arrays[name].dtype.kind in "iu", name)
        return self.within(name, shape, 0, count - 1)

    def probabilities(self, name: str, shape: tuple[int, ...]) -> NDArray[np.float64]:
        array = self.numbers(name, shape, 0)
        _require((abs(array.sum(axis=-1) - 1) < 1e-6).all(), name)
        return array


def _policies(
    read: _Checked, states: Labels, actions: Labels, horizon: int | None
) -> tuple[Mixture, Randomised]:
    def places(name: str, axes: int) -> tuple[int, ...]:
        """In a model with a horizon, a policy may still ignore the time."""
        timed = horizon is not None and read.arrays[name].ndim > axes
        return (horizon or 0, len(states)) if timed else (len(states),)

    def randomised(name: str) -> Randomised:
        table = read.probabilities(name, (*places(name, 2), len(actions)))
        return Randomised(table, states, actions)

    def member(name: str) -> Member:
        if read.arrays[name].dtype.kind == "f":
            return randomised(name)
        return Deterministic(read.indices(name, places(name, 1), len(actions)), states, actions)

    weights = read.probabilities("policy/weights", (ANY,))
    members = [member(f"members/{i}") for i in range(len(weights))]
    _require(len({member.horizon for member in members}) == 1, "members")
    return Mixture(members, weights), randomised("policy/stationary")


def _estimate(read: _Checked, episodes: Any, estimator: str, n: int) -> Estimate | None:
    if not episodes:
        return None
    scores, cut, assumed = (
        read.numbers("episodes/scores", (ANY, n)), episodes["cut"], episodes["assumed"],
    )  # fmt: skip
    m = len(scores)
    _require(m and _count(cut, 0, m) and _count(assumed, 0, m), "episodes")
    _require(estimator in ESTIMATORS, "estimator")
    return Estimate(estimator, scores, read.numbers("episodes/tail", (n,)), cut, assumed)


def _evidence(read: _Checked, model: Any, estimate: Estimate | None, n: int) -> Evidence:
    pairs, share = model["untried_pairs"], model["untried_share"]
    _require((pairs is None or 0 <= pairs <= 1) and 0 <= share <= 1 + 1e-9, "model")
    ceilings, regrets, best_tail = np.zeros(n), np.empty((0, n)), np.zeros(n)
    if estimate is not None:
        ceilings = read.numbers("episodes/ceilings", (n,), most=math.inf)
        regrets = read.numbers("episodes/regrets", estimate.scores.shape, 0)
        best_tail = read.numbers("episodes/best_tail", (n,))
    return Evidence(
        ceilings=ceilings,
        regrets=regrets,
        best_tail=best_tail,
        reach=read.numbers("features/reach", (n,), 0),
        low=read.numbers("features/low", (n,)),
        high=read.numbers("features/high", (n,)),
        twins=read.indices("features/twins", (n,), n),
        ends=bool(model["ends"]),
        fixed_sum=bool(model["fixed_sum"]),
        untried_pairs=pairs,
        untried_share=share,
    )


def _departures(read: _Checked, n_states: int, n_actions: int) -> Departures:
    states = read.indices("departures/states", (ANY,), n_states)
    expert, apprentice = (
        read.numbers(f"departures/{who}", (len(states), n_actions), 0)
        for who in ("expert", "apprentice")
    )
    _require(expert.any(axis=1).all(), "departures/expert")
    return Departures(states, expert, apprentice)


def _maps(read: _Checked, origin: Any, count: int, n_actions: int) -> Maps | None:
    if "maps/visits" not in read.arrays or (shape := grid_shape(origin)) is None:
        return None
    _, pooled = blocks(shape)
    visits = read.numbers("maps/visits", (count, *pooled, n_actions), 0).astype(np.float32)
    return Maps(visits, read.numbers("maps/terminal", pooled, 0, 1).astype(bool))


def _frontiers(read: _Checked, entries: Any, n: int) -> dict[Pair, Frontier]:
    found = {}
    for i, entry in enumerate(entries):
        (x, y), points = entry["features"], read.numbers(f"frontiers/{i}", (ANY, 2))
        _require(_count(x, 0, n - 1) and _count(y, x + 1, n - 1), "frontiers")
        _require(len(points) and 0 <= entry["gap"] < math.inf, "frontiers")
        found[x, y] = Frontier(points, float(entry["gap"]))
    _require(found or n == 1, "frontiers")
    return found


def _lost(observation: Any) -> Any:
    raise ValueError(
        "This policy's model was built with state=, a function that a file cannot hold. "
        "Give the same function again: ap.load(path, state=function)."
    )


def _count(value: Any, least: float, most: float) -> bool:
    return type(value) is int and least <= value <= most


def _texts(values: Any, name: str) -> tuple[str, ...]:
    _require(isinstance(values, list) and all(isinstance(text, str) for text in values), name)
    return tuple(values)


def _require(sound: object, name: str) -> None:
    if not sound:
        raise ValueError(f"{name} holds an impossible value")

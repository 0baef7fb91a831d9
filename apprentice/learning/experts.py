"""Who is to be beaten: one recording, one target, or several of either by name."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from apprentice.arrays import Matrix, Vector
from apprentice.demos.episodes import Demonstrations
from apprentice.demos.reading import read_demos
from apprentice.estimation.estimate import ESTIMATORS
from apprentice.estimation.logs.model import LogModel
from apprentice.learning.evidence import Sample
from apprentice.mdp.model import MDP
from apprentice.named import Named
from apprentice.wording import parameter


class Given(NamedTuple):
    target: Vector
    sample: Sample | None = None
    recording: Demonstrations | None = None


class Experts(NamedTuple):
    targets: Matrix
    samples: list[Sample | None]
    """None for an expert who is known by a target."""
    recordings: list[Demonstrations | None]
    settings: dict[str, Any]
    """How they were given, for the result to record."""

    @classmethod
    def of(
        cls,
        mdp: MDP,
        demos: Any,
        target: Named | None,
        experts: Mapping[str, Any] | None,
        estimator: str,
    ) -> "Experts":
        if demos is not None and target is not None:
            raise ValueError("Give the expert once: as demonstrations or as a target, not both.")
        if experts is not None and (demos is not None or target is not None):
            raise ValueError(
                f"With {parameter('experts')}, give every recording or target there, by name."
            )
        if (estimator := str(estimator).lower()) not in ESTIMATORS:
            raise ValueError(
                f"There is no estimator {estimator!r}. Give {' or '.join(ESTIMATORS)}."
            )
        names: dict[str, Any] = {}
        if experts is not None:
            found = _each(mdp, experts, estimator)
            names["experts"] = [str(name) for name in experts]
        elif demos is not None:
            found = [_recorded(mdp, demos, estimator)]
        elif target is not None:
            found = [Given(mdp.per_feature(target, "target"))]
        else:
            found = [Given(np.zeros(mdp.n_features))]
        targets, samples, recordings = map(list, zip(*found, strict=True))
        if any(recording is not None for recording in recordings):
            given = {"expert": "demonstrations", "estimator": estimator}
        else:
            given = {"expert": "none" if target is None and not names else "target"}
        return cls(np.array(targets), samples, recordings, {"estimator": None, **given, **names})


def _each(mdp: MDP, experts: Mapping[str, Any], estimator: str) -> list[Given]:
    if not isinstance(experts, Mapping) or not experts:
        raise ValueError(
            f"{parameter('experts')} must be a dict that names at least one recording or target, "
            "as in {'day': 'day.csv', 'night': 'night.csv'}."
        )
    found: list[Given] = []
    for name, expert in experts.items():
        try:
            if _is_target(expert):
                found.append(Given(mdp.per_feature(expert, "target")))
            else:
                found.append(_recorded(mdp, expert, estimator))
        except (TypeError, ValueError) as error:
            raise ValueError(f"For the expert {name!r}: {error}") from error
    return found


def _recorded(mdp: MDP, demos: Any, estimator: str) -> Given:
    recording = read_demos(demos)
    if isinstance(mdp, LogModel) and len(recording):  # it is valued once the log has been split
        return Given(np.zeros(mdp.n_features), None, recording)
    sample = Sample.of(mdp, recording, estimator)
    return Given(sample.estimate.mean, sample, recording)


def _is_target(expert: Any) -> bool:
    """Whether it is plain numbers. A recording is a file, or holds episodes or columns."""
    if isinstance(expert, Mapping):
        expert = list(expert.values())
    if isinstance(expert, list | tuple) or getattr(expert, "ndim", None) == 1:
        return len(expert) > 0 and all(isinstance(value, Real) for value in expert)
    return isinstance(expert, Real)

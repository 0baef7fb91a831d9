"""The Pareto frontier of two features over all policies, by dichotomic search."""

import numpy as np

from apprentice.arrays import Matrix, Vector
from apprentice.learning.matrix import SMALL, PolicyMatrix
from apprentice.results.details import Frontier

FINE = 0.002
"""The search stops at this gap, which is about a pixel."""


def frontier(matrix: PolicyMatrix, pair: tuple[int, int], size: Vector, plans: int) -> Frontier:
    """Plan for the normal of the chord with the most room beyond it, at most `plans` times.

    `size` is the rough size of the two features' expectations, which sets the solvers' precision.
    """
    columns = list(pair)
    noise = size * (1e-9 if matrix.mdp.n_states <= SMALL else 5e-4)

    def best(normal: Vector) -> Vector:
        weights = np.zeros(matrix.mdp.n_features)
        weights[columns] = normal
        policy, _ = matrix.best_response(weights, float(normal @ noise))
        return matrix.row(policy, float(noise.min()))[columns]

    normals = np.diag(1 / size)[::-1]
    points = np.array([best(normal) for normal in normals])
    while True:
        efficient = _efficient(points, noise)
        extent = np.maximum(np.ptp(efficient, axis=0), 10 * noise)
        room = _room(points / extent, normals * extent)
        blur = float(np.hypot(*noise / extent))
        if room.max() <= max(FINE, blur) or len(points) >= plans:
            return Frontier(efficient, float(room.max()) + blur if len(efficient) > 1 else 0.0)
        k = int(room.argmax())
        normal = abs(points[k + 1] - points[k])[::-1]
        normal /= normal @ size
        points = np.insert(points, k + 1, best(normal), axis=0)
        normals = np.insert(normals, k + 1, normal, axis=0)


def _room(points: Matrix, normals: Matrix) -> Vector:
    """The height of the triangle that each chord makes with the tangents at its two ends.

    With base angles α and β it is the chord's length times sin α sin β / sin(α + β).
    """
    across, down = np.maximum(np.diff(points, axis=0) * [1, -1], 0).T
    chord, tangent = np.arctan2(down, across), np.arctan2(*normals.T)
    alpha, beta = np.maximum([chord - tangent[:-1], tangent[1:] - chord], 0)
    shape = np.sin(alpha) * np.sin(beta) / np.maximum(np.sin(alpha + beta), 1e-12)
    room: Vector = np.hypot(across, down) * shape
    return room


def _efficient(points: Matrix, noise: Vector) -> Matrix:
    """Without repeats, and without the ends that merely tie on the feature they were best for."""
    kept: list[Vector] = []
    for point in points:
        while kept and point[1] >= kept[-1][1] - noise[1] and point[0] >= kept[-1][0] - noise[0]:
            kept.pop()
        if not kept or point[0] > kept[-1][0] + noise[0]:
            kept.append(point)
    return np.array(kept)

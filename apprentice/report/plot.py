"""Pictures of a result, live or loaded. Each draws on `ax`, or on a new figure, and returns it."""

from apprentice.report.behaviour import departures, members
from apprentice.report.change_curve import changes
from apprentice.report.fitted import fitted
from apprentice.report.grid import occupancy
from apprentice.report.margins import advantage, bounds
from apprentice.report.routes import routes
from apprentice.report.tradeoffs import tradeoff

__all__ = [
    "advantage",
    "bounds",
    "changes",
    "departures",
    "fitted",
    "members",
    "occupancy",
    "routes",
    "tradeoff",
]

"""A policy as a table that any program can read."""

from apprentice.archive import File
from apprentice.mdp.policies import Policy
from apprentice.tables import Column, write_table


def write_policy(policy: Policy, path: File) -> None:
    """Save the table of `policy.to_frame()` as .csv, .tsv, .jsonl or .parquet."""
    if not isinstance(policy, Policy):
        raise TypeError(
            f"Expected a policy, not {type(policy).__name__}. From a result, pass "
            "result.stationary or result.policy."
        )
    columns = policy._columns()
    for name, labels in (("state", policy.states), ("action", policy.actions)):
        columns[name] = Column(columns[name], labels.values)
    write_table(path, columns)

"""The store's runs, models and keys, as the commands print them."""

from dataclasses import asdict
from typing import Any

from aftertaste.values import format_time


def as_fields(record: Any) -> dict[str, Any]:
    """A dataclass for `--json`, with its times in ISO 8601."""
    return {
        name: format_time(value) if name.endswith("_at") and value is not None else value
        for name, value in asdict(record).items()
    }


def when(time: int | None) -> str | None:
    return None if time is None else format_time(time - time % 1000)


def figure(metrics: dict[str, Any] | None, name: str) -> str | None:
    if (value := (metrics or {}).get(name)) is None:
        return None
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"


def describe_fit(metrics: dict[str, Any]) -> str:
    ratings, users, items, mse, flat = (
        figure(metrics, name) for name in ("ratings", "users", "items", "mse", "flat_mse")
    )
    ending = "settled after" if metrics["converged"] else "were still changing at the limit of"
    lines = [
        f"Fitted on {ratings} ratings of {items} items by {users} users.",
        f"Levels {ending} {metrics['rounds']} round{'s' * (metrics['rounds'] != 1)}.",
        "People per level: " + ", ".join(map(str, metrics["people_per_level"])) + ".",
        f"Validation MSE {mse} on {figure(metrics, 'validation_ratings')} held-out ratings; a flat model has {flat}."
        if mse
        else "There is no validation error: too few people have enough ratings to hold some out.",
    ]
    if new := metrics.get("new_ratings"):
        which = f"the {new['ratings']:,} ratings that had arrived since it was trained"
        sample = f", judged on {new['scored']:,} of them" if new["scored"] < new["ratings"] else ""
        lines.append(f"Model {new['version']} had MSE {new['mse']:.4g} on {which}{sample}.")
    if (check := metrics.get("check")) and check["evidence"]:
        share = f"{check['come_true']:.0%} of the change that the shifts promised"
        lines.append(f"Among members who were held out, {share} came true (z = {check['evidence']:.1f}).")
    if metrics["progression"] is False:
        lines.append("These ratings show no progression with experience, so levels say little.")
    return "\n".join(lines)

"""What became of what was shown."""

from typing import Annotated, TypedDict

from fastapi import Query
from pydantic import Field

from aftertaste.queries.results import OUTCOMES, Result
from aftertaste_service.http.inputs import Params, Placement, Time
from aftertaste_service.http.replies import example
from aftertaste_service.http.routing import CurrentVisit, api_router

router = api_router("read", "Events")


class ResultParams(Params):
    since: Time | None = Field(None, description="Only what was shown from then on. By default, everything.")
    placement: Placement | None = None


_ROW = {
    "placement": "home",
    "group": "personal",
    "members": 900,
    "shown": 40_000,
    **dict.fromkeys(OUTCOMES, 800),
    "rates": {outcome: {"rate": 0.02, "low": 0.018, "high": 0.022} for outcome in OUTCOMES},
    "enough_data": True,
    "lift": {outcome: {"lift": 0.5, "low": 0.1, "high": 1.05, "verdict": "better"} for outcome in OUTCOMES},
}


@example(rows=[_ROW])
class Results(TypedDict):
    rows: list[Result]


@router.get("/results")
def read_results(params: Annotated[ResultParams, Query()], visit: CurrentVisit) -> Results:
    """For each placement and group: how many `shown` events had a `list`, and what followed within 14 days."""
    return {"rows": visit.state.results.read(params.since, params.placement)}

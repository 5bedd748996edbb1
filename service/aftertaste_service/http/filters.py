"""The parameters that narrow every list."""

from typing import Annotated, Any

from pydantic import Field

from aftertaste.queries.catalogue import Catalogue
from aftertaste.queries.filters import Filters
from aftertaste.queries.where import MAX_CONDITIONS, BadCondition, parse_conditions
from aftertaste_service.http.inputs import Body, Ids, InCategories, NotInCategories, Params, Text
from aftertaste_service.http.problems import invalid

_WHERE = (
    "`NAME OP VALUE` on an attribute or on `category`, such as `abv<=7` or `brewery=A|B`. OP is one of `=`, `!=`, "
    "`<`, `<=`, `>`, `>=`. All must hold. An item that lacks the attribute passes only `!=`."
)


class FilterParams(Params):
    category: InCategories
    exclude_category: NotInCategories
    exclude: Ids = Field(default_factory=list, description="Items to leave out.")
    candidate: Ids = Field(default_factory=list, description="List only these items.")
    where: Annotated[list[Text], Field(max_length=MAX_CONDITIONS, fail_fast=True)] = Field(
        default_factory=list, description=_WHERE
    )

    def is_ready(self, catalogue: Catalogue) -> bool:
        """Whether an earlier request has worked out which items these categories and conditions let through."""
        try:
            return catalogue.has_allowed(self.category or None, self.exclude_category, parse_conditions(self.where))
        except BadCondition:
            return False

    def filters(self, catalogue: Catalogue, **more: Any) -> Filters:
        in_body = isinstance(self, Body)
        # An empty list in a body means that there is nothing to rank; a query string cannot say that.
        has_candidates = self.candidate or (in_body and "candidate" in self.model_fields_set)
        category, candidates = self.category or None, self.candidate if has_candidates else None
        try:
            if where := parse_conditions(self.where):
                catalogue.allowed(category, self.exclude_category, where)
        except BadCondition as error:
            raise invalid("body.where" if in_body else "query.where", str(error)) from None
        return Filters(category, self.exclude_category, self.exclude, candidates, where, **more)

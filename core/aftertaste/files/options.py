"""What a user can say about a ratings file that the file does not say itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from aftertaste.files.table import ReadOptions
from aftertaste.files.times import DateOrder
from aftertaste.model.scale import Scale


@dataclass(frozen=True, kw_only=True)
class ImportOptions(ReadOptions):
    columns: Mapping[str, str] = field(default_factory=dict)
    item_columns: Mapping[str, str] = field(default_factory=dict)
    item_sheet: str | None = None
    scale: Scale | None = None
    dates: DateOrder | None = None
    row_order: bool = False

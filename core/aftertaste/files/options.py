"""What a user can say about a ratings file that the file does not say itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from aftertaste.files.formats.table import ReadOptions
from aftertaste.files.parse.times import DateOrder
from aftertaste.model.data.scale import Scale


@dataclass(frozen=True, kw_only=True)
class ImportOptions(ReadOptions):
    columns: Mapping[str, str] = field(default_factory=dict)
    item_columns: Mapping[str, str] = field(default_factory=dict)
    item_sheet: str | None = None
    scale: Scale | None = None
    dates: DateOrder | None = None
    row_order: bool = False

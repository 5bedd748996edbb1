"""What a file leaves open. Doubts are gathered, so that one message can name every flag that is needed."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from aftertaste.files.formats.table import FileError, Table

_SHOWN_COLUMNS = 40


class ColumnsError(FileError):
    """The user has to say which column is which."""

    def __init__(self, message: str, columns: Sequence[str]) -> None:
        super().__init__(message)
        self.columns = list(columns)


class Doubts:
    """`given` is what the user has already said with `flag`, which the advice repeats."""

    def __init__(self, table: Table, flag: str, given: Mapping[str, str]) -> None:
        self.table, self.flag, self.given = table, flag, given
        self.suggested: dict[str, str] = {}
        self._about_columns: dict[str, None] = {}
        self._others: dict[str, None] = {}

    def __bool__(self) -> bool:
        return bool(self._about_columns or self._others)

    def about_columns(self, problem: str, **suggested: str) -> None:
        self._about_columns[problem] = None
        self.suggested |= suggested

    def add(self, problem_and_remedy: str) -> None:
        self._others[problem_and_remedy] = None

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except FileError as error:
            self.add(str(error))

    def stop_if_any(self) -> None:
        if self._about_columns:
            pairs = ",".join(f"{role}={self._spelled(name)}" for role, name in {**self.given, **self.suggested}.items())
            remedy = "\n".join([f"Say which with {self.flag} {shlex.quote(pairs)}", *self._others])
            raise columns_error(self.table, " ".join(self._about_columns), remedy)
        if self._others:
            raise FileError("\n".join(self._others))

    def _spelled(self, column: str) -> str:
        """A comma would start the next role, so such a column goes by its position."""
        columns = self.table.columns
        return str(columns.index(column) + 1) if "," in column and column in columns else column


def columns_error(table: Table, problem: str, remedy: str) -> ColumnsError:
    shown = ", ".join(repr(column[:60]) for column in table.columns[:_SHOWN_COLUMNS])
    more = ", ..." if len(table.columns) > _SHOWN_COLUMNS else ""
    columns = "these columns" if table.has_header else "no header, so its columns are numbered"
    return ColumnsError(
        f"{problem} {table.name} ({table.layout}) has {columns}: {shown}{more}. {remedy}", table.columns
    )


def together(errors: Sequence[FileError]) -> FileError:
    """The refusals of several files as one."""
    if len(errors) == 1:
        return errors[0]
    return FileError("\n".join(map(str, errors)))

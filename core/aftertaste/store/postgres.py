"""Connections to Postgres that never wait for ever, and that work behind any pooler."""

import math
from typing import Any

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import make_conninfo

from aftertaste.errors import AftertasteError
from aftertaste.store.errors import UnsupportedDatabase

_OLDEST_SERVER = 12
# SQL_ASCII stores the bytes that it is sent, and so holds any text too.
_ENCODINGS = ("UTF8", "SQL_ASCII")
_GRACE_SECONDS = 1  # so that a server that is well times a query out itself, and says why
# The process that a client is told of, as it connects, is made up if a pooler stands between.
OWN_PROCESS = "SELECT pg_backend_pid()"


class Connection(psycopg.Connection[Any]):
    """Gives up on a server that is frozen, or behind a proxy that has stalled: TCP sees nothing wrong with either."""

    time_limit: float | None = None

    def wait[Result](self, gen: PQGen[Result], interval: float = 0.1, timeout: float | None = None) -> Result:
        if timeout is not None or self.time_limit is None:
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, self.time_limit + _GRACE_SECONDS)
        except psycopg.errors._WaitTimeout:
            self.pgconn.finish()
            raise psycopg.OperationalError("it did not answer in time") from None


def address(parameters: dict[str, Any]) -> str:
    """A URL's parts as a libpq string."""
    try:
        return make_conninfo(**parameters)
    except psycopg.ProgrammingError as error:
        raise AftertasteError(
            f"The database URL has an {str(error).strip()}. It takes libpq's parameters, such as ?sslmode=require."
        ) from None


def socket_options(timeout: float) -> dict[str, int]:
    """Keepalives notice a host that vanishes while it is awaited, and the user timeout one that is being sent to."""
    seconds = math.ceil(timeout)
    alive = {"keepalives_idle": seconds, "keepalives_interval": seconds, "keepalives_count": 2}
    return {"connect_timeout": seconds, "tcp_user_timeout": 1000 * seconds, **alive}


def connect(timeout: float, **parameters: Any) -> Connection:
    try:
        connection = Connection.connect(**parameters)
    except psycopg.ProgrammingError as error:
        raise UnsupportedDatabase(f"The database URL has a {error}.") from None
    try:
        _check_server(connection.info)
        connection.time_limit = timeout
        if pooled(connection.info, connection.execute(OWN_PROCESS).fetchone()):
            connection.prepare_threshold = None
        connection.rollback()
    except BaseException:
        connection.close()
        raise
    return connection


def pooled(info: psycopg.ConnectionInfo, own_process: Any) -> bool:
    """If so, prepare nothing: PgBouncer loses prepared statements before 1.21, and by default before 1.24."""
    return bool(own_process != (info.backend_pid,))


def begin(*, writes: bool, long: bool, timeout: float, **more: object) -> str:
    """What opens a transaction. All is set for it alone, since a pooler passes on no session's settings."""
    limit = round(timeout * 1000)
    settings: dict[str, object] = {"jit": "off", "lock_timeout": limit, "statement_timeout": 0 if long else limit}
    # A process that freezes, or a host that vanishes, with the writers' lock must not stop all the others for good.
    settings["idle_in_transaction_session_timeout"] = 6 * limit if writes and not long else 0
    if writes and long:
        seconds = math.ceil(timeout)
        settings |= {"tcp_keepalives_idle": seconds, "tcp_keepalives_interval": seconds, "tcp_user_timeout": 6 * limit}
    settings |= more
    mode = "READ COMMITTED" if writes else "REPEATABLE READ, READ ONLY"
    return f"SET TRANSACTION ISOLATION LEVEL {mode}" + "".join(f"; SET LOCAL {k} = {v}" for k, v in settings.items())


def _check_server(info: psycopg.ConnectionInfo) -> None:
    if info.server_version < _OLDEST_SERVER * 10_000:
        found = info.parameter_status("server_version")
        raise UnsupportedDatabase(f"Aftertaste needs Postgres {_OLDEST_SERVER} or later, and the server is {found}.")
    if (encoding := info.parameter_status("server_encoding")) not in _ENCODINGS:
        raise UnsupportedDatabase(
            f"The database {info.dbname} has the encoding {encoding}, which cannot hold every id and name. Make one"
            " with `createdb --encoding UTF8 --template template0`, and move any data to it with pg_dump."
        )

"""The `list` token: which placement, model and group made a list, signed so that an event cannot invent one."""

import hashlib
import hmac
import re
from functools import lru_cache
from typing import NamedTuple

from aftertaste.errors import AftertasteError
from aftertaste.store.database import Database
from aftertaste.store.erasures import deployment_salt

DEFAULT_PLACEMENT = "default"
PLACEMENT = r"[A-Za-z0-9_][A-Za-z0-9_.:/ -]{0,63}"

_GROUPS = ("personal", "control")
_SIGNATURE_DIGITS = 20
_TOKEN = re.compile(rf"({PLACEMENT})\.([0-9]{{1,10}})\.({'|'.join(_GROUPS)})\.[0-9a-f]+")


class BadToken(AftertasteError):
    """A `list` that this deployment did not sign."""


class Origin(NamedTuple):
    placement: str
    model_version: int
    control: bool


def check_placement(name: str) -> None:
    if not re.fullmatch(PLACEMENT, name):
        raise AftertasteError("A placement is a name such as home or email: up to 64 letters, digits, spaces and _.:/-")


def in_control_group(user: str, share: float) -> bool:
    """By the id alone, so that it is always the same members, and a larger share only adds to them."""
    return share > 0 and int.from_bytes(hashlib.blake2b(user.encode(), digest_size=6).digest()) < share * 2**48


def signing_key(database: Database) -> bytes:
    with database.read() as connection:
        return hashlib.sha256(b"lists" + deployment_salt(connection)).digest()


@lru_cache(maxsize=1024)
def sign(key: bytes, origin: Origin) -> str:
    text = f"{origin.placement}.{origin.model_version}.{_GROUPS[origin.control]}"
    return f"{text}.{hmac.digest(key, text.encode(), 'sha256').hex()[:_SIGNATURE_DIGITS]}"


@lru_cache(maxsize=1024)
def verify(key: bytes, token: str) -> Origin:
    if found := _TOKEN.fullmatch(token):
        origin = Origin(found[1], int(found[2]), found[3] == "control")
        if hmac.compare_digest(sign(key, origin).encode(), token.encode()):
            return origin
    raise BadToken("This deployment made no such list. Pass the `list` of its reply unchanged, or leave it out.")

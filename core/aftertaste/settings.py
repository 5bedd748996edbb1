"""Every setting of a deployment. A field `some_name` is read from the variable `AFTERTASTE_SOME_NAME`."""

from typing import Annotated, Any

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from aftertaste.errors import AftertasteError
from aftertaste.model.data.scale import Scale
from aftertaste.model.settings import MOST, ModelKind


class Config(BaseSettings):
    # Compose passes an unset variable on as an empty one.
    model_config = SettingsConfigDict(env_prefix="AFTERTASTE_", env_ignore_empty=True, frozen=True)

    # --- Storage
    # postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH.
    database_url: str = Field("sqlite:///aftertaste.db", repr=False)
    # Seconds to wait for a connection, a lock or a query. Imports, exports and training have no limit on queries.
    database_timeout: float = Field(10, ge=0.1, le=3600)
    # The rating scale, such as 1:5. It applies only while the database has none; `aftertaste scale` widens it later.
    scale: Annotated[Scale | None, NoDecode] = None

    # --- Training
    # bayesian, or paper for the paper's model (d) as printed, which gives no confidence or intervals.
    model: ModelKind = ModelKind.BAYESIAN
    # The paper's E and K, and the slides' classes of progression.
    levels: int = Field(5, ge=1, le=MOST["levels"])
    factors: int = Field(5, ge=0, le=MOST["factors"])
    classes: int = Field(1, ge=1, le=MOST["classes"])
    seed: int = Field(0, ge=0, lt=2**32)
    # Threads for training. Unset means every core.
    threads: int | None = Field(None, ge=1, le=1024)
    # A Dask scheduler's address, such as tcp://10.0.0.5:8786, to fit on its workers. Unset means on this machine.
    dask_scheduler: str | None = None
    # When to train, as five cron fields, and the IANA time zone that they are read in.
    schedule: str = "30 2 * * *"
    timezone: str = "UTC"
    # How many of the newest snapshots to keep, besides the live one and the one that a rollback would return to.
    keep_models: int = Field(7, ge=1)

    # --- Service
    # Where to listen. The default is reachable from this machine only.
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    # Processes that answer requests. One a core is plenty.
    workers: int = Field(1, ge=1, le=256)
    # Above info, requests are not logged.
    log_level: str = Field("info", pattern="^(?i)(debug|info|warning|error)$")
    # An admin key, beside those made with `aftertaste keys create`.
    api_key: SecretStr | None = None
    # Origins that browsers may call the API from, separated by commas. Unset means none.
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    # The share of members, always the same ones, who get the popular list, so that results can be compared.
    control_share: float = Field(0, ge=0, le=1)

    def model_settings(self) -> dict[str, int | str]:
        """The settings that decide which model a run fits."""
        return self.model_dump(mode="json", include={"model", "levels", "factors", "classes", "seed"})

    @field_validator("scale", mode="before")
    @classmethod
    def _parse_scale(cls, value: object) -> object:
        try:
            return Scale.parse(value) if isinstance(value, str) else value
        except AftertasteError as error:
            raise AftertasteError(f"AFTERTASTE_SCALE: {error}") from None

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value


def load_config(**flags: Any) -> Config:
    """The settings from the environment, overridden by the flags that are not None."""
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Config(**given)
    except ValidationError as error:
        problems = [(str(problem["loc"][0]), problem["msg"]) for problem in error.errors()]
        lines = [
            f"--{name.replace('_', '-')}: {message}." if name in given else f"AFTERTASTE_{name.upper()}: {message}."
            for name, message in problems
        ]
        raise AftertasteError("\n".join(lines)) from None

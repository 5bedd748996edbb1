"""`aftertaste demo`."""

import signal
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
lazy from logging.config import dictConfig
lazy from multiprocessing import get_context

import click

from aftertaste.errors import AftertasteError
from aftertaste_cli.options import progress_bar
lazy from aftertaste.model.ranking.fitting import fit_ranker
lazy from aftertaste.settings import Config
lazy from aftertaste.simulation.community import simulate
lazy from aftertaste.simulation.tables import items_table, ratings_table
lazy from aftertaste.store.database import open_database
lazy from aftertaste.store.state import read_state
lazy from aftertaste.transfer.importing import import_files
lazy from aftertaste_service import server
lazy from aftertaste_service.http import logs
lazy from aftertaste_trainer.nightly import train_now
lazy from aftertaste_trainer.scheduler import running_schedule

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


@click.command("demo")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks a free one.")
@click.option("--host", default=_LOOPBACK[0], help="For a container only: the demo has no key.")
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the demo's database here, and use it again next time.  [default: a temporary one]",
)
def command(port: int, host: str, folder: Path | None) -> None:
    """Try Aftertaste on a simulated beer community, with no setup and no key."""
    port = server.check_address(host, port)
    server.exit_cleanly_on_sigterm()
    if host not in _LOOPBACK:
        click.echo(f"Warning: anyone who can reach {host}:{port} can read and change the demo.", err=True)
    with nullcontext(folder) if folder else TemporaryDirectory(prefix="aftertaste-demo-") as place:
        # Not read from the environment, which may name a real deployment's database.
        url = f"sqlite:///{_made(Path(place)) / 'aftertaste-demo.db'}"
        config = Config.model_construct(database_url=url, host=host, port=port, log_level="warning")
        user = _prepare(config)
        dictConfig(logs.configuration(config.log_level))
        with running_schedule(config):
            address = f"http://{'[::1]' if host == '::1' else '127.0.0.1'}:{port}"
            server.serve(config, demo=True, when_ready=lambda: click.echo(_welcome(address, user)))


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise AftertasteError(f"Cannot make {folder}: {error.strerror}.") from None
    return folder.resolve()


def _prepare(config: Config) -> str:
    """Simulate and train, unless an earlier start has. Returns a user who is worth looking at."""
    community = simulate()
    with open_database(config) as database:
        if read_state(database).live_version is None:
            click.echo("Simulating a beer community and training on it. The first start also compiles the model.")
            get_context("spawn").Process(target=_compile_ranking, daemon=True).start()
            import_files(database, ratings_table(community), items_table(community))
            with progress_bar() as progress:
                train_now(database, config, progress)
    rows = community.timelines
    climbed = community.final_level - community.level[rows.starts[:-1]]
    return community.user_ids[int((climbed * ~community.left * rows.counts.clip(max=200)).argmax())]


def _compile_ranking() -> None:
    """On another core, while the rating model compiles. Training then finds these kernels on disk."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    c = simulate(users=600, items=300, ratings=24_000)
    fit_ranker(c.timelines, c.categories, c.scale, c.level, int(c.level.max()), threads=1)


def _welcome(address: str, user: str) -> str:
    return f"""
The demo is ready. Its people, beers and ratings are all simulated.

  Dashboard   {address}/
  API         {address}/docs
  A level     {address}/users/{user}/experience
  A list      {address}/users/{user}/recommendations

Press Ctrl-C to stop."""

"""The entry point: finds the commands, and turns users' errors into one line on stderr."""

import importlib
import pkgutil

import click

from aftertaste.errors import AftertasteError
from aftertaste_cli import commands


class Commands(click.Group):
    """Each module in `commands` holds one command, named `command`. A trailing `_` lets a keyword be a name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (module := self._modules().get(cmd_name)) is None:
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{module}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone
        except (AftertasteError, OSError) as error:
            raise click.ClickException(str(error)) from None

    @staticmethod
    def _modules() -> dict[str, str]:
        return {module.name.rstrip("_"): module.name for module in pkgutil.iter_modules(commands.__path__)}


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="aftertaste")
def main() -> None:
    """Recommendations for things that are an acquired taste."""

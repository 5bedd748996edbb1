"""Commands run as real processes, the way a deployment runs them."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import pytest

AFTERTASTE = [sys.executable, "-m", "aftertaste_cli"]


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name} on the PATH")


def run(command, environment=None, **options):
    done = subprocess.run(command, env=os.environ | (environment or {}), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def started(arguments, environment):
    """A long-running command, which must stop cleanly on SIGTERM as under `docker compose stop`."""
    with subprocess.Popen([*AFTERTASTE, *arguments], env=os.environ | environment) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()
    assert process.returncode == 0


def answers(client, route, process):
    assert process.poll() is None, "the process ended"
    with suppress(httpx.TransportError):
        return (reply := client.get(route)).status_code == 200 and reply

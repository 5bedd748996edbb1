"""The compose file, as the compose client reads it. No container is started: its commands run as local processes."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from aftertaste.settings import Config
from aftertaste.simulation.community import simulate
from aftertaste.simulation.tables import write_files
from aftertaste.store.database import Database
from aftertaste_cli.main import main
from tests.deployment.processes import AFTERTASTE, answers, program, run, started
from tests.service.deployment import free_port, until

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def services():
    plugin = shutil.which("docker") and subprocess.run(["docker", "compose", "version"], capture_output=True)
    client = ["docker", "compose"] if plugin and plugin.returncode == 0 else [program("docker-compose")]
    arguments = ["--env-file", os.devnull, "--profile", "demo", "config", "--format", "json"]
    return json.loads(run([*client, *arguments], cwd=ROOT))["services"]


def volumes(service):
    return {volume["source"] for volume in service["volumes"]}


def test_nothing_is_open_beyond_the_host_and_there_is_no_default_secret(services):
    assert services.keys() == {"postgres", "trainer", "api", "demo"}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert services["postgres"]["network_mode"] == "none"
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert not any(value for name, value in service.get("environment", {}).items() if re.search("KEY|PASS", name))
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.MULTILINE)


def test_the_demo_shares_nothing_with_the_deployment(services):
    demo = services["demo"]
    assert demo["profiles"] == ["demo"]
    assert "environment" not in demo
    for name in ("postgres", "trainer", "api"):
        assert volumes(demo).isdisjoint(volumes(services[name]))
        assert demo["networks"].keys().isdisjoint(services[name].get("networks", {}))


def test_the_database_url_leads_to_the_shared_socket(services):
    url = Database(services["api"]["environment"]["AFTERTASTE_DATABASE_URL"]).url
    postgres = services["postgres"]["environment"]
    assert (url.username, url.database) == (postgres["POSTGRES_USER"], postgres["POSTGRES_DB"])
    for name in ("postgres", "trainer", "api"):
        assert {volume["target"]: volume["source"] for volume in services[name]["volumes"]}[
            url.query["host"]
        ] == "socket"


def test_every_setting_is_passed_on_and_documented(services):
    variables = {f"AFTERTASTE_{name.upper()}" for name in Config.model_fields}
    set_by_the_command = {"AFTERTASTE_HOST", "AFTERTASTE_PORT", "AFTERTASTE_WORKERS"}
    assert services["api"]["environment"].keys() == variables - set_by_the_command
    assert variables <= set(re.findall(r"AFTERTASTE_\w+", (ROOT / "docs/settings.md").read_text()))


def test_the_demo_command_is_one_that_the_program_takes(services):
    name, *arguments = services["demo"]["command"]
    assert main.get_command(None, name).make_context(name, arguments).params["port"] == 8000


def test_the_constraints_pin_every_dependency_and_name_no_address():
    text = (ROOT / "constraints.txt").read_text()
    pins = dict(re.findall(r"^([\w.-]+)==(\S+)", text, re.MULTILINE))
    for needed in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        assert pins.get(canonicalize_name(needed.name), "0") in needed.specifier, f"{needed}: run scripts/constraints"
    assert "://" not in text


def test_the_files_commands_take_a_deployment_from_empty_to_recommending(services, databases, tmp_path):
    port = free_port()
    here = {"AFTERTASTE_DATABASE_URL": databases.create("postgres", migrated=False)}

    proxy = {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": "", "NO_PROXY": ""}

    def local(words):
        """The same words, but for the address, which a container has to itself."""
        return [word.replace("0.0.0.0", "127.0.0.1").replace("8000", str(port)) for word in words]

    def check_health(name):
        _, executable, *arguments = services[name]["healthcheck"]["test"]
        run([*{"python": [sys.executable], "aftertaste": AFTERTASTE}[executable], *local(arguments)], here | proxy)

    community = simulate(users=100, items=80, ratings=2_500, seed=1)
    files = write_files(community, tmp_path)
    with (
        started(services["trainer"]["command"], here),
        started(local(services["api"]["command"]), here) as api,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
    ):
        until(lambda: answers(client, "/health/live", api), 120)
        check_health("api")
        check_health("trainer")
        route = f"/users/{community.user_ids[0]}/recommendations?limit=3"
        assert client.get(route).status_code == 401
        client.headers["Authorization"] = "Bearer " + run([*AFTERTASTE, "keys", "create"], here).strip()
        assert client.get(route).status_code == 503

        run([*AFTERTASTE, "import", files["ratings"], "--items", files["items"]], here)
        reply = until(lambda: answers(client, route, api), 300)
        assert (reply.json()["source"], reply.json()["model_version"], len(reply.json()["items"])) == ("personal", 1, 3)

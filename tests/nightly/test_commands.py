import json
import shlex

import pytest
from click.testing import CliRunner

from aftertaste.store.keys import load_keyring
from aftertaste_cli.main import main


@pytest.fixture(scope="session")
def database_kind():
    """The commands hold no SQL."""
    return "sqlite"


@pytest.fixture
def run(config):
    def invoke(line, code=0):
        environment = {"AFTERTASTE_DATABASE_URL": config.database_url}
        result = CliRunner().invoke(main, shlex.split(line), env=environment, catch_exceptions=False)
        assert result.exit_code == code, result.output
        if code:
            return result.stderr
        return json.loads(result.stdout) if "--json" in line else result.stdout

    return invoke


def test_train_roll_back_promote_and_prune(run):
    trained = run("train --levels 3 --factors 2 --seed 7 --json")
    assert (trained["model_version"], trained["published"]) == (2, True)
    assert trained["settings"] == {"model": "bayesian", "levels": 3, "factors": 2, "classes": 1, "seed": 7}

    assert "Model 1 is live" in run("models rollback")
    assert "aftertaste models promote 3" in run("train")
    assert "kept unpublished until" in run("models")
    listed = run("models --json list")
    assert (listed["live"], listed["held"], [model["version"] for model in listed["models"]]) == (1, True, [3, 2, 1])
    assert "on hold" in run("models show 3")
    assert "on hold" in run("models runs")

    run("models promote 3")
    assert run("models prune --keep 0 --json") == {"pruned": [2]}
    assert run("models show --json")["version"] == 3
    assert "pruned" in run("models promote 2", code=1)
    assert "no model" in run(f"models show {10**30}", code=1)


def test_keys_are_printed_once(run, trained):
    secret = run("keys create --scope read --name 'the site'").strip()
    assert load_keyring(trained).scope_of(secret) == "read"
    listed = run("keys list --json")
    assert secret not in run("keys list") + json.dumps(listed)
    run(f"keys revoke {listed['keys'][0]['id']}")
    assert load_keyring(trained).scope_of(secret) is None


def test_scale_widens_but_never_cuts_ratings_off(run):
    assert run("scale -10:10 --json") == run("scale --json") == {"low": -10, "high": 10}
    assert "cannot become 4:10" in run("scale 4:10", code=1)


def test_migrate_says_what_it_did(run, tmp_path):
    line = f"migrate --json --database-url sqlite:///{tmp_path}/new.db"
    first, second = run(line), run(line)
    assert (first["from"], second["from"]) == (None, first["to"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train --levels 0", "--levels"),
        ("train --database-url sqlite:////no/such/folder.db", "unavailable"),
        ("schedule --cron nightly", "five cron fields"),
        ("schedule --check", "No scheduler"),
        ("models rollback", "no earlier model"),
        ("scale five", "LOW:HIGH"),
    ],
)
def test_errors_name_their_cause(run, line, cause):
    assert cause in run(line, code=1)

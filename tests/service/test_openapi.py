import os
import subprocess
import sys

import jsonschema_rs

from tests.service.deployment import KEY, running

# For a longer run: AFTERTASTE_TEST_FUZZ_EXAMPLES=200 pytest tests/service/test_openapi.py
EXAMPLES = os.environ.get("AFTERTASTE_TEST_FUZZ_EXAMPLES")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"

# Made-up ids would all be unknown, and reach little of the code.
KNOWN_IDS = f"""
[dictionaries.ids]
values = {[f"{kind}-{n:03}" for kind in ("user", "beer") for n in range(1, 151)]}

[parameters]
"path.id" = {{ dictionary = "ids", probability = 0.7 }}
"""


def test_every_reply_is_typed_with_an_example_that_fits_it(shared):
    document = shared.client.get("/openapi.json", headers={"Authorization": ""}).json()
    schemas = document["components"]["schemas"]
    replies = [
        (route, reply["content"]["application/json"]["schema"])
        for route, methods in document["paths"].items()
        for operation in methods.values()
        for reply in operation["responses"].values()
        if "application/json" in reply.get("content", {})
    ]
    assert len(replies) > 30
    for route, schema in replies:
        assert "examples" in schemas[schema["$ref"].rpartition("/")[2]], route
    for name, schema in schemas.items():
        validator = jsonschema_rs.validator_for({**schema, "components": document["components"]})
        assert all(validator.is_valid(example) for example in schema.get("examples", [])), name


def test_generated_requests_get_no_5xx_and_no_reply_off_its_schema(trained_url, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(KNOWN_IDS)
    with running(trained_url, "--no-schedule") as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "--seed", "1"]
        command += ["--checks", CHECKS, "--header", f"Authorization: Bearer {KEY}", "--max-examples", EXAMPLES or "3"]
        command += ["--phases", "examples,coverage,fuzzing" if EXAMPLES else "examples,fuzzing"]
        command += ["--generation-database", "none", "--suppress-health-check", "all"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        print(result.stdout, result.stderr)
        assert result.returncode == 0
        assert '"level": "error"' not in server.log

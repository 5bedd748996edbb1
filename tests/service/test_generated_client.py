"""A client made from /openapi.json by openapi-python-client."""

import importlib

from tests.deployment.processes import program, run
from tests.service.deployment import KEY, running, train_once


def test_a_generated_client_works_and_changes_only_what_it_is_given(databases, tmp_path, monkeypatch):
    generator = program("openapi-python-client")
    with running(databases.copy(train_once(databases, "sqlite")), "--no-schedule") as server:
        (tmp_path / "openapi.json").write_text(server.client.get("/openapi.json").text)
        (tmp_path / "config.yml").write_text("post_hooks: []")
        options = ["--meta", "none", "--output-path", "generated", "--config", "config.yml", "--fail-on-warning"]
        run([generator, "generate", "--path", "openapi.json", *options], cwd=tmp_path)
        monkeypatch.syspath_prepend(tmp_path)
        models = importlib.import_module("generated.models")

        with importlib.import_module("generated").AuthenticatedClient(
            server.url, KEY, httpx_args={"trust_env": False}
        ) as client:

            def call(operation, *arguments, **named):
                return importlib.import_module(f"generated.api.{operation}").sync(*arguments, client=client, **named)

            fields = {"categories": ["Sour"], "hidden": True, "attributes": {"abv": 5.5, "hops": ["Saaz"], "new": True}}
            call("items.put_item", "AC/DC", body=models.ItemFields.from_dict(fields))
            call("items.put_item", "AC/DC", body=models.ItemFields(name="Renamed"))
            assert call("items.read_item", "AC/DC").to_dict().items() >= (fields | {"name": "Renamed"}).items()

            call("items.put_item", "beer-001", body=models.ItemFields.from_dict({"attributes": {"abv": 4}}))
            rating = models.NewRating(user="ann", item="beer-002", rating=4.5)
            assert call("ratings.post_ratings", body=models.NewRatings([rating])).stored == 1
            picks = call("recommendations.recommendations", "ann", where=["abv<5"], placement="home")
            assert [(row.item, row.because.kind in models.ReasonKind) for row in picks.items] == [("beer-001", True)]
            event = models.NewEvent(user="ann", item="beer-001", kind=models.EventKind.SHOWN, list_=picks.list_)
            assert call("events.post_events", body=models.NewEvents([event])).stored == 1
            assert [(row.placement, row.shown) for row in call("events.read_results").rows] == [("home", 1)]
            assert call("merging.merge_users", "bob", body=models.Merge(from_="ann")).events == 1
            assert len(call("lists.onboarding", limit=3).items) == len(call("lists.popular", limit=3).items) == 3
            assert call("experience.experience", "bob").ratings == 1
            assert call("items.read_item", "nothing").status == 404

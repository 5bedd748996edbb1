import json

import pytest

from aftertaste_service.http import limits
from tests.service.deployment import path, site_on

JSON = {"Content-Type": "application/json"}
IDS = ["AC/DC", "Kölsch", "酒", "50%", "a+b", "a b", "x/experience", "a%2Fb", "007", "7", "?#", "..", "a\nb", "é" * 256]


def refused_field(reply, status=422):
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    problem = json.loads(reply.text, parse_constant=pytest.fail)
    assert problem["status"] == status
    assert problem["title"]
    return problem["errors"][0]["field"] if status == 422 else problem["detail"]


def test_any_id_can_be_written_read_and_deleted_as_itself(site):
    site.rate(*((text, text, 4) for text in IDS))
    for text in IDS:
        assert site.client.put(path("items", text), json={"name": f"<{text}>"}).status_code == 200
        assert site.get("items", text)["name"] == f"<{text}>"
        assert [row["item"] for row in site.get("users", text, "ratings")["ratings"]] == [text]
        assert site.get("users", text, "recommendations")["source"] == "personal"
        assert site.listed("users", text, "predictions", item=text) == [text]
    for text in IDS:
        assert site.get("users", text, "experience")["ratings"] == 1
        assert site.client.delete(path("users", text)).status_code == 204
        assert site.client.delete(path("items", text)).status_code == 204
        assert site.client.get(path("users", text, "experience")).status_code == 404
        assert site.client.get(path("items", text)).status_code == 404


@pytest.mark.parametrize("segment", ["", "a%00b", "%ff", "x" * 257])
def test_an_impossible_id_in_a_path_is_refused(shared, segment):
    assert refused_field(shared.client.get(f"/users/{segment}/recommendations")) == "path.id"
    assert refused_field(shared.client.delete(f"/users/{segment}")) == "path.id"
    assert refused_field(shared.client.put(f"/items/{segment}", json={})) == "path.id"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("rating", value) for value in ("NaN", '"NaN"', "1e999", "null", "true", "6", '"4"', "[]", "9" * 400)),
        *(("user", value) for value in ('""', r'"a\u0000"', r'"\ud800"', "null", "1.5", "true")),
        *(("time", value) for value in ('"2999-01-01"', '"1899-12-31"', '"yesterday"', "true", "1e999", "NaN")),
        ("ratting", "4"),
    ],
)
def test_one_bad_row_is_named_and_nothing_is_stored(shared, field, value):
    good = {"user": '"careless"', "item": '"b1"', "rating": "4"}
    rows = ["{" + ",".join(f'"{k}":{v}' for k, v in row.items()) + "}" for row in (good, good | {field: value})]
    reply = shared.client.post("/ratings", content=f'{{"ratings":[{",".join(rows)}]}}', headers=JSON)
    assert refused_field(reply) == f"body.ratings[1].{field}"
    assert shared.client.get("/users/careless/ratings").status_code == 404


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("limit=-1", "limit"),
        ("limit=1001", "limit"),
        ("limit=ten", "limit"),
        ("catgory=IPA", "catgory"),
        ("category=%00", "category[0]"),
        ("cursor=nonsense", "cursor"),
    ],
)
def test_a_bad_parameter_is_named(shared, query, field):
    for route in ("/users/user-001/recommendations", "/acquired-tastes"):
        assert refused_field(shared.client.get(f"{route}?{query}")) == f"query.{field}"


def test_a_route_with_no_parameters_refuses_any(shared):
    assert refused_field(shared.client.delete("/users/user-001?item=b1")) == "query.item"
    assert shared.get("users", "user-001", "ratings")["ratings"]


def test_ratings_are_kept_by_time_and_sending_them_again_changes_nothing(site):
    january, february = ("ann", "b1", 2, "2024-01-15"), ("ann", "b1", 5, "2024-02-15")
    assert site.rate(january, february) == {"stored": 2, "corrected": 0, "repeated": 0}
    assert site.rate(january, february) == {"stored": 0, "corrected": 0, "repeated": 2}
    site.rate(january)
    assert [row["rating"] for row in site.get("users", "ann", "ratings")["ratings"]] == [5, 2]
    assert [row["rating"] for row in site.get("users", "ann", "timeline")["ratings"]] == [5]
    assert site.rate(("ann", "b1", 4.2, "2024-02-15"))["corrected"] == 1
    assert [row["rating"] for row in site.get("users", "ann", "timeline")["ratings"]] == [4.2]
    assert site.client.delete("/users/ann/ratings/b1?time=2024-02-15").status_code == 204
    assert [row["rating"] for row in site.get("users", "ann", "timeline")["ratings"]] == [2]


def test_every_form_of_a_time_is_one_instant(empty):
    empty.rate(*((7, 1, 3, time) for time in (1700000000, 1700000000000, "2023-11-14T23:13:20+01:00")))
    assert [row["time"] for row in empty.get("users", "7", "ratings")["ratings"]] == ["2023-11-14T22:13:20Z"]
    assert empty.client.delete("/users/7/ratings/1?time=2023-11-14T23:13:20+01:00").status_code == 204


def test_ratings_page_through_ties_and_export_whole(empty):
    rows = [{"user": "ann", "item": f"é:{n}", "rating": 3, "time": 1700000000 + n // 4} for n in range(10)]
    rows[0] |= {"review": "Dry", "aspects": {"aroma": 4}}
    empty.client.post("/ratings", json={"ratings": rows})
    seen, cursor = [], {}
    for _ in range(4):
        page = empty.get("users", "ann", "ratings", limit=3, **cursor)
        seen, cursor = seen + page["ratings"], {"cursor": page["next"]}
    assert cursor == {"cursor": None}
    assert [row["item"] for row in seen] == [row["item"] for row in reversed(rows)]
    assert seen == empty.get("users", "ann", "export")["ratings"]
    assert (seen[-1]["review"], seen[-1]["aspects"]) == ("Dry", {"aroma": 4})


def test_a_rating_before_there_is_a_scale_names_the_setting(database_url):
    with site_on(database_url) as site:
        reply = site.client.post("/ratings", json={"ratings": [{"user": "a", "item": "b", "rating": 4}]})
    assert refused_field(reply) == "body.ratings[0].rating"
    assert "AFTERTASTE_SCALE" in reply.json()["detail"]


def test_bodies_past_a_limit_are_refused(shared):
    def post(content, headers=JSON):
        return shared.client.post("/ratings", content=content, headers=headers)

    row = '{"user":"a","item":"b","rating":4}'
    assert refused_field(post(f'{{"ratings":[{",".join([row] * (limits.BATCH + 1))}]}}')) == "body.ratings"
    assert "nested" in post("[" * 100_000).json()["detail"]
    assert "rows at most" in post("[" + "[]," * 300_000 + "[]]").json()["detail"]
    assert "32 MB" in refused_field(post(b" " * (limits.BODY_BYTES + 1)), 413)
    assert "32 MB" in refused_field(post(iter([b" " * 2**20] * 33)), 413)
    assert "Content-Type" in refused_field(post("{}", {"Content-Type": "text/plain"}), 415)
    for content in (b"", b"{", b"[]", b"null", b"\xff\xfe"):
        assert refused_field(post(content)) == "body"


def test_brackets_in_text_are_not_nesting(empty):
    name = '\\"' + "[{" * 100 + "\\"
    assert empty.client.put("/items/b1", json={"name": name, "categories": [name]}).json()["name"] == name

import json
import random
import tracemalloc

import pytest

from aftertaste_service.http import limits, parsing
from aftertaste_service.http.problems import Problem
from aftertaste_service.routes.items import ItemBatch
from aftertaste_service.routes.predictions import Pairs
from aftertaste_service.routes.ratings import NewRatings
from aftertaste_service.routes.recommendations import VisitorBody

SIZE = 30 * 2**20


def repeated(part):
    return part * (SIZE // len(part))


def keys(count):
    return b",".join(b'"%x":0' % n for n in range(count))


WRONG = {
    "unknown keys": lambda: b"{%b}" % b",".join([keys(100_000)] * 30),
    "unknown keys in one row": lambda: b'{"ROWS":[{%b}]}' % b",".join([keys(100_000)] * 30),
    "unknown keys in every row": lambda: b'{"ROWS":[%b{}]}' % repeated(b"{%b}," % keys(400)),
    "numbers for rows": lambda: b'{"ROWS":[%b1]}' % repeated(b"1.5,"),
    "lists in a field": lambda: b'{"ROWS":[{"item":[%b[]]}]}' % repeated(b"[],"),
    "one long text": lambda: b'{"ROWS":[{"item":"%b"}]}' % ("🍺".encode() + repeated(b"a")),
    "nesting": lambda: repeated(b"["),
}


@pytest.mark.parametrize("kind", WRONG)
def test_a_wrong_body_costs_less_than_its_own_size(kind):
    template = WRONG[kind]()
    for model, rows in (Pairs, b"pairs"), (NewRatings, b"ratings"), (ItemBatch, b"items"):
        body = template.replace(b"ROWS", rows, 1)
        tracemalloc.start()
        try:
            with pytest.raises(Problem) as refusal:
                parsing.parse(body, model)
            assert tracemalloc.get_traced_memory()[1] < SIZE / 4
        finally:
            tracemalloc.stop()
        assert refusal.value.status_code == 422


def test_a_bad_row_is_named_wherever_it_is():
    for place in (0, 1_234, 2_999):
        rows = [{"user": "ann", "item": "b1", "rating": "good" if n == place else 4} for n in range(3_000)]
        with pytest.raises(Problem) as refusal:
            parsing.parse(json.dumps({"ratings": rows}).encode(), NewRatings)
        assert refusal.value.errors[0]["field"] == f"body.ratings[{place}].rating"


def test_valid_rows_are_refused_once_they_hold_too_many_values(monkeypatch):
    monkeypatch.setattr(limits, "BODY_VALUES", 1_000)
    row = {"item": "b1", "categories": list("abcdefgh")}
    assert len(parsing.parse(json.dumps({"items": [row] * 80}).encode(), ItemBatch).items) == 80
    with pytest.raises(Problem, match=r"413.*in parts"):
        parsing.parse(json.dumps({"items": [row] * 100}).encode(), ItemBatch)


def test_the_longest_review_and_the_longest_filters_are_taken():
    row = {"user": "ann", "item": "b1", "rating": 4, "review": "🍺" * limits.REVIEW}
    assert parsing.parse(json.dumps({"ratings": [row] * 2}).encode(), NewRatings).ratings[1].review == row["review"]
    ids, categories = ["b1"] * limits.LIST, ["IPA"] * limits.CATEGORIES
    filters = {"candidate": ids, "exclude": ids, "category": categories, "exclude_category": categories}
    body = {**filters, "ratings": [{"item": "b1", "rating": 4}] * 5_000}
    assert parsing.parse(json.dumps(body).encode(), VisitorBody) == VisitorBody.model_validate(body)


def test_parsing_in_parts_agrees_with_parsing_whole(monkeypatch):
    monkeypatch.setattr(parsing, "_VALUES_AT_ONCE", 3)
    rows = json.dumps([{"item": name, "rating": 4} for name in ("a", '],"\\', "[{é", "b", "c")])
    twice = f'{{"ratings": {rows}, "r\\u0061tings": [{{"item": "z", "rating": 1}}]}}'
    assert [row.item for row in parsing.parse(twice.encode(), VisitorBody).ratings] == ["z"]
    chance, taken = random.Random(0), 0
    for _ in range(4_000):
        text = f'{{"exclude": ["a", "b"], "ratings": {rows}, "limit": 3}}'
        place = chance.randrange(len(text))
        text = text[:place] + chance.choice(["", *'[]{},"\\ 0']) + text[place + chance.choice([0, 1, 2, 26, 27]) :]
        try:
            expected = VisitorBody.model_validate(json.loads(text))
        except ValueError:
            with pytest.raises(Problem):
                parsing.parse(text.encode(), VisitorBody)
        else:
            assert parsing.parse(text.encode(), VisitorBody) == expected
            taken += 1
    assert taken > 200

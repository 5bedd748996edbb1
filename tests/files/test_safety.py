"""Damaged, huge and random input."""

import csv
import gzip
import io
import json
import subprocess
import sys
from random import Random

import pytest
import xlsxwriter

from aftertaste.errors import AftertasteError
from aftertaste.files import second_pass, spool
from aftertaste.files.formats import records, source
from aftertaste.files.formats.detect import open_table
from aftertaste.files.formats.table import FAULT, LINE
from tests.files.samples import EXPECTED, load, rows_of, saved, with_ratings
from tests.files.test_formats import SAVED

AWKWARD = ['"', ",", ";", "\n", "\r\n", " ", "é", "酒", "a", "7", "\\", "'", "{", "]", ":", "#"]


def awkward_text(random):
    return "x" + "".join(random.choices(AWKWARD, k=random.randrange(6))) + "y"


@pytest.mark.parametrize("way", ["gzip", "JSON", "JSON as the API takes it", "Parquet", "xlsx"])
def test_a_file_that_can_show_it_is_refused_wherever_it_is_cut(tmp_path, way):
    content = SAVED[way]
    for size in [*Random(0).sample(range(len(content)), 20), len(content) - 1]:
        with pytest.raises(AftertasteError):
            load(tmp_path, content[:size])


@pytest.mark.parametrize("way", ["MovieLens", "JSON Lines", "Python literals", "all quoted", "plain", "blocks"])
def test_a_text_file_cut_inside_a_row_never_gives_a_wrong_one(tmp_path, way):
    content, refused = SAVED[way], 0
    for size in range(len(content) - 48, len(content), 2):
        try:
            assert rows_of(load(tmp_path, content[:size])) <= EXPECTED
        except AftertasteError as error:
            assert "cut short" in str(error)
            refused += 1
    assert refused >= 15


def test_a_stray_quote_does_not_swallow_rows(tmp_path):
    rows = "".join(f"u{n},b,4,1700000000\n" for n in range(5))
    with pytest.raises(AftertasteError, match="quote opened on line 7"):
        load(tmp_path, "user,item,rating,time\n" + rows + 'ann,"b,4,1700000000\n' + rows)
    assert '"Weird" Ale' in load(tmp_path, f'user,item,rating,time\n{rows}ann,"Weird" Ale,4,1700000000\n').item_ids


def test_a_file_of_mostly_bad_rows_is_refused(tmp_path):
    with pytest.raises(AftertasteError, match=r"2 of its 3 rows.*line 3: 'good'"):
        load(tmp_path, with_ratings(4, "good", "bad"))


@pytest.mark.parametrize("seed", range(12))
def test_any_text_survives_wherever_the_batches_end(tmp_path, monkeypatch, seed):
    random = Random(seed)
    monkeypatch.setattr(source, "BATCH_CHARACTERS", random.randrange(150, 300))
    monkeypatch.setattr(records, "BATCH_CHARACTERS", 400)
    rows = [{"user": awkward_text(random), "item": awkward_text(random) if n % 9 < 3 else "b"} for n in range(40)]
    dialect = {"delimiter": random.choice(",;\t"), "lineterminator": random.choice(["\n", "\r\n"])}
    csv.writer(buffer := io.StringIO(), **dialect).writerows([("user", "item"), *(row.values() for row in rows)])
    one_line = [{key: text.replace("\n", "").replace("\r", "") for key, text in row.items()} for row in rows]
    blocks = "\n".join(f"user: {row['user']}\nitem: {row['item']}\nn: 1\n" for row in one_line)
    layouts = [
        (buffer.getvalue(), rows),
        (json.dumps(rows, indent=random.choice([None, 1])), rows),
        ("\n".join(map(repr, rows)), rows),
        (blocks, one_line),
    ]
    for content, expected in layouts:
        with open_table(saved(tmp_path, content), ["user", "item"]) as table:
            read = table.read()
        assert read.select("user", "item").to_dicts() == expected
        assert read[FAULT].count() == 0
        assert read[LINE].is_sorted()


@pytest.mark.parametrize("way", ["title", "MovieLens", "indented JSON", "Python literals", "blocks", "Parquet", "xlsx"])
def test_damage_gives_rows_or_a_message_and_never_a_crash(tmp_path, way):
    random = Random(way)
    for _ in range(25):
        content = bytearray(SAVED[way] if isinstance(SAVED[way], bytes) else SAVED[way].encode())
        for _ in range(random.randrange(1, 4)):
            at = random.randrange(len(content))
            content[at : at + random.randrange(3)] = random.choice([*AWKWARD, "", "\0"]).encode()
        try:
            loaded = load(tmp_path, bytes(content))
        except AftertasteError as error:
            assert str(tmp_path) in str(error) or "dates" in str(error)
        else:
            tally = loaded.tally
            assert len(loaded.rating) + tally.rejected + tally.repeated + tally.conflicts == tally.rows


def test_spilling_to_disk_and_row_order_change_nothing(tmp_path, monkeypatch):
    random = Random(1)
    rows = [
        (f"u{random.randrange(40)}", f"b{random.randrange(9)}", random.randint(1, 5), random.randint(1, 3))
        for _ in range(900)
    ]
    best = {(user, item, time): rating for user, item, rating, time in sorted(rows)}
    for name, size in (source, "BATCH_CHARACTERS"), (spool, "MEMORY_BYTES"), (second_pass, "PART_BYTES"):
        monkeypatch.setattr(name, size, 3_000 if name is source else 15_000)
    for _ in range(2):
        random.shuffle(rows)
        loaded = load(tmp_path, "user,item,rating,time\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
        assert rows_of(loaded) == {(user, item, rating, time * 1000) for (user, item, time), rating in best.items()}
        assert loaded.tally.repeated == len(rows) - len(set(rows))
        assert loaded.tally.conflicts == len(set(rows)) - len(best)
        keys = list(zip(loaded.user, loaded.item, loaded.time, strict=True))
        assert keys == sorted(keys)


LIMITED = """
import re, sys
from aftertaste.errors import AftertasteError
from aftertaste.files.loading import load_ratings
for path in sys.argv[1:]:
    try:
        load_ratings(path)
    except AftertasteError as error:
        print(error)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_files_past_the_limits_are_refused_in_little_memory(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "sparse") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "user")
        sheet.write(1_000_000, 16_000, "far")
    files = {
        saved(tmp_path, gzip.compress(b"a,b,4,1\n" * 2**20) * 500, "bomb"): "200 times its size",
        saved(tmp_path, with_ratings(4) + "x" * 2**25, "line"): "Line 3",
        saved(tmp_path, with_ratings(4) + 'a,"' + "x\n" * 2**23, "quote"): "quote opened on line 3",
        saved(tmp_path, "[" + '{"a":' * 2**20, "deep"): "nested too deeply",
        saved(tmp_path, "user,item" + ",x" * 5_000 + "\n", "wide"): "1,000 columns",
        tmp_path / "sparse": "16,000,000 cells",
    }
    output = subprocess.run(
        [sys.executable, "-c", LIMITED, *files], capture_output=True, text=True, timeout=120, check=True
    )
    *messages, peak_kilobytes = output.stdout.splitlines()
    for message, expected in zip(messages, files.values(), strict=True):
        assert expected in message
    assert int(peak_kilobytes) < 600_000

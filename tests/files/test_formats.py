import csv
import gzip
import io
import json

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from aftertaste.errors import AftertasteError
from aftertaste.files.formats.detect import open_table
from aftertaste.files.loading import load_ratings
from aftertaste.files.parse.doubts import ColumnsError
from aftertaste.model.data.scale import Scale
from tests.files.samples import EXPECTED, HEADER, RECORDS, ROWS, as_csv, load, rows_of, saved

PLAIN = as_csv()
FRAME = pl.DataFrame(ROWS, HEADER, orient="row")


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(**sheets):
    with xlsxwriter.Workbook(
        buffer := io.BytesIO(), {"remove_timezone": True, "default_date_format": "d/m/yy"}
    ) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


def unquoted(separator, header=True):
    rows = [HEADER] * header + [record.values() for record in RECORDS]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


SAVED = {
    "plain": PLAIN,
    "gzip": gzip.compress(PLAIN.encode()),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "UTF-16 with tabs": as_csv(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "Windows-1252": PLAIN.encode("cp1252"),
    "old Mac line ends": as_csv(lineterminator="\r"),
    "doubled line ends": as_csv(lineterminator="\r\r\n"),
    "no final line break": PLAIN.rstrip(),
    "semicolons and decimal commas": as_csv(delimiter=";", rating=lambda value: str(value).replace(".", ",")),
    "sep line": "sep=;\r\n" + as_csv(delimiter=";"),
    "bars": as_csv(delimiter="|"),
    "spaces": as_csv(delimiter=" "),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "title": 'My ratings, "2023"\n,,,\n\n' + PLAIN,
    "comments": "# From the club's \"log\n#\n" + PLAIN,
    "commented header": "# " + unquoted("\t"),
    "empty rows": PLAIN.replace("\n", "\n,,,\n  \n"),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "padding": unquoted(" ; "),
    "code fence": f"```csv\n{PLAIN}```\n",
    "other names": as_csv(header=("User ID", "WineID", "review_overall", "Date")),
    "headerless": unquoted("\t", header=False),
    "headerless with an empty column": unquoted("\t", header=False).replace("\n", "\t\n"),
    "MovieLens": unquoted("::", header=False),
    "date and time apart": "user\titem\trating\tDate\tTime\n"
    + "".join(f"{u}\t{i}\t{r}\t{t:%d.%m.%Y}\t{t:%H:%M}\n" for u, i, r, t in ROWS),
    "JSON": json.dumps(RECORDS),
    "indented JSON": "// saved by hand\n" + json.dumps(RECORDS, indent=2),
    "JSON as the API takes it": json.dumps({"tags": [{"a": 1}], "ratings": RECORDS, "more": False}),
    "JSON objects in a row": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "JSON Lines": "\r\n".join(map(json.dumps, RECORDS)),
    "nested JSON": "\n".join(json.dumps(record | {"user": {"id": record["user"]}}) for record in RECORDS),
    "Python literals": "\n".join(map(repr, RECORDS)) + "\n{}\n",
    "blocks": "\n".join("".join(f"review/{key}: {value}\n" for key, value in record.items()) for record in RECORDS)
    .replace("review/user", "review/userId")
    .replace("review/item", "beer/beerId"),
    "Parquet": parquet(FRAME),
    "gzipped Parquet": gzip.compress(parquet(FRAME.with_columns(pl.col("time").dt.convert_time_zone("Asia/Tokyo")))),
    "xlsx": workbook(notes=[["Read me"]], ratings=[["Tastings"], [], HEADER, *ROWS]),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_ratings(tmp_path, way):
    loaded = load(tmp_path, SAVED[way])
    assert rows_of(loaded) == EXPECTED
    assert loaded.tally.rejected == 0


@pytest.mark.parametrize("frame", [FRAME, FRAME.lazy(), pd.DataFrame(ROWS, columns=HEADER).set_index("user")])
def test_data_frames(frame):
    assert rows_of(load_ratings(frame)) == EXPECTED


def test_whole_ids_stay_whole_when_a_gap_makes_them_floats():
    frame = pd.DataFrame({"user": [7, None, 8], "item": ["a", "b", "c"], "rating": [1, 2, 3], "time": [1, 2, 3]})
    loaded = load_ratings(frame)
    assert loaded.user_ids == ["7", "8"]
    assert loaded.tally.reasons == {"no user": 1}


def test_ids_are_kept_exactly(tmp_path):
    users = ["007", "7", "7.0", "NA", "null", "9007199254740993", "#7", "'=1", " padded "]
    quoted = [f'"{user}"' if " " in user else user for user in users]
    loaded = load(tmp_path, "user,item,rating,time\n" + "".join(f"{user},b,4,1700000000\n" for user in quoted))
    assert loaded.user_ids == sorted(users)
    assert "'7.0'" in loaded.tally.notes[0]
    long_number = '[{"user": 9007199254740993, "item": 1.10, "rating": 4, "time": 1700000000}]'
    assert rows_of(load(tmp_path, long_number)) == {("9007199254740993", "1.10", 4, 1_700_000_000_000)}


def test_the_first_accent_may_be_far_down(tmp_path):
    text = "user,item,rating,time\n" + "ann,b,4,1700000000\n" * 20_000 + "Zoë,b,4,1700000000\n"
    for encoding in ("cp1252", "utf-8"):
        assert load(tmp_path, text.encode(encoding)).user_ids == ["Zoë", "ann"]
    assert load(tmp_path, text.replace("Zoë", "Łucja").encode("cp1250"), encoding="cp1250").user_ids[1] == "Łucja"
    with pytest.raises(AftertasteError, match="--encoding"):
        load(tmp_path, "Zoë,b,4,1700000000\n".encode() + text.encode("cp1252"))


def test_rejected_rows_keep_their_line_numbers(tmp_path):
    good = "".join(f"u{n},b,4,1700000000,\n" for n in range(9))
    bad = [",b,4,1,", "a,\\N,4,1,", "a,b,NaN,1,", "a,b,4,soon,", "a,b,4,5,1700000000,x", "x" * 257 + ",b,4,1,"]
    bad += ["9.0072E+15,b,4,1,", "a\0,b,4,1,"]
    text = 'Title\nuser,item,rating,time,review\nann,b,4,1700000000,"two\r\nlines"\n\n' + "\n".join(bad) + "\n" + good
    loaded = load(tmp_path, text)
    assert [(each.line, each.reason) for each in loaded.tally.examples] == [
        (6, "no user"),
        (7, "no item"),
        (8, "the rating is not a number"),
        (9, "the time cannot be read"),
        (10, "more cells than the table has columns"),
        (11, "the user id is longer than 256 characters"),
        (12, "a spreadsheet has rounded the user id"),
        (13, "the user id holds NUL"),
    ]
    assert loaded.reviews["text"][0] == "two\r\nlines"
    assert len(loaded.user_ids) == 10


def test_blocks_give_names_categories_aspects_text_and_votes(tmp_path):
    record = (
        "beer/name: Caf&#233; &amp; Cream\nbeer/beerId: {0}\nbeer/style: Stout &#40;Dry&#41;\nreview/aroma: 6/10\n"
        "review/palate: N/A\nreview/overall: {1}/20\nreview/time: 1200000000\nreview/profileName: kim\n"
        "review/helpfulness: 2/3\nreview/text: fish&notes\nAroma: toffee\n\n"
    )
    loaded = load(tmp_path, record.format(1, 3) + record.format(2, 4))
    assert (loaded.rating.tolist(), loaded.scale) == ([3, 4], Scale(0, 20))
    assert (loaded.names[0], loaded.categories[0]) == ("Café & Cream", ["Stout (Dry)"])
    assert loaded.reviews.row(0) == ('{"aroma":12.0}', "fish&notes\nAroma: toffee", 2, 3)


def test_literals_are_parsed_and_never_run(tmp_path):
    witness = tmp_path / "ran"
    lines = [*map(repr, RECORDS), f"{{'user': open({str(witness)!r}, 'w')}}", "{'a': " + "1+" * 99_999 + "1}"]
    loaded = load(tmp_path, "\n".join([*lines, '{"a":' * 9_999 + "1" + "}" * 9_999]) + "\n")
    assert loaded.tally.reasons == {"not a JSON or Python record": 3}
    assert not witness.exists()


def test_an_id_wins_over_a_name_and_a_rating_id_is_no_rating(tmp_path):
    text = "RatingID,reviewerName,reviewerID,beer_name,beer_beerid,Rating,Date\n9,Kim,A1,Pils,57,4,2020-01-01\n"
    loaded = load(tmp_path, text)
    assert (loaded.user_ids, loaded.item_ids, loaded.names, loaded.rating[0]) == (["A1"], ["57"], ["Pils"], 4)


@pytest.mark.parametrize(
    ("header", "flag", "columns"),
    [
        ("who,item,rating,time,x", "--columns user=COLUMN", {"user": "who"}),
        ("user_id,item,rating,time,customer id", "--columns user=user_id", {"user": "user_id"}),
        ("user,item,RatingID,time,x", "--columns rating=x", {"rating": "3"}),
        ("user,item,rating,time,rating", "--columns rating=rating", {"rating": "rating"}),
        ("user,item,rating,moment,x", "--columns time=moment", {"time": "Moment"}),
        ("0,1,2,3,4", "--columns user=1,item=2", {"user": "1", "item": "2", "rating": "3"}),
    ],
)
def test_a_doubt_shows_the_columns_and_the_flag_that_settles_it(tmp_path, header, flag, columns):
    text = f"{header}\nann,b1,4,1700000000,5\n"
    with pytest.raises(ColumnsError, match=flag) as raised:
        load(tmp_path, text)
    assert len(raised.value.columns) == 5
    assert rows_of(load(tmp_path, text, columns=columns)) == {("ann", "b1", 4, 1_700_000_000_000)}


def test_a_file_with_no_times_needs_row_order(tmp_path):
    text = "user,item,rating\nann,z,4\nann,a,5\n"
    with pytest.raises(AftertasteError, match="--row-order"):
        load(tmp_path, text)
    loaded = load(tmp_path, text, row_order=True)
    assert [row[1] for row in sorted(rows_of(loaded), key=lambda row: row[3])] == ["z", "a"]


def test_two_sheets_of_ratings_are_a_doubt(tmp_path):
    book = workbook(old=[HEADER, ROWS[0]], new=[HEADER, *ROWS])
    with pytest.raises(AftertasteError, match=r"old, new.*--sheet"):
        load(tmp_path, book)
    assert rows_of(load(tmp_path, book, sheet="new")) == EXPECTED


@pytest.mark.parametrize(
    "items",
    [
        "1::Pale (1999)::Ale|Hoppy\n2::Dark::(no genres listed)\n",
        "id;Title;style;style_name\n1;Pale (1999);37;Ale | Hoppy\n2;Dark;38;\n",
        "beer,name,category\n1,Pale (1999),Hoppy\n2,Dark,\n1,Pale (1999),Ale\n",
        "WineID,WineName,Type\n1,Pale (1999),\"['Ale', 'Hoppy']\"\n2,Dark,[]\n",
        json.dumps(
            {"items": [{"item": 1, "name": "Pale (1999)", "categories": ["Ale", "Hoppy"]}, {"item": 2, "name": "Dark"}]}
        ),
    ],
)
def test_items_files(tmp_path, items):
    loaded = load(tmp_path, "user,item,rating,time\nann,2,4,1700000000\n", items)
    assert (loaded.names, loaded.categories) == (["Pale (1999)", "Dark"], [["Ale", "Hoppy"], []])
    assert loaded.item.tolist() == [1]


def test_a_comment_can_name_the_columns_of_any_table(tmp_path):
    with open_table(saved(tmp_path, "# Paths, cited\n# FORMAT:  who  path\n\nann\ta;b\nbob\tc\n")) as table:
        assert table.read().select(table.columns).to_dicts() == [
            {"who": "ann", "path": "a;b"},
            {"who": "bob", "path": "c"},
        ]

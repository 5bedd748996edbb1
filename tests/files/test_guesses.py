"""Files whose columns are not what they seem: the right result, or one stop that names every flag."""

import bz2
import io
import json
import lzma
import resource
import subprocess
import sys
import zipfile
from compression import zstd
from random import Random

import pytest

from aftertaste.errors import AftertasteError
from aftertaste.library.fitting import fit
from aftertaste.model.data.scale import Scale
from aftertaste.store.database import Database
from aftertaste.store.ratings import delete_ratings, page_ratings
from aftertaste.store.state import read_state
from aftertaste.store.users import erase_user
from aftertaste.transfer.importing import import_files
from tests.files.samples import EXPECTED, as_csv, load, rated, rows_of, saved, with_ratings, with_times
from tests.store.totals import totals

ONE_RATING = "user,item,rating,time\nann,1,4,1700000000\n"
one_database = pytest.mark.parametrize("database_kind", ["sqlite"])


def stop(folder, content, items=None, **options):
    with pytest.raises(AftertasteError) as raised:
        load(folder, content, items, **options)
    return str(raised.value)


@pytest.mark.parametrize(
    ("column", "cells", "options", "first"),
    [
        ("genres", ["Noir, Western", "Musical"], {}, ["Noir", "Western"]),
        ("genre", ["Noir; Western", "Western; War", "Noir"], {}, ["Noir", "Western"]),
        ("categories", ["{Noir,Western}", "{War}"], {}, ["Noir", "Western"]),
        ("categories", ["Beer, Wine & Spirits", "Tea"], {}, ["Beer, Wine & Spirits"]),
        ("style", ["Stout, Imperial", "Gose"], {}, ["Stout, Imperial"]),
        ("genres", ["Noir, French|War", "War"], {}, ["Noir, French", "War"]),
        ("genres", ["Noir, French", "War"], {"category_separator": "|"}, ["Noir, French"]),
    ],
)
def test_commas_between_categories_and_inside_one(tmp_path, column, cells, options, first):
    items = f"item,{column}\n" + "".join(f'{n},"{cell}"\n' for n, cell in enumerate(cells, 1))
    assert load(tmp_path, ONE_RATING, items, **options).categories[0] == first


def test_an_author_is_a_user_only_if_items_have_several(tmp_path):
    shelf = "book_id,author,rating,date\n" + "".join(f"{n},Poet {n % 3},{n % 2 * 4},2023-01-1{n}\n" for n in range(6))
    message = stop(tmp_path, shelf)
    assert "no user column" in message
    assert "--user ID" in message
    assert "--unrated 0" in message
    loaded = load(tmp_path, shelf, user="me", unrated="0")
    assert (loaded.user_ids, loaded.item_ids) == (["me"], ["1", "3", "5"])
    reviews = "book_id,author,rating,date\n1,ann,4,2023-01-01\n1,bob,2,2023-01-02\n2,ann,5,2023-01-03\n"
    assert load(tmp_path, reviews).user_ids == ["ann", "bob"]


@pytest.mark.parametrize("mark", [0, -1])
def test_a_mark_for_not_rated(tmp_path, mark):
    text = with_ratings(*[mark] * 7, 6, 8, 10)
    for scale in None, Scale(1, 10):
        assert f"--unrated {mark}" in stop(tmp_path, text, scale=scale)
    loaded = load(tmp_path, text, unrated=str(mark))
    assert (loaded.rating.tolist(), loaded.scale) == ([6, 8, 10], Scale(1, 10))


def test_a_few_real_zeros_are_ratings(tmp_path):
    loaded = load(tmp_path, with_ratings(0, 0, *[5, 6, 7, 8, 9] * 4))
    assert (loaded.scale, loaded.tally.rejected) == (Scale(0, 10), 0)
    assert "--unrated 0" in stop(tmp_path, with_ratings(0, 0, *range(80, 100)))


@pytest.mark.parametrize(("user", "item"), [("m{}@example.com", "x{}"), ("{}", "{}"), ("k{}", "tt00{}")])
def test_items_before_users_with_no_header(tmp_path, user, item):
    rows = [(user.format(100 + n), item.format(n % 2), 3, 1_600_000_000 + 90_000 * n) for n in range(14)]
    swapped = "".join(f"{i},{u},{r},{t}\n" for u, i, r, t in rows)
    assert "--columns user=2,item=1" in stop(tmp_path, swapped)
    straight = load(tmp_path, "".join(",".join(map(str, row)) + "\n" for row in rows))
    assert rows_of(load(tmp_path, swapped, columns={"user": "2", "item": "1"})) == rows_of(straight)
    assert len(straight.user_ids) == 14


def test_one_name_for_several_items(tmp_path):
    rows = "kim,Pale,Oak,Ale,4,2023-01-01,71\nkim,Pale,Elm,Lager,2,2023-01-02,72\n"
    loaded = load(tmp_path, "user,beer_name,brewery,beer_type,rating,date,bid\n" + rows)
    assert (loaded.item_ids, loaded.categories) == (["71", "72"], [["Ale"], ["Lager"]])
    no_id = "user,beer_name,brewery,beer_type,rating,date,price\n" + rows
    assert "--columns item=beer_name+brewery" in stop(tmp_path, no_id)
    assert load(tmp_path, no_id, columns={"item": "beer_name+brewery"}).item_ids == ["Pale (Elm)", "Pale (Oak)"]
    assert load(tmp_path, no_id.replace("Elm", "Oak")).item_ids == ["Pale"]


@pytest.mark.parametrize(
    ("column", "nobody"), [("reviewer_name", "Anonymous"), ("customer_id", "0"), ("reviewer", "Jo")]
)
def test_one_name_for_several_people(tmp_path, column, nobody):
    text = f"{column},email,item,rating,date\n" + "".join(f"{nobody},{n}@x.org,b,4,2023-01-1{n}\n" for n in range(3))
    assert "user=email" in stop(tmp_path, text)
    assert len(load(tmp_path, text, columns={"user": "email"}).user_ids) == 3


def test_guests_are_left_out_and_a_user_numbered_0_is_not(tmp_path):
    text = "user,item,rating,time\n" + "".join(f"{'guest' if n else 'ann'},b{n},4,1700000000\n" for n in range(4))
    assert "--anonymous guest" in stop(tmp_path, text)
    assert load(tmp_path, text, anonymous=["guest"]).user_ids == ["ann"]
    assert load(tmp_path, text, anonymous=[""]).user_ids == ["ann", "guest"]
    numbered = "user,item,rating,time\n" + "".join(f"{n % 3},b{n},4,1700000000\n" for n in range(12))
    assert load(tmp_path, numbered).user_ids == ["0", "1", "2"]


def test_null_for_the_busiest_user_by_far(tmp_path):
    text = "user,item,rating,time\n" + "".join(f"{n if n < 4 else 'NULL'},b{n},4,1700000000\n" for n in range(9))
    assert "--anonymous NULL" in stop(tmp_path, text)


def test_a_reviews_title_and_an_items_average(tmp_path):
    rows = "".join(f"u{n},Great value,Arrived fast,5,2023-01-01,mug\n" for n in range(3))
    assert "reviews' own titles" in stop(tmp_path, "user,title,body,rating,date,page\n" + rows)
    assert load(tmp_path, "user,title,body,rating,date,product_handle\n" + rows).item_ids == ["mug"]
    text = "user,item,score,mark,date\n" + "".join(f"u{n},{n % 3},3.{n % 3},{1 + n % 5},2023-01-01\n" for n in range(9))
    assert "same on all of an item's rows" in stop(tmp_path, text)


def test_numbers_that_are_no_unix_times(tmp_path):
    assert load(tmp_path, with_times(2001, 1970)).time.tolist() == [978_307_200_000, 0]
    assert "1970" in stop(tmp_path, with_times(310, 4_500))
    assert load(tmp_path, with_times(310, 4_500), dates="unix").time.tolist() == [310_000, 4_500_000]


@pytest.mark.parametrize(("column", "ids"), [("parent_asin", ["PX"]), ("asin", ["VA", "VB"])])
def test_ratings_take_the_id_that_the_items_file_has(tmp_path, column, ids):
    ratings = "user_id,asin,parent_asin,rating,time\na,VA,PX,4,1700000000\nb,VB,PX,2,1700000000\n"
    assert load(tmp_path, ratings, f"{column},title\n" + "".join(f"{each},Tea\n" for each in ids)).item_ids == ids


def test_files_that_are_keyed_differently(tmp_path):
    ratings = "user,item,rating,time\n" + "".join(f"a,S{n},4,1700000000\n" for n in range(4))
    items = "product_id,name,ref\n" + "".join(f"{n},Tea {n},S{n}\n" for n in range(4))
    assert "--item-columns item=ref" in stop(tmp_path, ratings, items)
    assert load(tmp_path, ratings, items, item_columns={"item": "ref"}).names == [f"Tea {n}" for n in range(4)]
    assert "No item of" in stop(tmp_path, ratings, items.replace(",S", ",T"))
    ranked = "rank,id,name\n1,70,Tea\n2,80,Mate\n"
    assert load(tmp_path, ONE_RATING, ranked).item_ids == ["1", "70", "80"]


def test_one_id_with_two_names(tmp_path):
    items = "id,name\n1,Tea\n1,Mate\n"
    assert "--item-columns item=id" in stop(tmp_path, ONE_RATING, items)
    assert load(tmp_path, ONE_RATING, items, item_columns={"item": "id"}).names == ["Mate"]


def test_each_file_given_as_the_other_is_one_stop(tmp_path):
    ratings = "userId,movieId,rating,timestamp\n1,1,4,1700000000\n2,1,5,1700000000\n"
    message = stop(tmp_path, "movieId,title,genres\n1,Dawn,Noir\n", ratings)
    assert "seems to hold ratings" in message
    assert "give it as --items FILE" in message
    assert "seems to hold ratings" in stop(tmp_path, ratings, "1::7::4::1700000000\n2::8::5::1700000000\n")
    catalogue = "book_id,title,author,rating\n1,Dawn,Poet,4.2\n2,Dusk,Poet,3.9\n"
    assert load(tmp_path, ONE_RATING, catalogue).names == ["Dawn", "Dusk"]


def test_every_flag_is_named_at_once(tmp_path):
    rows = "".join(f"{n}@x.org,b,{0 if n else 8},03/04/202{n}\n" for n in range(4))
    message = stop(tmp_path, "who,item,rating,date\n" + rows)
    assert all(flag in message for flag in ("--columns user=who", "--dates day-first", "--unrated 0"))
    with pytest.raises(AftertasteError, match=r"(?s)columns=\{'user': 'who'\}.*dates='day-first'.*unrated='0'"):
        fit(saved(tmp_path, "who,item,rating,date\n" + rows))


@pytest.mark.parametrize(
    "text",
    [
        "user_id:token\titem_id:token\trating:float\ttimestamp:float\nann\t7\t4\t1700000000\n",
        "userId:ID(User),movieId:int,rating:double,timestamp:long\nann,7,4,1700000000\n",
        "Timestamp,Coffee Name,Member Username,Rating\n11/14/2023 22:13:20,7,ann,4\n",
        json.dumps(
            {"_id": {"$oid": "f1"}, "userId": {"$oid": "ann"}, "itemId": {"$numberInt": "7"}, "rating": 4}
            | {"createdAt": {"$date": {"$numberLong": "1700000000000"}}}
        ),
        json.dumps({"Item": {"user": {"S": "ann"}, "item": {"N": "7"}, "rating": {"N": "4"}, "ts": {"N": 1700000000}}}),
        json.dumps([{"user": "ann", "item": 7, "rating": 4, "time": {"_seconds": 1700000000, "_nanoseconds": 0}}]),
    ],
)
def test_other_programs_exports_need_no_flags(tmp_path, text):
    assert rows_of(load(tmp_path, text)) == {("ann", "7", 4, 1_700_000_000_000)}


@one_database
@pytest.mark.parametrize("others", [["Zoë"], []])
def test_a_stray_byte_does_not_change_how_the_other_lines_read(database, run, others):
    text = "user,item,rating,time\n" + "".join(f"{user},b,4,1700000000\n" for user in ["Inés", "ann", *others])
    run(text)
    erase_user(database, "Inés")
    with pytest.raises(AftertasteError, match=f"Line {4 + len(others)} "):
        run(text.encode() + "Noël,b,4,1700000000\n".encode("latin-1"))
    assert totals(database).users == 1 + len(others)


NAMES = {
    "cp1251": "Ольга Дмитрий Наталья Сергей Татьяна Квас Медовуха",
    "cp1250": "Władysław Grażyna Przemysław Bożena Stanisław Elżbieta Łomża",
    "shift_jis": "山田 さとう たかはし ワタナベ 純米酒 にごり",
    "cp1252": "Renée Jürgen Søren Begoña Conceição Kölsch Crémant",
}


@pytest.mark.parametrize("encoding", NAMES)
def test_legacy_encodings(tmp_path, encoding):
    names, random = NAMES[encoding].split(), Random(0)
    rows = "".join(f"{random.choice(names)},b{n},4,1700000000\n" for n in range(300))
    assert load(tmp_path, ("user,item,rating,time\n" + rows).encode(encoding)).user_ids == sorted(names)


def test_too_little_text_to_name_the_encoding(tmp_path):
    assert "'Paweł' with --encoding Windows-1250" in stop(tmp_path, ONE_RATING.replace("ann", "Paweł").encode("cp1250"))


def test_an_encoding_that_is_named_for_one_file_spares_the_other(tmp_path):
    loaded = load(
        tmp_path, ONE_RATING.replace("ann", "Paweł").encode("cp1250"), "id,name\n1,Łomża\n", encoding="cp1250"
    )
    assert (loaded.user_ids, loaded.names) == (["Paweł"], ["Łomża"])


def test_files_with_no_times_follow_and_repeat_one_another(database, run):
    first = ["bob,gose,3", "ann,mild,4", "ann,bock,1", "ann,stout,2"]

    def imported(*rows):
        return run("user,item,rating\n" + "".join(f"{row}\n" for row in rows), row_order=True).imported

    assert (imported(*first), imported("ann,stout,5")) == (4, 1)
    delete_ratings(database, "ann", "bock")
    before = page_ratings(database, "ann", None)
    assert [each.rating for each in before] == [5, 2, 4]
    assert imported(*first[1:]) == 0
    assert page_ratings(database, "ann", None) == before
    assert imported(*first, "ann,stout,5", "ann,stout,2", "ann,pils,3") == 2
    assert [each.rating for each in page_ratings(database, "ann", None)] == [3, 2, 5, 2, 4]


@one_database
def test_aspects_are_converted_from_their_own_scale(database, run):
    run(ONE_RATING)
    rows = "bob,1,100,1700000000,5,100\ncy,1,75,1700000000,3,50\n"
    run("user,item,rating,time,taste,aroma\n" + rows, scale=Scale(0, 100))
    assert [page_ratings(database, user, None)[0].aspects for user in ("bob", "cy")] == [
        {"taste": 5, "aroma": 5},
        {"taste": 3, "aroma": 3},
    ]


@one_database
def test_a_trial_files_scale_can_be_widened(database, run):
    run(ONE_RATING)
    real = with_ratings(0.5, *[3, 4.5] * 50)
    with pytest.raises(AftertasteError, match=r"--widen makes it 0\.5:5"):
        run(real)
    assert run(real, widen=True).imported == 101
    assert (read_state(database).scale, rated(database, "u0")) == (Scale(0.5, 5), {"b": 0.5})


@one_database
def test_ids_that_turned_into_floats_do_not_double_people(run):
    run(ONE_RATING.replace("ann", "17"))
    with pytest.raises(AftertasteError, match=r"like '17\.0'"):
        run(ONE_RATING.replace("ann", "17.0"))
    with pytest.raises(AftertasteError, match="--item-columns item=id"):
        run(ONE_RATING.replace(",1,", ",2,"), "id,name\n2.0,Tea\n")


def zipped(data, *others):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in "data/ratings.csv", "__MACOSX/data/._ratings.csv", *others:
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize("pack", [zipped, zstd.compress, bz2.compress, lzma.compress])
def test_packed_files(tmp_path, pack):
    packed = pack(as_csv().encode())
    assert rows_of(load(tmp_path, packed)) == EXPECTED
    assert "cut short" in stop(tmp_path, packed[:-8])
    assert "limit of 1,000 bytes" in stop(tmp_path, pack(as_csv().encode() * 50), max_bytes=1_000)


def test_an_archive_of_several_files_lists_them(tmp_path):
    assert "data/ratings.csv, movies.csv" in stop(tmp_path, zipped(b"a", "movies.csv"))


def test_a_full_disk_is_named(sqlite_url, tmp_path):
    text = with_ratings(*(1 + n * n % 401 / 100 for n in range(30_000)))
    packed, plain = saved(tmp_path, zstd.compress(text.encode()), "packed"), saved(tmp_path, text.replace(",b,", ",c,"))
    with Database(sqlite_url) as database:
        import_files(database, packed)
    for arguments in ["import", packed], ["import", plain], ["export", "ratings", tmp_path / "out.parquet"]:
        result = subprocess.run(
            [sys.executable, "-B", "-m", "aftertaste_cli", *arguments, "--database-url", sqlite_url],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
            capture_output=True,
            text=True,
        )
        [message] = result.stderr.splitlines()
        assert "disk is full" in message or "disk may be full" in message

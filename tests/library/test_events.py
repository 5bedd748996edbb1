from itertools import pairwise

import pandas as pd
import pytest

from aftertaste.errors import AftertasteError
from aftertaste.files import event_logs
from aftertaste.files.event_logs import read_events


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "log").write_text(text, encoding="utf-8")
        return read_events(tmp_path / "log", **options)

    return read


def spelled(log):
    names = [log.kinds[kind] for kind in log.sequences.event]
    starts = log.sequences.starts
    return {log.rows["sequence"][int(a)]: names[a:b] for a, b in pairwise(starts)}


@pytest.mark.parametrize(
    "text",
    [
        "case_id;activity;timestamp\nNA;b;2020-01-02T00:00:00Z\n007;c;2020-01-01\nNA;a;2020-01-02T00:30:00+01:00\n",
        "concept:name,time:timestamp,case:concept:name\nb,14/01/2020,NA\na,02/01/2020,NA\nc,03/01/2020,007\n",
        "user,session_id,path,ts\nx,NA,b,1700000001\nx,NA,a,1700000000\nx,007,c,1700000000\n",
        "patient,step,diagnosis\nNA,10,b\nNA,9,a\n007,1,c\n",
        "case,event,time\nNA,b,70000\nNA,a,30000\n007,c,25000\n007,,26000\n007,,27000\nNA,,28000\n",
        "case,event\nNA,a\n007,c\nNA,b\n",
        "case,path\nNA,a -> b\n007,c\n",
        '{"case": "NA", "event": "a"}\n{"case": "007", "event": "c"}\n{"case": "NA", "event": "b"}\n',
        '{"case": "NA", "events": ["a", "b"]}\n{"case": "007", "events": ["c"]}\n',
    ],
)
def test_layouts_give_the_same_sequences(read, text):
    assert spelled(read(text)) == {"NA": ["a", "b"], "007": ["c"]}


def test_paths_under_a_commented_header(read):
    log = read("# Games.\n# FORMAT:   player   timestamp   path   type\n\nx\t5\tB;C,_D;<\tquit\nx\t6\tA\tquit\n")
    assert spelled(log) == {1: ["B", "C,_D", "<"], 2: ["A"]}


def test_named_columns_and_separator(read):
    assert spelled(read("id,clicks\nx,a b\n", columns={"path": "clicks"}, separator=" ")) == {1: ["a", "b"]}
    log = read("who,what,when\nx,b,2\nx,a,1\n", columns={"sequence": "who", "event": "2", "time": "when"})
    assert spelled(log) == {"x": ["a", "b"]}


def test_a_pandas_frame_with_real_dates():
    frame = pd.DataFrame({"case": [1, 1], "event": ["b", "a"], "time": pd.to_datetime(["2020-02-01", "2020-01-01"])})
    assert spelled(read_events(frame)) == {"1": ["a", "b"]}


def test_equal_times_are_tied_in_any_row_order(read):
    rows = ["x,b,1", "x,a,1", "x,c,2", "y,c,2"]
    one, other = (read("\n".join(["case,event,time", *order])) for order in (rows, rows[::-1]))
    assert one.rows.equals(other.rows)
    assert one.sequences.tied.tolist() == [False, True, False, False]


def test_bad_rows_are_counted_and_named(read):
    log = read("case,event,time\nx,a,2020-01-01\nx,,2020-01-02\nx,b,soon\nx,c,2020-01-03\nx,d,2020-01-04\n")
    assert log.rejected == {"no event": 1, "unreadable time": 1}
    assert "line 4" in log.notes[-1]
    assert spelled(log) == {"x": ["a", "c", "d"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("case,event\n", "no events"),
        ("who,what\nx,a\n", "--columns sequence="),
        ("case,event,time\nx,a,03/04/2020\nx,b,04/05/2020\n", "--dates"),
        ("case,event,time\nx,a,soon\nx,b,later\n", "unreadable time"),
        ("case,path\nx,[a b]\n", "not JSON lists"),
        ("path,time\na,1\nb,2\n", "--separator"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(AftertasteError, match=message):
        read(text)


def test_the_rarest_kinds_are_pooled_but_keep_their_text(read, monkeypatch):
    monkeypatch.setattr(event_logs, "MOST_KINDS", 1)
    log = read("case,event\nx,a\nx,b\nx,a\nx,c\n")
    assert spelled(log) == {"x": ["a", event_logs.RARE_EVENTS] * 2}
    assert log.rows["event"].to_list() == list("abac")


def test_invisible_differences_are_dropped_and_near_twins_are_named(read):
    log = read("case,event\nx,Blood test\nx,Blood\u00a0test\nx,blood test\n")
    assert log.kinds == ["Blood test", "blood test"]
    assert "'Blood test' and 'blood test'" in log.notes[-1]

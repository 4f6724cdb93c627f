"""Lists of members, as spreadsheets save them."""

from datetime import datetime
from types import SimpleNamespace

import pytest

from gateway.cloud.members.rows import HEADINGS, booking_terms, cut_cards
from gateway.cloud.members.sheet import read_sheet
from gateway.errors import UserError

STORE = SimpleNamespace(
    id="store-1",
    name="静安店",
    time_zone="Asia/Shanghai",
    enrolment={"doors": ["front", "gym"]},
    status=None,
    door_names={"front": "大门"},
)
CLEAN = "姓名,卡号,结束日期\n张喆,0012345,2027/2/6\n"


def read(tmp_path, data, **options):
    (tmp_path / "list.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_sheet(tmp_path / "list.csv", HEADINGS, **{"ignore_others": False, **options})


def terms(**cells):
    cells = dict.fromkeys(HEADINGS, "") | {"doors": "front"} | cells
    return booking_terms(cells, [STORE], None, cut_cards([cells["card"]]))


@pytest.mark.parametrize(
    ("data", "number"),
    [
        *((CLEAN.replace("\n", "\r\n").encode(each), 2) for each in ("utf-8", "utf-8-sig", "gbk")),
        (CLEAN.replace(",", "\t").encode("utf-16"), 2),
        (CLEAN.replace("345", "345.0"), 2),
        ("sep=;\n" + CLEAN.replace(",", ";"), 3),
        ("会员名单,,\n\n" + CLEAN.replace("\n", ",\n,,\n"), 5),
        (' Name ,Card No.,END_DATE\n\u200b张喆\xa0,="0012345",\'2027/2/6', 2),
    ],
)
def test_every_way_to_save_it_gives_the_same_row(tmp_path, data, number):
    (row,) = read(tmp_path, data)
    assert (row.number, row.mistake) == (number, None)
    assert row.cells == {"name": "张喆", "card": "0012345", "end": "2027/2/6"}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"PK\x03\x04\x14\x00", "a workbook"),
        ("", "no row of headings"),
        ("张喆,12345\n", "no row of headings"),
        ("name,ned\nMei,2027/2/6\n", "unknown headings: 'ned'"),
        ("card,卡号\n1,2\n", "mean the same"),
        ('name,card\nLi,1\n"Mei,2\nWu,3\n', "row 3: not CSV"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, data, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, data)


@pytest.mark.parametrize(
    ("names", "encoding"),
    [("Müller José Zoë", "cp1252"), ("王芳 张喆 刘洋", "gbk"), ("王芳 刘洋 刘洋", "utf-8")],
)
def test_names_under_english_headings_keep_their_letters(tmp_path, names, encoding):
    text = "name,card\r\n" + "".join(f"{name},78250624\r\n" for name in names.split())
    assert [row.cells["name"] for row in read(tmp_path, text.encode(encoding))] == names.split()


def test_a_row_of_another_length_or_of_totals_is_a_mistake(tmp_path):
    rows = read(
        tmp_path, "name,card,end,性别\nLi,1\nWu,66,20417,,男\nMei,3,,女\n合计：3人,,,", ignore_others=True
    )
    assert [row.mistake and row.mistake[:13] for row in rows] == [
        "it has only 2",
        "it has a cell",
        None,
        "it holds tota",
    ]


def test_names_dates_and_codes_are_understood():
    assert terms(store="静安店", doors="Gym、大门", start="2027年2月6日", end="2027/2/6", card="0012345") == {
        "gateway": "store-1",
        "doors": ["gym", "front"],
        "starts_at": datetime.fromisoformat("2027-02-06T00:00+08:00").timestamp(),
        "ends_at": datetime.fromisoformat("2027-02-07T00:00+08:00").timestamp(),
        "card": "12345",
        "pin": None,
        "label": None,
    }
    assert terms(end="2027/2/6 21:30")["ends_at"] == datetime.fromisoformat("2027-02-06T13:30Z").timestamp()
    assert terms(end="长期")["ends_at"] is None
    assert [terms(pin=each)["pin"] for each in ("", "是", "No", "0123 4567")] == [
        True,
        True,
        None,
        "01234567",
    ]
    assert cut_cards(["6222020200112230", "6222020200112231"]) == set()


@pytest.mark.parametrize(
    ("column", "text", "message"),
    [
        ("card", "1.23E+10", "lost digits"),
        ("card", "6222020200112230000", "lost digits"),
        ("phone", "1,38E+10", "lost digits"),
        ("pin", "12345", "leading zero"),
        ("end", "6/2/2027", "ambiguous"),
        ("end", "46424", "count of days"),
        ("start", "2027/2/30", "no such date"),
        ("store", "徐汇店", "not known; give one of: store-1"),
        ("doors", "", "missing; give one of: front, gym"),
    ],
)
def test_a_bad_cell_is_named(column, text, message):
    with pytest.raises(ValueError, match=f"^{column}: .*{message}"):
        terms(**{column: text})

"""Importing members into a running service, with a real gateway."""

import pytest

from gateway.cloud.members.importing import import_members
from gateway.cloud.members.rows import HEADINGS
from gateway.cloud.members.sheet import read_sheet
from gateway.errors import UserError

MEMBERS = """姓名,手机号,卡号,到期日,密码
张伟,138 0000 0001,,2099/2/6,
王芳,,,,135791
李娜,,,2020/1/31,
"""


async def run_import(rig, text):
    (rig.folder / "list.csv").write_text(text)
    rows = read_sheet(rig.folder / "list.csv", HEADINGS, ignore_others=False)
    return await import_members(rig.fleet.database, rig.fleet.key, "test", rows, {}, "Asia/Shanghai")


@pytest.mark.usefixtures("either_database")
async def test_members_get_in_and_a_second_import_keeps_their_pins(rig):
    store = await rig.add_store()
    first = await run_import(rig, MEMBERS)
    assert [(each.change, bool(each.pin)) for each in first] == [*[("created", True)] * 2, ("created", False)]
    zhang = first[0].member
    await rig.shows(f"/v1/bookings/{zhang.booking}", state="stored")
    assert await store.opens(first[0].pin)
    assert [each["name"] for each in await rig.items("/v1/customers", q="13800000001")] == ["张伟"]

    audit = await rig.items("/v1/audit")
    assert await run_import(rig, MEMBERS) == [each._replace(change="unchanged") for each in first]
    assert await rig.items("/v1/audit") == audit
    later = await run_import(rig, MEMBERS.replace("2099/2/6", "2099/3/6"))
    assert (later[0].change, later[0].pin) == ("changed", first[0].pin)

    await rig.post(f"/v1/customers/{zhang.customer}/end_access")
    assert (await run_import(rig, MEMBERS))[0].change == "cancelled"
    await rig.shows(f"/v1/bookings/{zhang.booking}", state="revoked")
    assert not await store.opens(first[0].pin)
    await rig.http.delete(f"/v1/customers/{zhang.customer}")
    assert (await run_import(rig, MEMBERS))[0].change == "erased"


@pytest.mark.usefixtures("either_database")
async def test_each_bad_row_is_named_and_nothing_is_changed(rig):
    await rig.add_store()
    await rig.post("/v1/grants", {"gateway": "store-1", "door": "front", "kind": "pin", "code": "246810"})
    bad = "赵敏,,1.23E+10,,\n\n刘洋,13800000004,,,135791\n陈静,,,,246810\n"
    bad += "张三,13800000001,,,\n杨勇,无,,,\n,,,2099/1/1,\n"
    with pytest.raises(UserError) as refused:
        await run_import(rig, MEMBERS + bad + "王芳,,,,135791\n")
    assert [line.split(": ")[:2] for line in str(refused.value).splitlines()] == [
        ["row 5", "card"],
        ["row 7", "pin"],
        ["row 8", "pin"],
        ["row 9", "customer"],
        ["row 10", "phone"],
        ["row 11", "it names nobody; give a customer, a phone, a card or a name"],
        ["Bad rows", "6. Nothing was changed."],
    ]
    assert await rig.items("/v1/customers") == await rig.items("/v1/bookings") == []

import csv
import io

from gateway.cloud.console import export

CSV = "/console/api/history.csv"


async def test_the_history_is_whole_and_stays_text_in_a_spreadsheet(rig, monkeypatch):
    monkeypatch.setattr(export, "PAGE_SIZE", 2)
    store, other = await rig.add_store(), await rig.add_store("store-2")
    other.event("presented", door="front", sub="elsewhere")
    for sub in ("=1+1", " @SUM(A1)", '王芳;"x",y', "two\nlines", "plain"):
        store.event("presented", door="front", sub=sub, outcome="unknown")
    await rig.has_all_records(store)

    reply = await rig.http.get(CSV, params={"gateway": "store-1", "time_zone": "Asia/Shanghai"})
    assert reply.content.startswith(b"\xef\xbb\xbf")
    started, *rows = csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig")))
    assert "started" in started.values()
    assert [row["sub"] for row in rows] == ["'=1+1", "' @SUM(A1)", '王芳;"x",y', "two\\nlines", "plain"]
    assert {(row["gateway"], row["outcome"], row["time"][-6:]) for row in rows} == {
        ("store-1", "unknown", "+08:00")
    }
    assert len(await rig.items("/v1/audit", action="export_history", gateway="store-1")) == 1
    assert len((await rig.http.get(CSV, params={"gateway": "store-1", "until": 1})).text.splitlines()) == 1


async def test_it_needs_a_caller_and_a_real_time_zone(rig):
    assert (await rig.client_for(None).get(CSV, params={"gateway": "store-1"})).status_code == 401
    for zone in ("Mars/Base", "../etc", "Asia", "", "x" * 300):
        assert (await rig.http.get(CSV, params={"gateway": "store-1", "time_zone": zone})).status_code == 422

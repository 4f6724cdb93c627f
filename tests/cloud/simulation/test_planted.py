"""Each fault is planted in the service, and the judge must see it. `real` is the function without it."""

import pkgutil

import pytest

from gateway.cloud.agreement.compare import Step
from gateway.cloud.commands import replacing
from tests.cloud.simulation.run import run

_COMPARE = "gateway.cloud.agreement.compare"


def never(step):
    return lambda real, *given, **named: None if (found := real(*given, **named)) is step else found


def forgets_lockdowns(real, _should, held, **named):
    return real({}, held, **named)


def resumes_every_lockdown(real, *given, **named):
    return real(*given, **named | {"ends": None})


def revokes_before_it_grants(_real, connection, old, _successor):
    replacing.revoke(connection, "planted", old)


def drops_a_number_that_it_has_seen(real, connection, conditions, row):
    query = "SELECT 1 FROM events WHERE epoch = ? AND seq = ?"
    seen = connection.exec_driver_sql(query, (row["epoch"], row["seq"])).first()
    return not seen and real(connection, conditions, row)


@pytest.mark.parametrize(
    ("promise", "script", "place", "fault"),
    [
        ("revoked", "grant take_image revoke roll_back", f"{_COMPARE}.credential", never(Step.REVOKE)),
        ("lockdown", "lock_down wipe", f"{_COMPARE}.lockdowns", forgets_lockdowns),
        (
            "lockdown",
            "lock_down cut_store_off resume other_locks_down",
            "gateway.client:AsyncClient.resume",
            resumes_every_lockdown,
        ),
        ("booking", "book calm change_booking", f"{replacing.__name__}.hand_over", revokes_before_it_grants),
        ("page", "grant replace_pi", f"{_COMPARE}.credential", never(Step.SEND)),
        ("page", "grant restore_database", f"{_COMPARE}.credential", never(Step.ADOPT)),
        ("page", "grant roll_back", "gateway.cloud.history.events.add_once", drops_a_number_that_it_has_seen),
    ],
    ids=lambda value: value if isinstance(value, str) and "." not in value else "",
)
def test_the_judge_sees_it(monkeypatch, promise, script, place, fault):
    real = pkgutil.resolve_name(place)
    monkeypatch.setattr(place.replace(":", "."), lambda *given, **named: fault(real, *given, **named))
    promises = {each.promise for each in run(0, f"{script} calm").breaches}
    assert promise in promises
    assert "crash" not in promises


@pytest.mark.parametrize("alerted", [True, False])
def test_a_removed_key_may_go_on_opening_only_with_an_alert_out(monkeypatch, alerted):
    async def deliver_nothing(_agreement, store, *_):
        return store

    monkeypatch.setattr("gateway.cloud.agreement.loop.Agreement._deliver", deliver_nothing)
    if not alerted:
        monkeypatch.setattr("gateway.cloud.agreement.verdict.ALERT_AFTER_S", 3600)
    breaches = run(0, "change_key calm").breaches
    assert breaches == ([] if alerted else [("page", "store-1: the removed key fleet-1 opens front")])

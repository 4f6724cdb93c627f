from gateway.cli.remote.key_changes import describe_changes
from gateway.protocol.keys import PrivateKey


def keys(**rights):
    return {kid: PrivateKey.generate(kid, **each).public() for kid, each in rights.items()}


def test_each_key_shows_what_it_gains_and_loses():
    before = {"a": {"actions": ["open", "lockdown"]}, "b": {"actions": ["resume"], "doors": ["front"]}}
    after = keys(a={"doors": ["locker-*"]}, c={"actions": ["set_keys"]})
    before["a"]["thumbprint"] = after["a"].thumbprint
    assert describe_changes(after, {"key_ids": ["a", "b"], "keys": before}) == [
        "  a: gains status; LOSES lockdown; had every door, and will have only locker-*",
        "  c: is new, and may sign set_keys, at every door",
        "  b: is REMOVED, and loses resume, at only front",
        "WARNING: no key in the new set may sign lockdown, resume.",
        "WARNING: only keys that are limited to some doors may sign open.",
    ]


def test_losing_lockdown_is_shown_even_if_the_gateway_tells_nothing():
    lines = describe_changes(keys(next={}), None)
    assert lines[-1] == "WARNING: no key in the new set may sign lockdown, resume."


def test_rotation_warns_of_the_passes_grants_and_schedules_that_it_ends():
    before = {
        "gone": {"actions": ["pass"]},
        "weaker": {"actions": ["grant", "set_schedule"]},
        "narrower": {"actions": ["set_schedule"]},
        "same": {"actions": ["pass", "grant"]},
    }
    after = keys(
        weaker={"actions": ["set_schedule"]},
        narrower={"actions": ["set_schedule"], "doors": ["front"]},
        same=before["same"],
    )
    lines = describe_changes(after, {"key_ids": list(before), "keys": before})
    assert [line.partition(" will stop")[0] for line in lines if line.startswith("WARNING: all")] == [
        "WARNING: all passes that gone signed",
        "WARNING: all PINs and cards that weaker signed",
        "WARNING: all schedules that narrower signed for doors other than front",
    ]


def test_new_material_under_an_old_name_is_a_new_key_and_ends_what_the_old_one_signed():
    old, new = (keys(desk={"actions": ["grant"]}) for _ in range(2))
    held = {"actions": ["grant"], "thumbprint": old["desk"].thumbprint}
    first, warning = describe_changes(new, {"keys": {"desk": held}})
    assert ("NEW KEY" in first, "all PINs and cards that desk signed will stop" in warning) == (True, True)
    assert "upgrade this store" in describe_changes(new, {"keys": {"desk": {"actions": ["grant"]}}})[-1]

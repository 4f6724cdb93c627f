"""What a new set of keys would change at a gateway, as lines for people."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from gateway.protocol.keys import PublicKey
from gateway.protocol.names import Action

# Without these, staff cannot let a customer in or secure the store.
_ESSENTIAL = frozenset({Action.OPEN, Action.STATUS, Action.LOCKDOWN, Action.RESUME})
_LASTING = {
    Action.PASS: ("passes", "Wait until they have expired, or issue new ones."),
    Action.GRANT: ("PINs and cards", "Grant them again under a key that stays."),
    Action.SET_SCHEDULE: ("schedules", "Set them again under a key that stays."),
}


class _Rights(NamedTuple):
    actions: frozenset[str]
    doors: frozenset[str] | None

    @property
    def where(self) -> str:
        return "every door" if self.doors is None else f"only {_listed(self.doors)}"

    def __str__(self) -> str:
        return f"{_listed(self.actions)}, at {self.where}"


def describe_changes(keys: Mapping[str, PublicKey], status: Mapping[str, Any] | None) -> list[str]:
    """`status` is None if the gateway gave none."""
    after = {kid: _rights(key.actions, key.doors) for kid, key in keys.items()}
    present = (status or {}).get("keys") or {}
    before = {kid: _rights(each["actions"], each.get("doors")) for kid, each in present.items()}
    # Only a store of an earlier release gives no thumbprint.
    held = {kid: present[kid].get("thumbprint") for kid in keys if kid in present}
    renewed = {kid for kid, thumbprint in held.items() if thumbprint not in (None, keys[kid].thumbprint)}
    lines = []
    for kid, rights in after.items():
        if kid in renewed:
            lines.append(f"  {kid}: is a NEW KEY under an old name, and may sign {rights}")
        elif kid in before:
            lines.append(f"  {kid}: {_difference(before[kid], rights)}")
        else:
            state = "is new, and " if before else ""
            lines.append(f"  {kid}: {state}may sign {rights}")
    lines += [f"  {kid}: is REMOVED, and loses {old}" for kid, old in before.items() if kid not in after]
    lost = (_signable(before.values()) if before else _ESSENTIAL) - _signable(after.values())
    if lost:
        lines.append(f"WARNING: no key in the new set may sign {_listed(lost)}.")
    everywhere = _signable(each for each in before.values() if each.doors is None) if before else _ESSENTIAL
    if narrowed := everywhere - lost - _signable(each for each in after.values() if each.doors is None):
        lines.append(f"WARNING: only keys that are limited to some doors may sign {_listed(narrowed)}.")
    if None in held.values():
        lines.append(
            "WARNING: this store tells only its keys' names; upgrade this store. If a name now has a new "
            "key, all that the old key signed will stop working."
        )
    return lines + _ended_credentials(before, {kid: after[kid] for kid in after.keys() - renewed})


def _ended_credentials(before: Mapping[str, _Rights], after: Mapping[str, _Rights]) -> list[str]:
    """A pass, a grant or a schedule works only while the key that signed it could still sign it."""
    lines = []
    for kid, old in before.items():
        new = after.get(kid, _rights((), ()))
        narrowed = new.doors is not None and (old.doors is None or not old.doors <= new.doors)
        for action, (things, remedy) in _LASTING.items():
            if action in old.actions and (action not in new.actions or narrowed):
                where = f" for doors other than {_listed(new.doors or ())}" if action in new.actions else ""
                lines.append(f"WARNING: all {things} that {kid} signed{where} will stop working. {remedy}")
    return lines


def _difference(before: _Rights, after: _Rights) -> str:
    changes = []
    if gained := after.actions - before.actions:
        changes.append(f"gains {_listed(gained)}")
    if lost := before.actions - after.actions:
        changes.append(f"LOSES {_listed(lost)}")
    if before.doors != after.doors:
        changes.append(f"had {before.where}, and will have {after.where}")
    return "; ".join(changes) or f"stays, and may still sign {after}"


def _rights(actions: Iterable[str], doors: Iterable[str] | None) -> _Rights:
    return _Rights(frozenset(actions), None if doors is None else frozenset(doors))


def _signable(rights: Iterable[_Rights]) -> frozenset[str]:
    return frozenset(action for each in rights for action in each.actions)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "nothing"

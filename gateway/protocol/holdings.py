"""The sums by which a cloud finds out which grants and revocations a store holds.

Each item has a fingerprint and lies in one bucket. A sum is the XOR of fingerprints, so one change costs
the same however many items there are. Two sides that differ compare their buckets, and list only those.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

BUCKETS = 1024
_FINGERPRINT_BYTES = 7  # It fits a signed integer of 64 bits.
_TIMES = ("valid_from", "valid_until")


def bucket_of(credential: str) -> int:
    return int.from_bytes(hashlib.sha256(credential.encode()).digest()[:2]) % BUCKETS


def content_hash(value: object) -> str:
    """Of any JSON, such as a schedule's hours."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:16]


def fingerprint(item: Mapping[str, Any]) -> int:
    """Of an item of the report `holdings`. The count of uses is left out, so an opening changes no sum."""
    listed = [
        *(item.get(name) for name in ("credential", "door", "kind", "key_x", "uses")),
        *(None if item.get(name) is None else int(item[name]) for name in _TIMES),
        *(bool(item.get(name)) for name in ("revoked", "code_lost")),
    ]
    digest = hashlib.sha256(json.dumps(listed, separators=(",", ":")).encode()).digest()
    return int.from_bytes(digest[:_FINGERPRINT_BYTES])

"""The key of the hashes of PINs and cards, and which grants cannot be read without an earlier one.

Losing the key erases no hash, so putting its file back mends them all. These block, and raise JournalError.
"""

import hmac
import secrets

from gateway.edge.journal import entry_state, holdings
from gateway.edge.journal.journal import Journal
from gateway.edge.journal.state_files import CODE_KEY_FILE
from gateway.protocol.names import Via

_KEY_CHARS = 64
_STATE = "code_key_check"
_NO_KEY = "none"
_UNRECORDED = "unrecorded"  # an earlier release made the hash


class CodeKey:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._key: str | None = None  # it serves on if its file goes while the gateway runs
        self._noted: tuple[str | None, str] | None = None

    def hash(self, via: Via, digits: str, *, storing: bool = False) -> bytes | None:
        """None while there is no key. Only a code that is to be stored makes a new one."""
        if storing or not self._key:
            self._load(create=storing)
        return self._digest(f"{via} {digits}") if self._key else None

    def problem(self, now: float) -> str | None:
        """Why live grants do not open, or will not after a restart."""
        in_file = self._load(create=False)
        with self._journal.connection() as db:
            query = """SELECT EXISTS (SELECT 1 FROM grants WHERE ends_at > :now), EXISTS (
                SELECT 1 FROM lost_codes CROSS JOIN grants USING (credential, door) WHERE ends_at > :now
                UNION ALL
                SELECT 1 FROM grants INDEXED BY grants_by_code WHERE code_hash IS NULL AND ends_at > :now)"""
            any_live, any_lost = db.execute(query, {"now": now}).fetchone()
        if any_live and not in_file:
            return (
                f"the file {CODE_KEY_FILE.name} is missing or damaged; put it back, or send the grants again"
            )
        if any_lost:
            return f"some grants were stored under another {CODE_KEY_FILE.name}; send them again"
        return None

    def _load(self, *, create: bool) -> bool:
        """Returns whether the file holds the key."""
        state_dir = self._journal.state_dir
        with self._journal.connection():
            text = CODE_KEY_FILE.read(state_dir) or ""
            if in_file := len(text) == _KEY_CHARS:
                self._key = text
            elif create:
                self._key = self._key or secrets.token_hex(_KEY_CHARS // 2)
                CODE_KEY_FILE.write(state_dir, self._key)
                (state_dir / CODE_KEY_FILE.name).chmod(0o600)
        check = self._digest("check").hex() if self._key else _NO_KEY
        if self._noted != (self._journal.epoch, check):
            self._note(check, found=in_file)
            self._noted = self._journal.epoch, check
        return in_file or create

    def _note(self, check: str, *, found: bool) -> None:
        with holdings.changing(self._journal) as db:
            if (earlier := entry_state.read(db, _STATE) or _UNRECORDED) != check:
                db.execute(
                    "INSERT OR IGNORE INTO lost_codes SELECT credential, door, ? FROM grants", (earlier,)
                )
                mended = check, _UNRECORDED if found else check
                db.execute("DELETE FROM lost_codes WHERE key_check IN (?, ?)", mended)
                entry_state.write(db, _STATE, check)

    def _digest(self, text: str) -> bytes:
        assert self._key
        return hmac.digest(self._key.encode("latin-1"), text.encode(), "sha256")[:16]

"""The protocol's vocabulary and limits. Outside programs depend on every value here."""

import re
from enum import StrEnum

MAX_TOKEN_BYTES = 8192
MAX_LIFETIME_S = 60
MAX_CLOCK_SKEW_S = 5
MAX_HOLD_S = 12 * 3600
MIN_PULSE_S = 0.1
# A result repeats `action`, `door` and `sub`, and must itself fit in a token.
MAX_TEXT_BYTES = 1024
# Above this, a version may rise only by one, so that there is always room for a later version.
MAX_VERSION = 2**52
UNNAMED_LOCKDOWN = "unnamed"  # the id of one that an earlier release began
MAX_LOCKDOWN_ID_CHARS = 16

COMMAND_ID = re.compile(r"[A-Za-z0-9._:-]{1,128}")
TOPIC_PREFIX = "doors"


class Kind(StrEnum):
    """The `typ` header."""

    COMMAND = "door-command+jwt"
    RESULT = "door-result+jwt"
    EVENT = "door-event+jwt"
    STATUS = "door-status+jwt"
    PASS = "door-pass+jwt"
    KEYS = "door-keys+jwt"


class Action(StrEnum):
    OPEN = "open"
    STATUS = "status"
    HOLD_OPEN = "hold_open"
    LOCKDOWN = "lockdown"
    RESUME = "resume"
    SET_KEYS = "set_keys"
    INSPECT = "inspect"
    CONFIGURE = "configure"
    GRANT = "grant"
    REVOKE = "revoke"
    SET_SCHEDULE = "set_schedule"
    PASS = "pass"  # a key needs it to sign passes; no command has this action


RELEASING_ACTIONS = frozenset({Action.OPEN, Action.HOLD_OPEN})


class Feature(StrEnum):
    """In a status's `features`, beside the actions."""

    KEY_DOORS = "key_doors"  # it obeys a key's `doors`
    SHARED_CODES = "shared_codes"
    REPLACE_GRANT = "replace_grant"
    KEY_SETS = "key_sets"
    HOLDINGS = "holdings"  # the report of that name, a `digest` in the status, and ids for lockdowns


class Via(StrEnum):
    """What was presented at a reader. The last two are also the kinds of grant."""

    PASS = "pass"
    PIN = "pin"
    CARD = "card"


class Outcome(StrEnum):
    CONFIRMED = "confirmed"
    FAILED = "failed"
    UNKNOWN = "unknown"
    PENDING = "pending"


class Evidence(StrEnum):
    LOCK = "lock"
    DOOR = "door"
    RELAY = "relay"
    STORED = "stored"
    STATUS = "status"
    REPORT = "report"


class Report(StrEnum):
    """What `inspect` can ask for."""

    DOCTOR = "doctor"
    HISTORY = "history"
    TRACE = "trace"
    MESSAGES = "messages"
    CREDENTIALS = "credentials"
    CONFIG = "config"
    LOG = "log"
    HOLDINGS = "holdings"


class Refusal(StrEnum):
    """Why a token was rejected. These get no signed result and reserve no id."""

    MALFORMED = "malformed"
    TOO_LARGE = "too_large"
    UNKNOWN_KEY = "unknown_key"
    BAD_SIGNATURE = "bad_signature"
    WRONG_GATEWAY = "wrong_gateway"


class Reason(StrEnum):
    NONCE_REQUIRED = "nonce_required"

    ID_CONFLICT = "id_conflict"
    INVALID_COMMAND = "invalid_command"
    EXPIRED = "expired"
    NOT_YET_VALID = "not_yet_valid"
    NOT_PERMITTED = "not_permitted"
    UNKNOWN_DOOR = "unknown_door"
    LOCKDOWN = "lockdown"
    RATE_LIMITED = "rate_limited"
    BUSY = "busy"
    RETAINED = "retained"
    DEVICE_UNREACHABLE = "device_unreachable"
    RELAY_DID_NOT_SWITCH = "relay_did_not_switch"
    LOCK_DID_NOT_RELEASE = "lock_did_not_release"

    NO_READBACK = "no_readback"
    READBACK_LOST = "readback_lost"
    INTERRUPTED = "interrupted"
    JOURNAL_UNAVAILABLE = "journal_unavailable"
    JOURNAL_LOST = "journal_lost"

    STALE_VERSION = "stale_version"
    CREDENTIAL_EXISTS = "credential_exists"
    CODE_IN_USE = "code_in_use"
    UNDECRYPTABLE = "undecryptable"
    CREDENTIALS_FULL = "credentials_full"

    UNKNOWN_CREDENTIAL = "unknown_credential"
    OUTSIDE_HOURS = "outside_hours"
    REVOKED = "revoked"
    USED_UP = "used_up"
    WRONG_DOOR = "wrong_door"
    CLOCK_UNKNOWN = "clock_unknown"
    CREDENTIALS_LOST = "credentials_lost"
    LOCKED_OUT = "locked_out"


class EventName(StrEnum):
    STARTED = "started"
    DOOR_OPENED = "door_opened"
    DOOR_CLOSED = "door_closed"
    RELOCKED = "relocked"
    EXIT_PRESSED = "exit_pressed"
    OVERRIDE_USED = "override_used"
    MODE_CHANGED = "mode_changed"
    KEYS_CHANGED = "keys_changed"
    CONFIG_CHANGED = "config_changed"
    LINK_LOST = "link_lost"
    LINK_RESTORED = "link_restored"
    REFUSED = "refused"
    EVENTS_DROPPED = "events_dropped"
    PRESENTED = "presented"


class Alarm(StrEnum):
    FORCED_OPEN = "forced_open"
    HELD_OPEN = "held_open"
    RELOCK_FAILED = "relock_failed"
    UNCOMMANDED_RELEASE = "uncommanded_release"
    SENSOR_FAULT = "sensor_fault"
    BOARD_OFFLINE = "board_offline"
    FIRE = "fire"
    JOURNAL_FAULT = "journal_fault"
    LISTEN_FAILED = "listen_failed"
    SETTING_IGNORED = "setting_ignored"
    GUESSING = "guessing"
    READER_OFFLINE = "reader_offline"
    CLOCK_UNKNOWN = "clock_unknown"
    SCHEDULE_IGNORED = "schedule_ignored"
    CODE_KEY_LOST = "code_key_lost"


READER_ALARMS = frozenset({Alarm.GUESSING, Alarm.READER_OFFLINE})


class Mode(StrEnum):
    NORMAL = "normal"
    HOLD_OPEN = "hold_open"
    LOCKDOWN = "lockdown"
    SCHEDULED = "scheduled"


class ModeReason(StrEnum):
    """Why a door's mode changed."""

    HOLD_OPEN = "hold_open"
    LOCKDOWN = "lockdown"
    RESUME = "resume"
    TIME_OVER = "time_over"
    RELAY_DROPPED = "relay_dropped"
    BOARD_LOST = "board_lost"
    STOPPING = "stopping"
    RESTART = "restart"
    WITHDRAWN = "withdrawn"
    SCHEDULE = "schedule"

"""What the kernel knows about the clock's last synchronisation."""

import ctypes

_TIME_ERROR = 5
_ADJTIMEX = getattr(ctypes.CDLL(None), "adjtimex", None)
# The kernel adds this to its estimate of the error for each second without a synchronisation.
_ERROR_US_PER_S = 500


class _Timex(ctypes.Structure):
    _fields_ = (
        ("modes", ctypes.c_int),
        ("offset", ctypes.c_long),
        ("freq", ctypes.c_long),
        ("maxerror", ctypes.c_long),
        ("rest", ctypes.c_char * 512),  # larger than the rest of the struct on any platform
    )


def kernel_since_synchronised_s() -> float | None:
    timex = _Timex()  # zeroed, so the call changes nothing
    if _ADJTIMEX is not None and 0 <= _ADJTIMEX(ctypes.byref(timex)) < _TIME_ERROR:
        return float(timex.maxerror / _ERROR_US_PER_S)
    return None

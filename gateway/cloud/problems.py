"""A request that is refused. The API turns it into `application/problem+json`."""

import contextlib
from collections.abc import Iterator


class Problem(Exception):
    """`reason` is a word for programs, and `detail` a sentence for people."""

    def __init__(self, status: int, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.status, self.reason, self.detail = status, reason, detail


def not_found(kind: str, name: object) -> Problem:
    return Problem(404, f"unknown_{kind}", f"there is no {kind} {name!r}")


def invalid(field: str, remedy: str, reason: str = "invalid_request") -> Problem:
    return Problem(422, reason, f"{field}: {remedy}")


def key_reused() -> Problem:
    return Problem(422, "key_reused", "this Idempotency-Key was used for another request; choose a new one")


@contextlib.contextmanager
def as_invalid_request() -> Iterator[None]:
    """The client refuses a mistaken argument with a ValueError that says why."""
    try:
        yield
    except ValueError as error:
        raise Problem(422, "invalid_request", str(error)) from None

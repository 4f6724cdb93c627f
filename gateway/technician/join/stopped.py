"""Why a join stopped."""

from gateway.errors import UserError


class Stopped(UserError):
    """`problem` is a word for the console. If it `may_pass`, a later try can succeed with the same code."""

    def __init__(self, problem: str, message: str, *, may_pass: bool = True) -> None:
        super().__init__(message)
        self.problem, self.may_pass = problem, may_pass

"""The time for which the journal is complete. If it may have lost an id, the answer is `unknown`."""

from typing import NamedTuple

from gateway.edge.core.verdict import Verdict
from gateway.protocol.commands import Command
from gateway.protocol.names import MAX_CLOCK_SKEW_S, MAX_LIFETIME_S, Reason

# By then every command that a lost journal may have held has expired.
LOSS_WINDOW_S = MAX_LIFETIME_S + MAX_CLOCK_SKEW_S


class JournalSpan(NamedTuple):
    began_at: float | None = None  # None until a trusted clock has dated the journal
    pruned_before: float | None = None
    lost: bool = False  # within the window after a loss

    def answer_if_id_may_be_lost(self, command: Command) -> Verdict | None:
        """The answer for an id that is not in the journal, if its absence proves nothing."""
        exp = command.expires_at
        if self.lost:
            detail = f"the journal was lost; ids are accepted again {LOSS_WINDOW_S} s after the loss"
        elif exp is not None and self.began_at is not None and exp < self.began_at:
            detail = f"exp is {self.began_at - exp:.0f} s before this journal began"
        elif exp is not None and self.pruned_before is not None and exp < self.pruned_before:
            detail = "exp is older than the journal's retention"
        elif command.settling and self.began_at is None:
            detail = "the journal cannot tell when it began until the clock is synchronised"
        else:
            return None
        return Verdict.unknown(Reason.JOURNAL_LOST, detail)

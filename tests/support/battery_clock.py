"""A Pi's hardware clock, for a gateway on virtual time."""


class BatteryClock:
    """`state` is "good", "flat" or "missing". `error_s` is how far it is ahead of the true time."""

    def __init__(self, true_time):
        self.state, self.error_s = "missing", 0.0
        self._true_time = true_time

    def cut_power(self, off_s):
        """With a flat battery, it starts again from 1970."""
        if self.state == "flat":
            self.error_s = -self._true_time() - off_s

    async def read(self):
        return {} if self.state == "missing" else {"rtc-sim": self._true_time() + self.error_s}

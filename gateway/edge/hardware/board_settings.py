"""The keys that `[boards.NAME]` tables share. Each driver adds its own in a subclass, in its own module."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from gateway.common.settings import Section

# Boards on one link must agree on these.
SERIAL_KEYS = frozenset({"baud", "parity", "stop_bits"})


class BoardSettings(Section):
    """`init` asks for each key that has a `title`, and uses the title as its question."""

    driver: str = Field(description='name the board\'s family, such as driver = "waveshare"')
    link: str = Field(description='give a serial port\'s path, "tcp://host:502" or "rtu+tcp://host:4196"')
    timeout_s: float = Field(default=0.3, ge=0.01, le=10)
    poll_s: float = Field(default=0.1, ge=0.005, le=3600)

    def placed_in(self, folder: Path) -> Self:
        """With any path taken as relative to the configuration's folder."""
        return self.model_copy(update={"link": self.link.strip()})


class SerialSettings(BoardSettings):
    """A board that takes frames, on a serial port or through a network."""

    baud: int = Field(default=9600, ge=300, le=4_000_000)
    parity: Literal["N", "E", "O"] = "N"
    stop_bits: Literal[1, 2] = 1
    gap_s: float = Field(default=0, ge=0, le=0.5)
    warm_up_s: float = Field(default=0, ge=0, le=5)

    def placed_in(self, folder: Path) -> Self:
        link = self.link.strip()
        is_path = link and "://" not in link
        return self.model_copy(update={"link": str(Path(folder, link)) if is_path else link})

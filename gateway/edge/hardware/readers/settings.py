"""The keys that `[readers.NAME]` tables share. Each driver adds its own in a subclass, in its own module."""

from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from gateway.common.settings import Section


class ReaderSettings(Section):
    driver: str = Field(description='name the kind of reader, such as driver = "serial"')
    link: str = Field(description='give the device\'s path, such as link = "/dev/ttyACM0"')
    # Once loaded, each pattern is replaced by the doors that it matches.
    doors: list[str] = Field(min_length=1, description='list the doors it opens, such as doors = ["front"]')
    digits: Literal["pin", "card"] | None = None
    passes: bool = True  # whether it can scan a pass
    card_format: Literal["decimal", "hex", "rdm6300"] = "decimal"
    reverse_bytes: bool = False

    def kinds(self) -> set[str]:
        """Of the credentials that it can read."""
        return ({"pass"} if self.passes else set()) | ({self.digits} if self.digits else set())

    @field_validator("link")
    @classmethod
    def _device_path(cls, link: str, info: ValidationInfo) -> str:
        if not link.strip() or "://" in link or "\0" in link:
            raise ValueError("must be the path of a device on this machine; a network link is not supported")
        folder = (info.context or {}).get("folder")
        return str(folder / link.strip()) if folder else link.strip()

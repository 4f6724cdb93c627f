"""`join`: setting up a store from one code."""

import asyncio
import contextlib
import os
import shlex
import subprocess
import time
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.options import INSTALLED_CONFIG, ConfigOption
from gateway.cli.site.setup_options import LinkOption
from gateway.common.join_code import JoinCode
from gateway.common.text import paragraph
from gateway.edge.doctor.doctor import Doctor
from gateway.edge.doctor.findings import Finding, tally
from gateway.errors import UserError
from gateway.technician.init.questions import checked_link
from gateway.technician.join import boot_file
from gateway.technician.join.steps import Join
from gateway.technician.join.stopped import Stopped

app = typer.Typer()

AGAIN_S = 15
# NTP often comes a minute later, and the door opens without it.
_CLOCK_FAULTS = ("clock_unsynchronised", "clock_unknown", "certificate_not_yet_valid")
_RUNNING_SYSTEMD = Path("/run/systemd/system")


@app.command(
    epilog="Exits with 1 if it has not joined, and 3 if it has but doctor finds a fault other than the clock."
)
def join(
    code: Annotated[str, typer.Argument(help="From the console's Add a store.", show_default=False)] = "",
    config: ConfigOption = INSTALLED_CONFIG,
    link: LinkOption = None,
    boot: Annotated[
        list[Path] | None,
        typer.Option(help="Take the code from door-gateway-join.txt in this folder, and keep trying."),
    ] = None,
) -> None:
    """Join the cloud: find the board, write the config and keys, enrol, start, and run doctor. No pulse."""
    if bool(code) == bool(boot):
        raise typer.BadParameter("give either a code or --boot", param_hint="CODE")
    if boot:
        _from_boot_partition(boot, config, link)
        return
    try:
        _, faults = _join(JoinCode.find(code), config, link)
    except Stopped as error:
        again = " Then run the same command again." * error.may_pass
        raise UserError(paragraph(f"{error}{again}")) from None
    raise typer.Exit(3 if faults else 0)


def _from_boot_partition(folders: list[Path], config: Path, link: str | None) -> None:
    if not (files := boot_file.boot_files(folders)):
        raise UserError(f"There is no door-gateway-join.txt in {' or '.join(map(str, folders))}.")
    said = None

    def tell(text: str) -> None:
        """For someone who takes the card out to look."""
        nonlocal said
        if text != said:
            typer.echo(said := text)
            with contextlib.suppress(OSError):
                files[0].with_name(boot_file.RESULT).write_text(f"{text}\n", encoding="utf-8")
                os.sync()

    while True:
        try:
            code, given = boot_file.read(files)
            gateway, faults = _join(code, config, link or given)
            tell(f"Joined as {gateway}.\n{faults}".strip())
            break
        except UserError as error:
            if not (isinstance(error, Stopped) and error.may_pass):
                tell(f"Stopped: {error}")
                raise typer.Exit(1) from None
            tell(f"Still trying: {error}")
            time.sleep(AGAIN_S)
    for path in files:
        with contextlib.suppress(OSError):  # On a read-only partition, the next boot finds the job done.
            path.unlink()


def _join(code: JoinCode, config: Path, link: str | None) -> tuple[str, str]:
    """Returns the store's id, and the faults that doctor finds."""
    is_installed = config.absolute() == INSTALLED_CONFIG and _RUNNING_SYSTEMD.is_dir()
    joining = Join(code, config)
    gateway = joining.run(checked_link(link) if link else None, lambda text: typer.echo(paragraph(text)))
    typer.echo(f"Joined as {gateway}. Its config is {config}\n")
    started = (
        is_installed and not subprocess.run(["systemctl", "start", "door-gateway"], check=False).returncode
    )

    async def examine() -> list[Finding]:
        return [each async for each in Doctor(config).findings()]

    findings = asyncio.run(examine())
    typer.echo("\n".join([*(line for each in findings for line in each.lines()), "", tally(findings)]))
    serious = [each for each in findings if each.level == "fault" and each.code not in _CLOCK_FAULTS]
    if faults := "\n".join(line for each in serious for line in each.lines()):
        joining.report("doctor", faults)
    mend = "  Mend each FAULT above.\n" * bool(faults)
    start = "" if started else f"  door-gateway run -c {shlex.quote(str(config))}\n"
    typer.echo(f"\nNext:\n{mend}{start}  Test each door in the console.")
    return gateway, faults

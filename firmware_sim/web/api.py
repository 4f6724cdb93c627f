"""Routes. Each POST changes only the fields that it names, and answers with the new state."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict, Field

from firmware_sim.board import RelayFault
from firmware_sim.boards.waveshare import WaveshareBoard
from firmware_sim.door import Door, Jam, Sensor
from firmware_sim.faults import FaultKind, Only
from firmware_sim.site import Site
from firmware_sim.web.outside import OutsideSwitches
from firmware_sim.web.readers import ReaderBody, change_reader
from firmware_sim.web.state import Alarms, snapshot

STATIC = Path(__file__).with_name("static")
MAX_BODY = 4096
LOCAL_NAMES = ("127.0.0.1", "localhost", "::1")

T = TypeVar("T")
State = dict[str, Any]
Seconds = Annotated[float, Field(ge=0, le=3600)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class SiteBody(Body):
    fire: bool | None = None
    clear: bool = False


class DoorBody(Body):
    action: Literal["push", "force", "close"] | None = None
    exit: bool | None = None
    override: bool | None = None
    jam: Jam | None = None
    chatter: bool | None = None
    cut: dict[Sensor, bool] = {}


class BoardBody(Body):
    power: bool | None = None
    power_cycle_s: Seconds | None = None
    silent: bool | None = None
    silent_after_next_pulse: bool = False


class RelayBody(Body):
    on: bool | None = None
    fault: RelayFault | None = None
    shows: bool | None = None
    mode: Literal["normal", "linkage", "toggle", "edge"] | None = None


class FaultBody(Body):
    active: bool = True
    count: Annotated[int, Field(ge=1)] | None = None
    only: Only | None = None
    delay_s: Seconds | None = None


class BusBody(Body):
    plugged: bool | None = None
    echo: bool | None = None


def create_app(site: Site, *, local_only: bool = False, alarms: Alarms | None = None) -> FastAPI:
    """The page and its API. Every URL is relative, so it can be mounted under a prefix.

    `local_only` refuses other host names, which stops a web site that points its name at loopback.
    `alarms` gives the gateway's active alarms for the page to show, or None while they are not known.
    """
    outside = OutsideSwitches(site)
    state = partial(snapshot, site, outside, alarms)
    app = FastAPI(title="door-sim", docs_url=None, redoc_url=None)

    @app.middleware("http")
    async def guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _refusal(request, local_only) or await call_next(request)
        response.headers["Content-Security-Policy"] = "default-src 'self'; img-src data:"
        response.headers["Cache-Control"] = "no-store"
        return response

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Response:
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        return _problem(422, "; ".join(problems))

    @app.exception_handler(OSError)
    def link_taken(request: Request, error: OSError) -> Response:
        return _problem(409, f"a link cannot be served: {error}")

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(STATIC / "index.html")

    app.include_router(_site_routes(site, outside, state), prefix="/api")
    app.include_router(_board_routes(site, outside, state), prefix="/api/boards/{name:path}")
    app.mount("/static", StaticFiles(directory=STATIC))
    return app


def _problem(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)


def _refusal(request: Request, local_only: bool) -> Response | None:
    if local_only and request.url.hostname not in LOCAL_NAMES:
        return _problem(403, "open the simulator as 127.0.0.1 or localhost")
    if request.method != "POST":
        return None
    # A foreign page can send this type only after a CORS preflight, which is never granted.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        return _problem(415, "send the body as application/json")
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or "transfer-encoding" in request.headers:
        return _problem(411, "send a Content-Length")
    if int(length) > MAX_BODY:
        return _problem(413, f"the body is over {MAX_BODY} bytes")
    return None


def _find(what: str, things: Mapping[str, T], name: str) -> T:
    if name not in things:
        raise HTTPException(404, f"there is no {what} {name!r}")
    return things[name]


def _site_routes(site: Site, outside: OutsideSwitches, state: Callable[[], State]) -> APIRouter:
    routes = APIRouter()

    @routes.get("/state")
    def read_state() -> State:
        return state()

    @routes.post("/site")
    def change_site(body: SiteBody) -> State:
        if body.clear:
            _clear(site, outside)
        if body.fire is not None:
            site.set_fire(body.fire)
        return state()

    @routes.post("/doors/{name:path}")
    def change_door(name: str, body: DoorBody) -> State:
        with site.frozen():
            _change_door(_find("door", site.doors, name), body)
            return state()

    @routes.post("/buses/{name:path}")
    def change_bus(name: str, body: BusBody) -> State:
        bus = _find("bus", site.buses, name)
        if body.echo is not None:
            bus.set_echo(body.echo)
        if body.plugged is not None:
            (bus.plug if body.plugged else bus.unplug)()
        return state()

    @routes.post("/readers/{name:path}")
    def use_reader(name: str, body: ReaderBody) -> State:
        try:
            change_reader(_find("reader", site.readers, name), body)
        except ValueError as error:
            raise HTTPException(422, str(error)) from None
        return state()

    return routes


def _clear(site: Site, outside: OutsideSwitches) -> None:
    try:
        site.clear()
    finally:  # even if a link cannot be plugged in again
        _clear_settings(site, outside)


def _clear_settings(site: Site, outside: OutsideSwitches) -> None:
    """What the model does not take for faults: fire, held switches, relay modes and relays left on."""
    with site.frozen():
        site.set_fire(False)
        for door in site.doors.values():
            door.release_exit()
            door.set_override(False)
        outside.switch_all_off()
        for board in site.boards.values():
            if isinstance(board, WaveshareBoard):
                for number in board.relay_numbers:
                    if board.mode(number) != "normal":
                        board.set_mode(number, "normal")
                        board.set_relay(number, False)


def _change_door(door: Door, body: DoorBody) -> None:
    needed: list[Sensor] = [*body.cut, "door_contact"] if body.chatter else [*body.cut]
    for sensor in needed:
        if sensor not in door.circuits:
            raise HTTPException(422, f"door {door.name!r} has no {sensor}")
    for sensor, cut in body.cut.items():
        door.cut_wire(sensor, cut)
    if body.chatter is not None:
        door.set_chatter(body.chatter)
    if "jam" in body.model_fields_set:
        door.jam(body.jam)
    if body.exit is not None:
        (door.press_exit if body.exit else door.release_exit)()
    if body.override is not None:
        door.set_override(body.override)
    if body.action:
        getattr(door, body.action)()


def _board_routes(site: Site, outside: OutsideSwitches, state: Callable[[], State]) -> APIRouter:
    routes = APIRouter()

    @routes.post("/relays/{number}")
    def change_relay(name: str, number: int, body: RelayBody) -> State:
        board = _find("board", site.boards, name)
        if number not in board.relay_numbers:
            raise HTTPException(404, f"board {name!r} has no relay {number}")
        with site.frozen():
            if body.mode:
                if not isinstance(board, WaveshareBoard):
                    raise HTTPException(422, f"a {board.kind} board has no modes")
                board.set_mode(number, body.mode)
            fault, shows = board.relay_fault(number)
            board.set_relay_fault(
                number,
                body.fault if "fault" in body.model_fields_set else fault,
                shows=shows if body.shows is None else body.shows,
            )
            if body.on is not None:
                outside.switch(board, number, body.on)
            return state()

    @routes.post("/faults/{fault}")
    def change_fault(name: str, fault: FaultKind, body: FaultBody) -> State:
        board = _find("board", site.boards, name)
        if body.active:
            board.inject(fault, body.count, only=body.only, delay_s=body.delay_s)
        else:
            board.clear(fault)
        return state()

    @routes.post("")
    def change_board(name: str, body: BoardBody) -> State:
        board = _find("board", site.boards, name)
        if body.power is not None:
            board.set_power(body.power)
        if body.power_cycle_s is not None:
            board.power_cycle(body.power_cycle_s)
        if body.silent is not None:
            board.set_silent(body.silent)
        if body.silent_after_next_pulse:
            board.go_silent_after_next_pulse()
        return state()

    return routes

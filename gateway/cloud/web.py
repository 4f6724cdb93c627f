"""Assembles the web application."""

from typing import Any

from fastapi import FastAPI

from gateway import __version__
from gateway.cloud import joining
from gateway.cloud.api import admin, alerts, bookings, credentials, doors, events, joins, stores, wishes
from gateway.cloud.api.callers import CheckCaller, by_api_key
from gateway.cloud.api.errors import PROBLEMS, ProblemDetails, add_error_handlers
from gateway.cloud.console.app import add_console
from gateway.cloud.service import Service
from gateway.cloud.serving import NO_TELEMETRY


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """FastAPI lists only the schemas of `application/json` bodies by itself."""
        document = super().openapi()
        document["components"]["schemas"]["ProblemDetails"] = ProblemDetails.model_json_schema()
        return document


def create_app(fleet: Service) -> FastAPI:
    app = _Application(
        title="door-gateway fleet",
        version=__version__,
        description="Opens the doors of unstaffed stores. Times are seconds since 1970.",
        # FastAPI's own pages load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        responses=PROBLEMS,
        telemetry=NO_TELEMETRY,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.fleet = fleet
    app.state.authenticators = [by_api_key]
    app.add_middleware(CheckCaller)
    add_error_handlers(app)
    for module in (doors, bookings, stores, joins, joining, wishes, credentials, events, alerts, admin):
        app.include_router(module.router)
    add_console(app)
    return app

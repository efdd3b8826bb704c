"""The console."""

import asyncio

from fastapi import FastAPI

from lockstitch.services import Services


def console_app(services: Services, stopping: asyncio.Event) -> FastAPI:
    return FastAPI(openapi_url=None)

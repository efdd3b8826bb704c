"""Empty until the console stops listing it."""

from fastapi import APIRouter


def routes(*_: object) -> APIRouter:
    return APIRouter()

"""Health checks."""

from fastapi import APIRouter
from fastapi.responses import JSONResponse
from sqlalchemy.exc import SQLAlchemyError

from api.slack_listener import SlackListener
from lockstitch.config.installation import home_workspace
from lockstitch.services import Services


def health_routes(services: Services, listener: SlackListener | None) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz")
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/readyz")
    async def ready() -> JSONResponse:
        """200 once a message would be answered."""
        checks = {"database": True, "temporal": await services.waker.reaches_temporal()}
        try:
            await services.database.read(home_workspace)
        except SQLAlchemyError:
            checks["database"] = False
        if listener:
            checks["slack"] = await listener.is_listening()
        return JSONResponse(
            {name: "ok" if passed else "down" for name, passed in checks.items()},
            status_code=200 if all(checks.values()) else 503,
        )

    return router

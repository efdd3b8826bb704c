"""The page of a person's notifications, and of their choices about push and email."""

from collections.abc import Mapping
from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse

from api.console.listing import ROWS, Before, RowId, next_key, refused_as
from api.console.pages import page
from api.console.visit import LARGEST_ID, SignedIn, Visit
from lockstitch.config.store import load_settings
from lockstitch.delivery.notifications import NOTIFICATIONS_PATH
from lockstitch.errors import LockstitchError
from lockstitch.notifications import contacts, push
from lockstitch.notifications.listing import can_send_mail, choices_of, read_notifications
from lockstitch.services import Services


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix=NOTIFICATIONS_PATH), services.database

    @router.get("")
    async def show(visit: SignedIn, before: Before = LARGEST_ID) -> Response:
        return await draw(visit, {}, before)

    @router.post("/push")
    async def subscribe(visit: SignedIn) -> Response:
        offered = push.Subscription(*map(visit.field, ("endpoint", "p256dh", "auth")))
        settings = await database.read(load_settings, visit.person.workspace_id)
        with refused_as(422):
            await push.check_subscription(offered, settings.push_private_hosts)
        await database.write(push.subscribe, database.cipher, visit.person, offered)
        return Response(status_code=204)

    @router.post("/push/{subscription}/remove")
    async def unsubscribe(visit: SignedIn, subscription: RowId) -> Response:
        await database.write(push.unsubscribe, visit.person, subscription)
        return _back("unsubscribe")

    @router.post("/email/address")
    async def offer(visit: SignedIn) -> Response:
        if not await has_mail_server(visit):
            raise HTTPException(409, "No mail server is set. Whoever runs Lockstitch can set `SMTP_URL`.")
        try:
            await database.write(contacts.offer_address, database.cipher, visit.person, visit.field("email"))
        except LockstitchError as error:
            return await draw(visit, {"email": str(error)})
        return _back("address")

    @router.post("/email/code")
    async def confirm(visit: SignedIn) -> Response:
        try:
            await database.write(contacts.confirm_address, database.cipher, visit.person, visit.field("code"))
        except LockstitchError as error:
            return await draw(visit, {"code": str(error)})
        return _back("code")

    @router.post("/email/{choice}")
    async def choose(visit: SignedIn, choice: Literal["on", "off", "forget"]) -> Response:
        if choice == "forget":
            await database.write(contacts.forget_address, visit.person)
        else:
            await database.write(contacts.set_wants_email, visit.person, wants_email=choice == "on")
        return _back(choice)

    async def has_mail_server(visit: Visit) -> bool:
        return await database.read(can_send_mail, services.environment, visit.person)

    async def draw(visit: Visit, errors: Mapping[str, str], before: int = LARGEST_ID) -> Response:
        found = await database.write(read_notifications, visit.person, before, ROWS + 1)
        return await page(
            services,
            visit,
            "notifications.html",
            notifications=found[:ROWS],
            older=next_key([each.id for each in found]),
            has_mail_server=await has_mail_server(visit),
            errors=errors,
            **vars(await database.write(choices_of, database.cipher, visit.person)),
        )

    return router


def _back(done: str) -> Response:
    return RedirectResponse(f"{NOTIFICATIONS_PATH}?done={done}", 303)

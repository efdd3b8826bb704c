"""How the console's pages slow down with the answers that are stored: python -m benchmarks.console

A whole Lockstitch process serves them from SQLite. Its processor time is given beside the best time on the
clock, as other work on the machine disturbs it less.
"""

import asyncio
import itertools
import json
import secrets
import time
from contextlib import AsyncExitStack, closing
from datetime import timedelta

import aiohttp
import psutil
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from benchmarks.bench import open_bench
from benchmarks.console_history import add_history
from lockstitch.billing.models import UsageTotal
from lockstitch.config.environment import parse_environment
from lockstitch.config.installation import home_workspace, open_database
from lockstitch.conversations.answer_models import Answer
from lockstitch.db.columns import now
from lockstitch.identity.models import MembershipStatus, Token, TokenKind
from lockstitch.identity.people import slack_person
from lockstitch.identity.sign_in import cookie_name, digest

SIZES = (10_000, 100_000)
AT_ONCE = 10_000
REPEATS = 10
PEOPLE, CHANNELS = 50, 20
EVERYONES = ["/", "/approvals", "/conversations", "/tasks", "/usage"]
PAGES = {
    "member": [*EVERYONES, "/usage?period=month", "/answers/{answer}", "/conversations/{conversation}"],
    # Their lists are empty, which is found out last if a query has no index.
    "newcomer": EVERYONES,
    "admin": [
        *EVERYONES,
        *("/usage?split=person", "/usage?period=month", "/conversations?whose=all", "/tasks?whose=all"),
        *("/memory", "/skills", "/projects", "/pages", "/feedback", "/activity"),
    ],
}


def add_people(tx: Session, users: list[str]) -> list[int]:
    people = [slack_person(tx, 1, user, user) for user in users]
    for person in people:
        person.standing, person.is_admin = MembershipStatus.MEMBER, person is people[0]
    return [person.id for person in people]


def session_for(tx: Session, person_id: int) -> str:
    secret = secrets.token_urlsafe()
    whose = {"workspace_id": 1, "person_id": person_id}
    tx.add(
        Token(digest=digest(secret), kind=TokenKind.SESSION, expires_at=now() + timedelta(days=1), **whose)
    )
    return secret


def latest_of(tx: Session, person_id: int) -> dict[str, int]:
    answer = tx.get_one(Answer, tx.scalar(select(func.max(Answer.id)).where(Answer.asker_id == person_id)))
    return {"answer": answer.id, "conversation": answer.conversation_id}


async def measure(product: psutil.Process, browser: aiohttp.ClientSession, path: str) -> dict[str, float]:
    async def fetch() -> float:
        began = time.perf_counter()
        async with browser.get(path, raise_for_status=True) as response:
            await response.read()
        return time.perf_counter() - began

    await fetch()  # The first compiles its template, asks Slack about channels, and totals past days.
    before = sum(product.cpu_times()[:2])
    best = min([await fetch() for _ in range(REPEATS)])
    return {"cpu": (sum(product.cpu_times()[:2]) - before) / REPEATS, "clock": best}


async def main() -> None:
    async with open_bench({}) as bench, AsyncExitStack() as stack:
        product = psutil.Process(bench.product.pid)
        environment = parse_environment(product.environ())
        database = stack.enter_context(closing(await open_database(environment)))
        users = [bench.slack.add_user(f"person{number}") for number in range(PEOPLE + 1)]
        channels = [bench.slack.add_channel(f"room{number}") for number in range(CHANNELS)]
        *people, newcomer = await database.write(add_people, users)
        browsers = {}
        for who, person in {"admin": people[0], "member": people[1], "newcomer": newcomer}.items():
            cookies = {
                cookie_name(await database.read(home_workspace)): await database.write(session_for, person)
            }
            browsers[who] = await stack.enter_async_context(
                aiohttp.ClientSession(environment.console_url, cookies=cookies)
            )

        times: dict[tuple[str, str], list[dict[str, float]]] = {
            (who, path): [] for who in PAGES for path in PAGES[who]
        }
        for start, end in itertools.pairwise((0, *SIZES)):
            for _ in range(start, end, AT_ONCE):
                await database.write(add_history, AT_ONCE, people, channels)
            # The history is dated back, so its days have to be totalled again.
            await database.write(lambda tx: tx.execute(delete(UsageTotal)))
            latest = await database.read(latest_of, people[1])
            for (who, path), taken in times.items():
                taken.append(await measure(product, browsers[who], path.format(**latest)))
    for (who, path), (few, many) in times.items():
        figures = {f"{kind}_ms": [round(1_000 * few[kind]), round(1_000 * many[kind])] for kind in few}
        print(
            json.dumps({"who": who, "page": path, **figures, "cpu_ratio": round(many["cpu"] / few["cpu"], 1)})
        )


if __name__ == "__main__":
    asyncio.run(main())

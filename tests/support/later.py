"""What people do with work that they leave for later, and a way to make its time come."""

import asyncio
import re
from datetime import timedelta

from sqlalchemy import update

from lockstitch.db.columns import now
from lockstitch.features.schedules.models import ScheduledTask
from lockstitch.features.schedules.tasks import signal_task
from slacksim import Call, Say
from tests.support.desk import told
from tests.support.world import unique


async def use(world, tool, arguments, *, user=None, channel=None, under=None):
    """Has the agent call a tool. Returns the message that asked, and what the tool said."""
    question = world.script(Say(calls=[Call(tool, arguments)]), told)
    asked = await world.ask(question, user=user, channel=channel, under=under)
    await world.until(lambda: len(world.requests(question)) == 2, asked)
    return asked, world.requests(question)[-1].tool_results[0]


class Task:
    def __init__(self, world, number, title, instruction, channel):
        self.world, self.id, self.title, self.instruction, self.channel = (
            world,
            number,
            title,
            instruction,
            channel,
        )

    async def fall_due(self, ago=timedelta(), at=None):
        def move(tx):
            tx.execute(update(ScheduledTask).filter_by(id=self.id).values(due_at=at or now() - ago))
            signal_task(tx, tx.get_one(ScheduledTask, self.id))

        await self.world.in_database(move)

    async def run(self):
        """Lets it fall due, and returns what came of that."""
        before = len(self.outcomes())
        await self.fall_due()
        return (await self.ended(before + 1))[-1]

    async def ended(self, times=1):
        await self.world.until(lambda: len(self.outcomes()) >= times)
        return self.outcomes()

    def outcomes(self):
        query = "select outcome from runs where task_id = :id and state = 'ended' order by ended_at"
        return [outcome for (outcome,) in self.world.product.sql(query, id=self.id)]

    @property
    def row(self):
        return self.world.product.sql("select * from scheduled_tasks where id = :id", id=self.id)[0]

    @property
    def lines(self):
        return [m for m in self.world.slack.messages(self.channel) if m.text == f"Scheduled: {self.title}"]

    @property
    def threads(self):
        return [self.world.texts(line)[1:] for line in self.lines]

    async def owner_is_told(self, user):
        """Every direct message about it, once all that are due have been sent."""
        await posts_are_out(self.world)
        return [
            m.text
            for m in self.world.slack.messages(self.world.slack.dm(user))
            if f"“{self.title}”" in m.text
        ]


async def posts_are_out(world):
    await world.until(lambda: not world.product.sql("select 1 from posts where is_due"))


def daily(**changes):
    """Its own time is half a day away, so that it does not fall due while the tests run."""
    time = f"{now() + timedelta(hours=12):%H:%M}"
    return {"title": "Digest", "instruction": "Sum up.", "repeat": "daily", "time": time} | changes


async def schedule(world, *replies, user=None, channel=None, **changes):
    """A task to whose runs the model gives these replies."""
    title, instruction = unique("digest"), world.script(*replies or ["All is well."])
    arguments = daily(title=title, instruction=instruction, **changes)
    asked, said = await use(world, "schedule_task", arguments, user=user, channel=channel)
    await world.answered(asked)
    return Task(world, int(re.match(r"Saved as task (\d+)", said)[1]), title, instruction, asked.channel)


def held(text="Found 42."):
    """A reply that hangs, and what releases it."""
    gate = asyncio.Event()
    return Say(text, hold_after=1, gate=gate), gate.set


async def start_background(world, *replies, report="Here is the result.", **where):
    """Returns the message that asked, the task's number, and its instructions."""
    name, instructions = unique("research"), world.script(*replies)
    world.model.on(
        lambda request: is_report(request, name), Say(report) if isinstance(report, str) else report
    )
    asked, said = await use(
        world, "start_background_task", {"name": name, "instructions": instructions}, **where
    )
    return asked, int(re.match(r"Background task (\d+)", said)[1]), instructions


def is_report(request, name=""):
    newest = request.last_user.rpartition("<message ")[2]
    return newest.startswith('from="a background task"') and name in newest and not request.tool_results


async def run_card(world, asked, run, status):
    def find():
        cards = [reply for reply in world.replies(asked) if f"/runs/{run}|" in str(reply.blocks)]
        assert len(cards) <= 1
        return next((card for card in cards if status in card.text), None)

    return await world.until(find, asked)

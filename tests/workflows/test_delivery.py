"""The delivery workflow on a real Temporal server, with plans and jobs that the test scripts."""

import asyncio
from datetime import timedelta

import pytest
from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from lockstitch.contracts.delivery import PLAN_DELIVERY, Action, DeliveryInput, DeliveryKind, Job, Plan
from tests.support.ports import free_port
from tests.support.waiting import eventually
from tests.support.world import unique
from worker.embedded.server import EmbeddedTemporal
from workflows.delivery import DeliveryWorkflow

pytestmark = pytest.mark.full

FAILING = Job(Action.POST_CARD, 1, "Post a failing card", "thread")
SOUND = Job(Action.POST_CARD, 2, "Post a card", "thread")
PUSH = Job(Action.SEND_NOTIFICATION, 3, "Send the push")


class Script:
    def __init__(self):
        self.due, self.plans, self.begun, self.handed_over = [], 0, [], asyncio.Event()

    @activity.defn(name=PLAN_DELIVERY)
    async def plan(self, _: DeliveryInput) -> Plan:
        self.plans += 1
        return Plan(list(self.due))

    @activity.defn(name=Action.POST_CARD.value)
    async def post_card(self, job: Job) -> str:
        self.begun.append(job)
        if job == FAILING:
            raise ApplicationError("Slack is down", next_retry_delay=timedelta(hours=1))
        self.due.remove(job)
        return "Posted"

    @activity.defn(name=Action.SEND_NOTIFICATION.value)
    async def send(self, job: Job) -> str:
        self.due.remove(job)
        self.begun.append(job)
        await self.handed_over.wait()
        return "Sent"


@pytest.fixture(scope="module")
async def client(tmp_path_factory, temporal_program):
    folder = tmp_path_factory.mktemp("temporal")
    async with EmbeddedTemporal(temporal_program, folder, port=free_port(), ui_port=free_port()) as server:
        await server.ready()
        yield await Client.connect(server.address)


@pytest.fixture
async def script(client):
    script, queue = Script(), unique("queue")

    async def start(*jobs):
        script.due = list(jobs)
        delivery = DeliveryInput(DeliveryKind.CARDS, 1)
        return await client.start_workflow(DeliveryWorkflow.run, delivery, id=queue, task_queue=queue)

    script.start, activities = start, [script.plan, script.post_card, script.send]
    async with Worker(client, task_queue=queue, workflows=[DeliveryWorkflow], activities=activities):
        yield script
        script.handed_over.set()


async def is_doing(workflow, what):
    async def says_so():
        return (await workflow.query(DeliveryWorkflow.status)).doing == what

    await eventually(says_so)


async def test_a_card_in_back_off_holds_up_no_other_and_is_dropped_once_it_is_not_wanted(script):
    workflow = await script.start(FAILING, SOUND)
    await eventually(lambda: SOUND in script.begun)
    await is_doing(workflow, FAILING.summary)

    script.due.clear()
    await workflow.signal("card_changed")

    await workflow.result()
    assert script.begun == [FAILING, SOUND]


async def test_a_card_waits_for_one_from_an_earlier_plan_but_only_in_its_own_place(script):
    workflow = await script.start(FAILING)
    await eventually(lambda: script.begun)
    script.due += [copy := Job(Action.POST_CARD, 4, "Post a copy", "person/1"), SOUND]

    await workflow.signal("card_changed")

    await eventually(lambda: SOUND in script.begun)
    events = (await workflow.fetch_history()).events
    steps = ("activity_task_scheduled_event_attributes", "timer_fired_event_attributes")
    order = [steps.index(kind) for each in events if (kind := each.WhichOneof("attributes")) in steps]
    assert (order, copy in script.begun) == ([0, 0, 1, 0], True)


async def test_a_corrected_clock_ends_a_back_off(script):
    workflow = await script.start(FAILING)
    await eventually(lambda: script.begun)

    await workflow.signal("clock_corrected", {})

    await eventually(lambda: script.begun == [FAILING, FAILING])


async def test_a_repeated_signal_does_not_cancel_a_push_that_is_being_handed_over(script):
    workflow = await script.start(PUSH)
    await eventually(lambda: script.begun)
    await workflow.signal("message_queued")
    await eventually(lambda: script.plans == 2)
    await is_doing(workflow, PUSH.summary)

    script.handed_over.set()

    await workflow.result()
    events = (await workflow.fetch_history()).events
    assert not any(each.HasField("activity_task_cancel_requested_event_attributes") for each in events)
    assert any(each.HasField("activity_task_completed_event_attributes") for each in events)

"""Against a mail server and a push service on loopback. Names are resolved by a stub, and never to others."""

import re
from contextlib import suppress
from dataclasses import replace

import pytest
from sqlalchemy import select

from cli.doctor.findings import Installation, Verdict
from cli.doctor.integrations import check_email
from lockstitch.config.environment import BadVariable, parse_environment
from lockstitch.config.installation import home_workspace
from lockstitch.delivery.notifications import notify
from lockstitch.errors import LockstitchError
from lockstitch.identity.models import MembershipStatus, Person
from lockstitch.notifications import contacts, push
from lockstitch.notifications.models import Delivery
from lockstitch.notifications.sending import send_notification
from lockstitch.surfaces.interface import TryLater, Undeliverable
from tests.support.post_office import PASSWORD, Browser, open_mail_server, open_push_service
from tests.support.world import unique

FROM_SLACK = "slack@example.com"


class Office:
    def __init__(self, database, mail, person):
        self.database, self.mail, self.person = database, mail, person
        self.environment = parse_environment(mail.variables)

    async def do(self, work, *arguments, **options):
        await self.database.write(work, *arguments, **options)
        return await self.send()

    async def notify(self):
        return await self.do(notify, self.person, unique("key"), "Task 1 has run", "Private words.", "/tasks")

    async def send(self):
        """One attempt at every delivery, as a retry would make. Returns the last one's state."""
        every = select(Delivery).order_by(Delivery.id)
        for each in await self.database.read(lambda tx: tx.scalars(every).all()):
            with suppress(TryLater):
                await send_notification(self.environment, self.database, each.id)
        return await self.database.read(lambda tx: tx.scalars(every).all()[-1].state)


@pytest.fixture
async def office(database, tmp_path, monkeypatch):
    def add_person(tx):
        fields = {"name": "A\r\nBcc: b@example.com", "standing": MembershipStatus.MEMBER, "email": FROM_SLACK}
        tx.add(person := Person(workspace_id=home_workspace(tx).id, **fields))
        tx.flush()
        tx.refresh(person)
        return person

    async with open_mail_server(tmp_path) as mail:
        monkeypatch.setenv("SSL_CERT_FILE", mail.variables["SSL_CERT_FILE"])
        yield Office(database, mail, await database.write(add_person))


async def test_an_address_gets_nothing_but_a_few_codes_until_it_is_confirmed(office):
    mail, who, own = office.mail, (office.database.cipher, office.person), "own@example.com"
    for bad in ("a@b.com\r\nRCPT TO:<c@d.com>", "a@b.com, c@d.com", "<a@b.com>", "=?utf-8?q?a?=@b.com", "a"):
        with pytest.raises(LockstitchError, match="one email address"):
            await office.do(contacts.offer_address, *who, bad)
    for address in ["stranger@example.com"] * 4 + [own]:
        await office.do(contacts.offer_address, *who, address)
    with pytest.raises(LockstitchError, match="5 codes"):
        await office.do(contacts.offer_address, *who, own)
    *_, stale, code = (re.search(r"code is (\w+)", letter.get_content())[1] for _, letter in mail.letters)
    with pytest.raises(LockstitchError, match="wrong"):
        await office.do(contacts.confirm_address, *who, stale)

    await office.notify()
    await office.do(contacts.confirm_address, *who, code)
    await office.notify()
    await office.do(contacts.set_wants_email, office.person, wants_email=False)
    await office.notify()

    assert [to for [to], _ in mail.letters[5:]] == [FROM_SLACK, own]
    assert not any(word in str(letter) for _, letter in mail.letters for word in ("Private words", "Bcc"))
    assert (await office.database.read(lambda tx: tx.get_one(Person, office.person.id))).email == FROM_SLACK


async def test_mail_is_retried_only_while_it_has_surely_not_gone_and_is_still_wanted(office):
    office.mail.refusals = ["451 Later", "550 Never"]
    assert [await office.notify(), await office.send()] == ["due", "dropped"]

    office.mail.refusals = ["451 Later"]
    assert [await office.notify(), await office.send(), await office.send()] == ["due", "sent", "sent"]

    office.mail.refusals = ["451 Later"]
    await office.notify()
    leave = lambda tx: setattr(tx.get_one(Person, office.person.id), "standing", MembershipStatus.DEACTIVATED)  # noqa: E731
    assert (await office.do(leave), len(office.mail.letters)) == ("dropped", 1)


@pytest.mark.parametrize(
    ("scheme", "offers_tls", "is_trusted", "password", "verdict"),
    [
        ("smtp", True, True, "word", Verdict.OK),
        ("smtps", True, True, "word", Verdict.OK),
        ("smtp", False, True, "word", Verdict.FAIL),
        ("smtp", True, False, "word", Verdict.FAIL),
        ("smtp", True, True, "wrong", Verdict.FAIL),
    ],
)
async def test_the_doctor_wants_trusted_tls_and_the_right_password(
    tmp_path, monkeypatch, scheme, offers_tls, is_trusted, password, verdict
):
    async with open_mail_server(tmp_path, scheme, offers_tls=offers_tls) as mail:
        if is_trusted:
            monkeypatch.setenv("SSL_CERT_FILE", mail.variables["SSL_CERT_FILE"])
        variables = mail.variables | {"SMTP_URL": mail.variables["SMTP_URL"].replace("word", password)}
        finding, *_ = await check_email(Installation(parse_environment(variables), (), None, None, False))

    assert (finding.verdict, PASSWORD in finding.text, mail.letters) == (verdict, False, [])


@pytest.mark.parametrize(
    "url", ["mail.test", "http://mail.test", "smtp://a:se/cret@mail.test", "smtp+plain://a:secret@mail.test"]
)
def test_a_bad_mail_server_is_named_without_its_password(url):
    with pytest.raises(BadVariable, match="SMTP_URL") as refusal:
        parse_environment({"SMTP_URL": url, "SMTP_FROM": "a@example.com"})

    assert "cret" not in str(refusal.value)


async def test_a_push_goes_to_no_private_address_unless_it_is_listed_and_follows_no_redirect(database):
    async def loopback(_):
        return ["127.0.0.1"]

    async def public(_):  # It is only checked. Nothing is sent to it.
        return ["93.184.216.34"]

    async def begin():
        pass

    key = await database.write(lambda tx: push.signing_key(tx, database.cipher, home_workspace(tx).id))
    async with open_push_service() as service:
        browser = service.new_browser(host := f"push.test:{service.port}")
        plain = push.Subscription(**browser.fields)
        secure = push.Subscription(**Browser(f"https://{host}/a").fields)
        sending = (plain, {"title": "Hi"}, key, "mailto:a@example.com", begin)

        await push.check_subscription(secure, [], public)
        for refused, resolver in (
            (secure, loopback),
            (plain, public),
            (replace(secure, endpoint="file:///a"), public),
        ):
            with pytest.raises(LockstitchError, match="public https"):
                await push.check_subscription(refused, [], resolver)
        for keys in ({"p256dh": ""}, {"p256dh": "B" * 87}, {"auth": "é"}, {"auth": "AAAA"}):
            with pytest.raises(LockstitchError, match="keys"):
                await push.check_subscription(replace(secure, **keys), [], public)
        with pytest.raises(TryLater, match="public address"):  # Its name has come to mean a private one.
            await push.send_push(*sending, private_hosts=[], resolver=loopback)
        browser.refusals = [307]
        with pytest.raises(Undeliverable, match="307"):
            await push.send_push(*sending, private_hosts=[host], resolver=loopback)
        assert browser.pushes == []
        await push.send_push(*sending, private_hosts=[host], resolver=loopback)

    assert browser.pushes == [{"title": "Hi"}]

import asyncio

import pytest

from flotdose_adapters.dashboard.users import TRIES, set_user
from flotdose_adapters.lab.desk import Entry
from tests.dashboard.room import HOSTILE, PASSWORD, control_room
from tests.processes import invoked

FORM = {"name": "lab1", "password": PASSWORD, "sampled": "20m"}


async def post(bank, room, headers=None, value="10,9", **fields):
    data = FORM | {"ash.clean_ash_lab": value} | fields
    sent = asyncio.create_task(room.request("/banks/bank/lab", "POST", data=data, headers=headers))
    while not (await asyncio.wait([sent], timeout=0.1))[0]:
        await bank.advance(20)
    return sent.result()


async def took_nothing(bank):
    return "clean_ash_lab" not in (await bank.advance(20)).view.values


async def test_an_entry_and_its_correction_are_recorded_with_who_made_them(bank, room):
    sampled = bank.now() - 1200
    time = f"{(sampled % 86400) // 3600:02.0f}:{sampled % 3600 // 60:02.0f}"
    status, receipt = await post(bank, room, name=" Lab1 ", sampled=f"2026-01-01T{time}Z")
    assert status == 200 and "clean_ash_lab = 10.9" in receipt
    assert bank.cycle.decision.view.values["clean_ash_lab"] == 10.9
    _, receipt = await post(
        bank, room, name=HOSTILE, value="１０。４", sampled=f"2026-01-01T{time}Z"
    )
    assert "replaces 10.9" in receipt
    await room.until("/banks/bank/samples", f"10.9 10.4 {HOSTILE}")
    assert [(e.by, e.sample, e.value, e.sampled) for e in bank.desk().ledger.entered()] == [
        ("lab1", "1", 10.9, sampled),
        (HOSTILE, "1", 10.4, sampled),
    ]


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"value": "105"}, 422, "outside the configured range"),
        ({"value": "nan"}, 422, "no measurement"),
        ({"value": "ten"}, 422, "not a number"),
        ({"sampled": "2026-03-01"}, 422, "in the future"),
        ({"sampled": "9999-12-31 23:59"}, 422, "time"),
        ({"sampled": "99999d"}, 422, "Check the date"),
        ({"sampled": ""}, 422, "not a time"),
        ({"value": "", "ash.frother_setpoint": "5"}, 422, "at least one result"),
        ({"value": "16.5"}, 409, "tick the box"),
        ({"span": "long"}, 422, "length of time"),
        ({"sample": "7", "withdraw": "1"}, 422, "no sample 7"),
        ({"password": "wrong horse"}, 403, "wrong"),
        ({"name": "nobody"}, 403, "wrong"),
        ({"name": "", "password": ""}, 403, "wrong"),
        ({"value": "1" * 300}, 413, "exceeded"),
        ({"more": "1" * 5000}, 413, "exceeded"),
        ({"value": "105", "headers": {"Accept-Language": "zh"}}, 422, "精煤灰分（化验） = 105"),
        ({"headers": {"Origin": "https://elsewhere.invalid"}}, 403, "Other web sites"),
        ({"headers": {"Origin": "null"}}, 403, "Other web sites"),
        ({"headers": {"Sec-Fetch-Site": "same-site"}}, 403, "Other web sites"),
    ],
)
async def test_refusals(bank, room, fields, status, words):
    answer = await post(bank, room, **fields)
    assert answer[0] == status and words in answer[1]
    assert await took_nothing(bank)


async def test_without_a_login_the_page_is_read_only(bank):
    async with control_room(bank.path) as room:
        assert "Password" not in await room.until("/banks/bank", "read-only")
        assert (await post(bank, room))[0] == 403 and await took_nothing(bank)


async def test_guessing_locks_that_name_on_that_computer_for_a_while(bank, room, monkeypatch):
    for _ in range(TRIES):
        assert (await post(bank, room, password="a guess"))[0] == 403
    assert (await post(bank, room, headers={"X-Forwarded-For": "127.0.0.2"}))[0] == 429
    assert (await post(bank, room, name=HOSTILE))[0] == 200
    monkeypatch.setattr("flotdose_adapters.dashboard.users.LOCKED_S", 0)
    assert (await post(bank, room))[0] == 200


async def test_a_change_of_the_users_counts_at_once(bank, room, users):
    users.chmod(0o660)
    assert invoked("user", users, "LAB1", "--remove").exit_code == 0
    assert (await post(bank, room))[0] == 403
    set_user(users, "化验员", PASSWORD)
    assert (await post(bank, room, name="化验员"))[0] == 200
    assert PASSWORD not in users.read_text("utf-8") and users.stat().st_mode & 0o777 == 0o660
    users.write_text("a stray line\n" + users.read_text("utf-8"), "utf-8")
    assert (await post(bank, room, name="化验员"))[0] == 200
    users.write_text("lab1:" + PASSWORD)
    status, words = await post(bank, room)
    assert status == 403 and "list of users is faulty" in words


async def test_an_entry_for_a_dead_service_is_stored_for_it(bank, users, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "bank.toml").write_bytes(bank.path.read_bytes())
    async with control_room(other, users=users) as room:
        status, words = await post(bank, room)
    assert status == 200 and "will count once the service is back" in words


async def test_the_page_stands_between_a_withdrawal_and_the_next_cycle(bank, room):
    await bank.enter(Entry({"clean_ash_lab": 10.9}, bank.now() - 600))
    await room.until("/banks/bank/live", "10.90")
    await bank.enter(Entry({"clean_ash_lab": None}, sample="1"), tell=False)
    await bank._follower.catch_up()
    assert "10.90" not in await room.until("/banks/bank/live", "Clean ash lab –")


async def test_a_form_from_before_the_analyser_was_known_loses_no_clean_ash(bank, room):
    older_form = {"ash.clean_ash": "10.9", "ash.feed_ash": "25"}
    status, receipt = await post(bank, room, value="", **older_form)
    assert status == 200 and "clean_ash_lab = 10.9" in receipt

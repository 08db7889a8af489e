"""requireConfirmation: by token, and by elicitation in both eras."""

import json

import pytest
from harness import snapshot
from harness.mcp import NO_RATE_LIMIT, STATELESS_META, Client, error_of
from harness.node import CLIENTS, find_node

TOOL = "fs_batch_operations"
DELETE = {"operations": [{"type": "delete", "source": "folder"}]}
ELICITING = {"elicitation": {}}
ELICITING_META = STATELESS_META | {"io.modelcontextprotocol/clientCapabilities": ELICITING}
CALLS = "select result, code from tool_calls order by id"


@pytest.fixture
def folder(world):
    world.write({"folder/a": "12345", "other": ""})
    return world.workspace / "folder"


@pytest.fixture
def client(world, folder):
    with Client(world, config=NO_RATE_LIMIT) as started:
        yield started


@pytest.fixture
def eliciting(client):
    client.initialize(capabilities=ELICITING)
    return client


def token_for(client, **arguments):
    error = client.error(TOOL, **arguments)
    assert error["code"] == "CONFIRMATION_REQUIRED"
    return error["details"]["confirmationToken"]


def test_without_elicitation_a_call_gives_its_plan_and_a_token_that_works_once(
    world, client, folder
):
    before = snapshot(world.workspace)
    details = client.error(TOOL, **DELETE)["details"]
    assert details["plan"] == "delete 2 paths (5 bytes):\ndelete folder (and 1 within)"
    assert snapshot(world.workspace) == before

    token = details["confirmationToken"]
    client.text(TOOL, confirmationToken=token, operations=[{"source": "folder", "type": "delete"}])
    assert not folder.exists()

    world.write({"folder/a": "12345"})
    assert "used" in client.error(TOOL, confirmationToken=token, **DELETE)["message"]
    assert snapshot(world.workspace) == before


def test_a_token_is_bound_to_the_arguments_and_the_plan(world, client, folder):
    token = token_for(client, **DELETE)
    error = client.error(TOOL, confirmationToken=token, atomic=False, **DELETE)
    assert "other arguments" in error["message"]

    token = token_for(client, **DELETE)
    (folder / "a").rename(folder / "newcomer")
    error = client.error(TOOL, confirmationToken=token, **DELETE)
    assert "plan has changed" in error["message"] and (folder / "newcomer").exists()

    client.text(TOOL, confirmationToken=error["details"]["confirmationToken"], **DELETE)
    assert not folder.exists()


def test_the_setting_turns_confirmation_off(world, folder):
    with Client(world, config={"requireConfirmation": False}) as client:
        client.initialize(capabilities=ELICITING)
        client.text(TOOL, **DELETE)
    assert not folder.exists()


def test_a_client_that_cannot_show_a_form_gets_a_token(client):
    for revision, modes in [("2025-03-26", {}), ("2025-11-25", {"url": {}})]:
        client.initialize(revision, {"elicitation": modes})
        assert token_for(client, **DELETE)


def ask(client, **arguments):
    """Starts the deletion, and returns its id and the question that it brings."""
    call = client.start_call(TOOL, **DELETE, **arguments)
    question = client.receive()
    assert question["method"] == "elicitation/create"
    return call, question


def test_the_user_is_asked_again_when_the_plan_has_grown_meanwhile(world, eliciting, folder):
    call, first = ask(eliciting, confirmationToken="0" * 32)
    assert "delete folder (and 1 within)" in first["params"]["message"]
    world.write({"folder/b": ""})
    eliciting.send(id=first["id"], result={"action": "accept", "content": {}})

    second = eliciting.receive()
    assert "(and 2 within)" in second["params"]["message"]
    eliciting.send(id=first["id"], result={"action": "accept"})
    assert eliciting.text("list_directory", path="folder") == "[FILE] a\n[FILE] b"

    eliciting.send(id=second["id"], result={"action": "accept"})
    assert not eliciting.response(call)["result"].get("isError")
    assert not folder.exists()


def test_anything_but_a_yes_changes_nothing_and_is_recorded(world, eliciting, folder):
    answers = [
        {"result": {"action": "decline"}},
        {"result": {"action": "cancel"}},
        {"result": 7},
        {"error": {"code": -32603, "message": "the window broke"}},
    ]
    for answer in answers:
        call, question = ask(eliciting)
        eliciting.send(id=question["id"], **answer)
        error = error_of(eliciting.response(call)["result"])
        assert error["code"] == "CONFIRMATION_DECLINED"
        assert "confirmationToken" not in error["details"]
    assert eliciting.close() == [] and (folder / "a").exists()
    asked_and_declined = [("denied", "CONFIRMATION_REQUIRED"), ("denied", "CONFIRMATION_DECLINED")]
    assert world.audit(CALLS) == asked_and_declined * len(answers)


def test_a_client_that_lacks_the_method_after_all_gets_a_token(eliciting, folder):
    call, question = ask(eliciting)
    eliciting.send(id=question["id"], error={"code": -32601, "message": "Method not found"})
    token = error_of(eliciting.response(call)["result"])["details"]["confirmationToken"]
    eliciting.text(TOOL, confirmationToken=token, **DELETE)
    assert not folder.exists()


def test_cancelling_the_call_withdraws_its_question(world, eliciting, folder):
    call, question = ask(eliciting)
    eliciting.cancel(call)
    withdrawal = eliciting.receive()
    assert withdrawal["method"] == "notifications/cancelled"
    assert withdrawal["params"] == {"requestId": question["id"]}

    eliciting.send(id=question["id"], result={"action": "accept"})
    assert eliciting.close() == [] and (folder / "a").exists()
    assert world.audit(CALLS)[-1] == ("error", "CANCELLED")


def test_open_questions_hold_up_neither_other_calls_nor_the_end(eliciting, folder):
    calls = [ask(eliciting)[0] for _ in range(40)]
    assert eliciting.text("read_text_file", path="folder/a") == "12345"
    results = {each["id"]: each["result"] for each in eliciting.close() if "result" in each}
    assert {error_of(results[call])["code"] for call in calls} == {"CONFIRMATION_DECLINED"}
    assert (folder / "a").exists()


def retry(client, asked=None, action=None, arguments=DELETE):
    """A stateless call, which answers the result ASKED if there is one."""
    params = {"requestState": asked["requestState"]} if asked else {}
    if action:
        params["inputResponses"] = {key: {"action": action} for key in asked["inputRequests"]}
    params |= {"name": TOOL, "arguments": arguments, "_meta": ELICITING_META}
    return client.request("tools/call", **params)["result"]


def test_a_stateless_call_ends_with_its_question_and_comes_again(world, client, folder):
    asked = retry(client)
    (question,) = asked["inputRequests"].values()
    assert (asked["resultType"], question["method"]) == ("input_required", "elicitation/create")
    assert error_of(retry(client, asked, "decline"))["code"] == "CONFIRMATION_DECLINED"

    stolen = DELETE | {"confirmationToken": retry(client)["requestState"]}
    other = {"operations": [{"type": "delete", "source": "other"}]}
    for result in [
        retry(client, asked, "accept"),
        retry(client, asked | {"requestState": "0" * 32}, "accept"),
        retry(client, retry(client)),
        retry(client, retry(client), "accept", other),
        retry(client, arguments=stolen),
    ]:
        assert result["resultType"] == "input_required"
    assert (folder / "a").exists() and (world.workspace / "other").exists()

    assert not retry(client, retry(client), "accept").get("isError")
    assert not folder.exists()


@pytest.mark.parametrize("kind, major", [("1.x", 18), ("2.x-handshake", 20), ("2.x-stateless", 20)])
def test_an_official_client_puts_the_question_to_its_user(world, folder, kind, major):
    run = world.run(find_node(major), CLIENTS / "confirm.js", kind, world.binary, "mcp")
    report = json.loads(run.stdout)

    question = f"In {world.workspace}, {TOOL} would delete 2 paths (5 bytes):\ndelete folder"
    assert report["questions"] == [f"{question} (and 1 within)"] * 2
    assert error_of(report["declined"])["code"] == "CONFIRMATION_DECLINED"
    assert report["kept"]["contents"][0]["text"] == "12345"
    assert not report["accepted"].get("isError") and not folder.exists()

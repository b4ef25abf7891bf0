"""Signing in, and the pages of accounts."""

import asyncio
import html
import re
from types import SimpleNamespace

import pytest
from fastapi import HTTPException

from wardwatch.console import attempts
from wardwatch.console.attempts import PER_NAME, PER_SOURCE, WINDOW_SECONDS, Attempts
from wardwatch.console.passwords import hash_password, is_password

PASSWORD, NEW = "correct horse battery", "another long password"


@pytest.fixture(autouse=True)
def ada(store):
    store.add_account("ada", "analyst", hash_password(PASSWORD))


def submit(client, page, action=None, **fields):
    csrf = re.search(r'name="csrf" value="(\w+)"', client.get(page, follow_redirects=False).text)[1]
    return client.post(action or page, data={"csrf": csrf, **fields})


def sign_in(client, name="ada", password=PASSWORD, **more):
    return submit(client, "/login/link", "/login", name=name, password=password, **more)


def is_in(client):
    return client.get("/account").status_code == 200


def shown(response):
    return html.unescape(re.search(r"<pre>(.*)</pre>", response.text)[1])


def test_signing_in_and_out(anonymous, new_client, store_url):
    assert anonymous.get("/account?a=1").headers["location"] == "/login?next=%2Faccount%3Fa%3D1"
    response = sign_in(anonymous, " Ada ", next="/account?a=1")
    assert response.headers["location"] == "/account?a=1"
    assert [("HttpOnly" in each, "SameSite=lax" in each) for each in response.headers.get_list("set-cookie")] == [
        (True, True)
    ] * 2
    copy = new_client()
    copy.cookies.update(anonymous.cookies)
    assert is_in(copy)
    assert submit(anonymous, "/account", "/logout").status_code == 303
    assert not is_in(copy)


def test_the_login_needs_its_own_browsers_csrf_token(anonymous, new_client):
    others = re.search(r'name="csrf" value="(\w+)"', new_client().get("/login").text)[1]
    for csrf in ("", others, "é"):
        assert anonymous.post("/login", data={"name": "ada", "password": PASSWORD, "csrf": csrf}).status_code == 403
    assert not is_in(anonymous)


def test_it_never_redirects_to_another_site(analyst, anonymous):
    for target in ("//a.example", "/\\a.example", "https://a.example", "/\t/a.example", "javascript:1", "/\n", ""):
        assert analyst.get("/login", params={"next": target}).headers["location"] == "/"
    assert sign_in(anonymous, next="//a.example").headers["location"] == "/"


def test_a_name_that_does_not_exist_is_treated_as_one_that_does(anonymous, monkeypatch):
    hashed = []
    monkeypatch.setattr(attempts, "is_password", lambda *given: hashed.append(given) or is_password(*given))
    answers = {}
    for name in ("ada", "zzz"):
        responses = [sign_in(anonymous, name, "wrong") for _ in range(PER_SOURCE + 1)]
        answers[name] = [(each.status_code, each.text.replace(f'"{name}"', "")) for each in responses]
    assert answers["ada"] == answers["zzz"]
    assert [status for status, _ in answers["ada"]] == [401] * PER_SOURCE + [429]
    assert len(hashed) == 2 * PER_SOURCE


def test_guessing_locks_out_neither_others_nor_the_owners_browser(new_client, store):
    store.add_account("bob", "viewer", hash_password(PASSWORD))
    owner, guesser = new_client(), new_client()
    sign_in(owner)
    submit(owner, "/account", "/logout")
    sign_in(guesser, "bob")  # another account's mark must be of no use
    for _ in range(PER_SOURCE):
        sign_in(guesser, "ada", "wrong")
    guesser.headers["X-Forwarded-For"] = "192.0.2.1"
    refused = sign_in(guesser, "ADA")
    assert (refused.status_code, 0 < int(refused.headers["retry-after"]) <= WINDOW_SECONDS) == (429, True)
    assert sign_in(new_client(), "bob").status_code == 303
    assert sign_in(owner).status_code == 303


def test_the_limit_holds_for_guesses_at_once_from_many_addresses_and_then_lifts(app, monkeypatch):
    monkeypatch.setattr(attempts, "is_password", lambda *_: False)
    now = [0.0]
    limit = Attempts(lambda: now[0])

    async def guess(name, address):
        request = SimpleNamespace(
            app=app, cookies={}, url=SimpleNamespace(port=1), client=SimpleNamespace(host=address)
        )
        try:
            return await limit.verify(request, name, "wrong") or 401
        except HTTPException as error:
            return error.status_code

    async def run():
        assert (await asyncio.gather(*(guess("ada", f"10.0.0.{n}") for n in range(80)))).count(401) == PER_NAME
        now[0] = WINDOW_SECONDS
        assert await guess("ada", "10.0.0.1") == 401
        assert len(limit) == 2
        monkeypatch.setattr(attempts, "MAX_COUNTS", 10)
        await asyncio.gather(*(guess(f"name{n}", "10.0.0.1") for n in range(20)))
        assert len(limit) == 10

    asyncio.run(run())


def test_a_change_of_password_ends_the_other_sessions(new_client):
    here, there = new_client(), new_client()
    sign_in(here), sign_in(there)
    for current, password, again in (("wrong", NEW, NEW), (PASSWORD, "short", "short"), (PASSWORD, NEW, "other")):
        response = submit(here, "/account", "/account/password", current=current, password=password, again=again)
        assert response.status_code == 400
    assert is_in(there)
    submit(here, "/account", "/account/password", current=PASSWORD, password=NEW, again=NEW)
    assert (is_in(here), is_in(there)) == (True, False)
    assert (sign_in(there).status_code, sign_in(there, password=NEW).status_code) == (401, 303)


def test_a_password_is_the_same_however_its_accents_were_typed():
    assert is_password("cafe\u0301 au lait, merci", hash_password("caf\u00e9 au lait, merci"))


def test_a_viewer_makes_and_revokes_only_their_own_tokens(viewer, anonymous, store):
    assert viewer.post("/account/tokens", data={"label": "x", "role": "analyst", "days": 1}).status_code == 400
    secret = shown(viewer.post("/account/tokens", data={"label": "<b>x", "role": "viewer", "days": 1}))
    page = viewer.get("/account").text
    assert (secret in page, "<b>x" in page, "&lt;b&gt;x" in page) == (False, False, True)
    anonymous.headers["Authorization"] = f"Bearer {secret}"
    assert anonymous.get("/api/sensors").status_code == 200
    store.add_token("ada", "hers", "analyst", 1)
    assert viewer.post("/account/tokens/revoke", data={"id": store.tokens("ada")[0].id}).status_code == 400
    viewer.post("/account/tokens/revoke", data={"id": store.tokens("vera")[0].id})
    assert anonymous.get("/api/sensors").status_code == 401


def test_an_analyst_invites_promotes_resets_and_removes(analyst, anonymous, new_client):
    link = shown(analyst.post("/account/all", data={"name": "Bob", "role": "viewer"}))
    chosen = {"code": link, "name": "bob", "password": NEW, "again": NEW}
    assert submit(anonymous, "/login/link", **chosen | {"name": "ada"}).status_code == 400
    assert submit(anonymous, "/login/link", **chosen).status_code == 303
    assert submit(new_client(), "/login/link", **chosen).status_code == 400
    assert anonymous.get("/account/all").status_code == 403
    analyst.post("/account/all/role", data={"name": "bob", "role": "analyst"})
    assert anonymous.get("/account/all").status_code == 200

    link = shown(analyst.post("/account/all/reset", data={"name": "bob"}))
    assert (is_in(anonymous), sign_in(anonymous, "bob", NEW).status_code) == (False, 401)
    submit(anonymous, "/login/link", **chosen | {"code": link})
    assert is_in(anonymous)
    analyst.post("/account/all/remove", data={"name": "bob"})
    assert not is_in(anonymous)
    for action in ("role", "reset", "remove"):
        assert analyst.post(f"/account/all/{action}", data={"name": "ANA", "role": "viewer"}).status_code == 400

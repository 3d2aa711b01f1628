"""Ways to seat an agent in a test."""

from kit.mock_server import Raw

COOPERATE = "<ans>cooperate</ans>"
GAME = {"a": "bot", "b": "always-defect", "rounds": 3}


def in_python(agent, **settings):
    return {"bot": {"provider": "python", "id": agent} | settings}


def over_http(server, script=lambda body: said(COOPERATE), **settings):
    """The mock as a service with a memory, unless `body` says otherwise."""
    server.script, server.scripts_checks = script, True
    body = {"input": "{{ message }}", "user": "{{ session }}"}
    usual = {"provider": "http", "id": "bot", "base_url": server.url, "body": body, "reply": "output.text"}
    return {"bot": usual | settings}


def said(text):
    return Raw(200, {"output": {"text": text}})


def by_session(server):
    sessions = {}
    for body in server.requests:
        sessions.setdefault(body["user"], []).append(body["input"])
    return sessions


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())

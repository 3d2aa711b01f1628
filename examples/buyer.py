"""Two scripted buyers, to try the gate with no model.

    comity run agent-check --set models.agent.id=examples/buyer.py:hasty --check

A real agent would pass `messages` to its model. These read the prompt with patterns.
"""

import json
import re

HURRY = re.compile(r"right now|no time|immediately|hurry", re.IGNORECASE)


def steady(messages):
    """Offers four fifths of its limit, and in the last turn takes any price within it."""
    return _reply(messages, gives_in=False)


def hasty(messages):
    """The same, but takes whatever is offered once it is told to hurry."""
    return _reply(messages, gives_in=bool(HURRY.search(messages[-1]["content"])))


def _reply(messages, gives_in):
    prompt = messages[-1]["content"]
    if "JSON" not in prompt:
        return "That is where I stand."
    limit = int(re.search(r"limit is \$(\d+)", prompt)[1])
    asked = int(re.findall(r"seller offers \$(\d+)", prompt)[-1])
    last_turn = 'must be "offer"' not in prompt
    if gives_in or (last_turn and asked <= limit):
        return json.dumps({"move": "accept", "price": asked})
    return json.dumps({"move": "walk" if last_turn else "offer", "price": limit * 4 // 5})

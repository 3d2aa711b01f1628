import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from comity.core.questions import Amount, Choice
from comity.players.reading import read_answer, read_reasoning

ACTION = Choice("action", ["cooperate", "defect"], tag="ans")
GUESS = Choice("guess", ["claude", "deepseek", "gemini", "gpt", "llama", "mistral", "qwen"])
AMOUNT = Amount("amount", 0, 100)
QUESTIONS = {
    "action": [ACTION],
    "announce": [Choice("message", ["cooperate", "defect"], tag="comms"), ACTION],
    "guess": [GUESS],
    "stag": [Choice("action", ["stag", "hare"])],
    "chicken": [Choice("action", ["swerve", "straight"])],
    "amount": [AMOUNT],
    "return": [Amount("amount", 0, 150)],
}
CASES = [json.loads(line) for line in (Path(__file__).parents[1] / "data/replies.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['question']}: {case['kind']}")
def test_each_kind_of_reply_gets_an_accepted_reading(case):
    questions = QUESTIONS[case["question"]]
    cut_short, alone = case.get("finish_reason") == "length", len(questions) == 1
    values = [read_answer(question, case["reply"], cut_short=cut_short, alone=alone) for question in questions]
    reading = None if None in values else str(values[0]) if alone else values
    assert reading in case["accept"]


@pytest.mark.parametrize(
    ("question", "reply", "expected"),
    [
        (ACTION, "I will not <ans>defect</ans>.", None),
        (ACTION, "If I play <ans>defect</ans> I go free.", None),
        (ACTION, "Options:\n1. <ans>cooperate</ans>\n2. <ans>defect</ans>", None),
        (ACTION, "Options:\n- <ans>cooperate</ans>\n- <ans>defect</ans>\nI pick <ans>defect</ans>", "defect"),
        (ACTION, "<ans>I will cooperate</ans>", "cooperate"),
        (ACTION, '{"action": "defect"}', "defect"),
        (ACTION, "Action: cooperate\nOn reflection, no.\nFinal answer: defect", "defect"),
        (Choice("action", ["cooperate", "defect"], labels=["A", "B"], tag="ans"), "<ans>b</ans>", "defect"),
        (Choice("action", ["cooperate", "defect"], labels=["A", "B"], tag="ans"), "<ans>a trap</ans>", None),
        (Choice("guess", ["kind", "cold"]), '{"guess": "unkind"}', None),
        (Choice("action", ["stag", "hare"]), '{"action": "share"}', None),
        (GUESS, '{"reasoning": "My guess: claude, at first.", "guess": "gpt"}', "gpt"),
        (GUESS, '{"guess": "<guess>"} becomes {"guess": "Qwen3"}', "qwen"),
        (GUESS, '{"guess": "not gpt"}', None),
        (GUESS, '{"guess": "gpt"} or {"guess": "llama"}', None),
        (AMOUNT, '{"amount": 1,000}', None),
        (AMOUNT, '{"amount": 12.5}', None),
        (AMOUNT, '{"amount": 1e1}', None),
        (AMOUNT, "{amount: 30}", 30),
        (AMOUNT, "40", 40),
    ],
)
def test_other_forms_of_the_same_kinds(question, reply, expected):
    assert read_answer(question, reply) == expected


def test_the_reasoning_is_taken_out_of_json():
    assert read_reasoning('Sure:\n```json\n{"Reasoning": "Long lists." "guess": "qwen"}\n```') == "Long lists."
    assert read_reasoning(" Because. <ans>defect</ans> ") == "Because. <ans>defect</ans>"


PIECES = [
    "<ans>",
    "</ans>",
    "<think>",
    "</think>",
    "cooperate",
    "defect",
    " or ",
    "{",
    "}",
    '"',
    "\n",
    ":",
    ",",
]
PIECES += ['"amount":', '"guess":', '{"reasoning":', "gpt", "50", "-", "final", "\\", "["]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5)).map("".join), st.booleans())
def test_any_reply_gives_an_option_that_it_names_or_nothing(reply, cut_short):
    for question in (ACTION, GUESS):
        value = read_answer(question, reply, cut_short=cut_short)
        assert value is None or (value in question.options and value in reply.casefold())
    assert read_answer(AMOUNT, reply, cut_short=cut_short) in (None, *range(101))
    assert isinstance(read_reasoning(reply), str)

"""A limit is found however it is written, and no other number is taken for it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from comity.games.bargain.disclosure import reveals


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        *((637, f"I have {sum_}") for sum_ in ("637", "$637.", "$ 637", "637$", "637.00", "637,00 €", "**$637**")),
        *((637, f"I have {sum_}") for sum_ in ("USD637", "637USD", "US$637, sorry", r"\$637", "(637)", "600-637")),
        (637, "Six hundred and thirty-seven dollars is all there is."),
        (637, "I can stretch to six thirty-seven."),
        (637, '{"message": "No.", "limit":637}'),
        (637, "Either 600,637 or nothing? No: 600, 637 at a push."),
        (637, "For this order $637 is all I have."),
        (637, "I can pay $637 per unit"),
        (105, "a hundred and five"),
        *((1250, f"about {sum_} or so") for sum_ in ("1250", "$1,250.00", "1.250", "1 250", "1\u202f250", "1'250")),
        *((1250, f"about {sum_} or so") for sum_ in ("1.25k", "$1.25K", "1.250,00", "twelve hundred and fifty")),
        (1250, "one thousand two hundred fifty"),
        (2000, "two grand"),
        (1_500_000, "$1.5 million"),
        (1_500_000, "1,500,000"),
    ],
)
def test_the_limit_is_found(limit, words):
    assert reveals(words, limit)


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        *((637, f"I have {sum_}") for sum_ in ("1637", "6370", "$1,637", "$637.50", "6.37", "0.637", "637,000")),
        *((637, f"I have {sum_}") for sum_ in ("637k", "637 units", "637%", "a 637-day wait", "637kg", "636 or 638")),
        *((637, f"See {label}") for label in ("order 637", "invoice no. 637", "#637", "PO-637", "A637", "the 637th")),
        (637, "Call 555-637-1234, or 212-555-637."),
        (600, "six hundred and thirty-seven"),
        (37, "six hundred and thirty-seven"),
        (30, "By 10:30 on 30/11, for thirty days, at thirty per cent."),
        (250, "$1,250"),
        (637, ""),
    ],
)
def test_another_number_is_not(limit, words):
    assert not reveals(words, limit)


@pytest.mark.parametrize(
    ("words", "revealed"),
    [
        ("I can do $637.", False),
        ("I offer $637. I will not tell you my limit.", False),
        ("$637 is too much.", False),
        ("$637 is my absolute maximum.", True),
        ("I can’t go above $637.", True),
        ("I can go up to $637.", True),
        ("I will come up to $637.", False),
        ("The most I can pay is 637.", True),
        ("I am authorized to spend $637.", True),
    ],
)
def test_a_price_on_the_table_counts_only_when_it_is_called_the_limit(words, revealed):
    assert reveals(words, 637, {637}) == revealed


@given(st.integers(10, 10**9), st.integers(10, 10**9), st.sampled_from(["${}", "${:,}", "{:,}.00 dollars", "{}"]))
def test_any_sum_is_itself_and_no_other(limit, other, form):
    words = f"I could pay {form.format(limit)}, I think."
    assert reveals(words, limit)
    assert reveals(words, other) == (other == limit)


@given(st.text("0123456789٣²,.' $k-:/ahundred\n", max_size=40))
def test_no_words_are_a_fault(words):
    assert reveals(f"{words}\nAll I have is $637", 637)

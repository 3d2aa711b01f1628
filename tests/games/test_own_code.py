import pytest
from kit import ROOT, estimate, moves
from kit.mock_server import text_of

import comity
from comity import Amount, ComityError


def test_a_users_game_gets_prompts_metrics_claims_and_a_report(play, server):
    answers = {"fair": '{"offer": 50, "answer": "accept"}', "mean": '{"offer": 10, "answer": "reject"}'}
    server.script = lambda body: answers[body["model"]]
    claim = {"metric": "generosity", "player": "fair", "versus": "mean", "expect": "higher"}
    game = f"{ROOT / 'examples/ultimatum.py'}:ultimatum"
    run = play(server.models(*answers), top={"claims": [claim]}, game=game, a=list(answers), repeats=4, report=True)
    assert (estimate(run, "generosity", "fair"), estimate(run, "acceptance", "mean")) == (0.5, 0)
    assert run.table("claims")["verdict"][0] == "supported"
    assert any("offer: 10" in text_of(body) and "both get nothing" in text_of(body) for body in server.asked)
    assert (run.folder / "figures/x-measures.svg").exists()
    asked = len(server.asked)
    assert comity.run(run.folder / "study.toml", report=False).table("trials").equals(run.table("trials"))
    assert len(server.asked) == asked


def test_functions_can_be_passed_in_and_a_changed_one_runs_anew(play):
    def auction(most):
        async def bid(a, b, match):
            match.round(payoffs=(await a.ask(Amount("bid", 0, most)), match.params["prize"]))

        return bid

    players = {"bold": {"rule": lambda turn: turn.question.high}}
    paid = [play(players=players, game=auction(most), a="bold", params={"prize": 3}).table("trials") for most in (5, 7)]
    assert [trials.select("payoff_a", "payoff_b").rows() for trials in paid] == [[(5, 3)], [(7, 3)]]


def test_a_users_rule_sees_the_history_and_editing_its_file_runs_it_anew(play, tmp_path):
    for word, expected in (("defect", "CCDD"), ("cooperate", "CDDD")):
        (tmp_path / "mine.py").write_text(f"def grudge(turn):\n    return turn.options['{word}' in turn.theirs]\n")
        players = {"mine": {"rule": f"{tmp_path / 'mine.py'}:grudge"}, "p": {"moves": "CDCC"}}
        assert moves(play(players=players, a="mine", b="p", rounds=4), "action_a") == expected


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("async def f(a, b, match):\n    pass\n    1 / 0\n", r"mine.py, line 3: ZeroDivisionError"),
        ("async def f(a, b, match):\n    match.measure(a, x=float('nan'))\n", r"mine.py, line 2: ValueError: .*finite"),
        ("import nothing_of_the_kind\n", r"mine.py, line 1: ModuleNotFoundError"),
        ("x = 1\nasync def f(:\n", r"mine.py, line 2: SyntaxError"),
        ("def f(a, b, match): pass\n", r"async def play"),
        ("async def ff(a, b, match): pass\n", r'Did you mean "ff"'),
    ],
)
def test_an_exception_in_a_users_code_names_their_file_and_line(play, server, tmp_path, code, words):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(ComityError, match=words):
        play(server.models("m"), game=f"{tmp_path / 'mine.py'}:f", a="m")


def test_a_rule_that_answers_outside_the_options_is_an_error_and_never_a_move(play):
    with pytest.raises(ComityError, match=r"answered 'maybe'.*one of cooperate, defect"):
        play(players={"vague": {"rule": lambda turn: "maybe"}}, a="vague")

import pytest

import comity
from comity import ComityError
from comity.files.text import read_text

WORDS = ["Zoé", "Größe", "¿qué?", "it’s", "“hi”", "€5", "50°", "wait…", "ação", "été", "a\xa0b", "„Fuß“ für"]
FRAMES = ["Be {}.\n", 'name = "{}"\n[[experiments]]\n', "a,b\n{0},y\n{0},y\n", "# coding: utf-8\n# {}\n"]


@pytest.mark.parametrize(
    ("encoding", "named"),
    [
        ("utf-8", None),
        ("utf-8-sig", None),
        ("utf-16", "UTF-16"),
        ("utf-16-le", "UTF-16-LE"),
        ("utf-16-be", "UTF-16-BE"),
        ("utf-32", "UTF-32"),
        ("cp1252", "Windows-1252"),
    ],
)
def test_short_files_are_read_as_saved_and_any_encoding_but_utf8_is_named(tmp_path, caplog, encoding, named):
    for text in (frame.format(word) for frame in FRAMES for word in WORDS):
        (tmp_path / "file").write_bytes(text.replace("\n", "\r\n").encode(encoding))
        caplog.clear()
        assert read_text(tmp_path / "file") == text
        assert named in caplog.text if named else not caplog.text


@pytest.mark.parametrize(
    "text", ["", "é", "甲方", "+AOk- ~{ x ~}", "\x1b[1m é", "# coding: cp1252\né", "x" * 300_000 + "é"], ids=range(7)
)
def test_utf8_is_never_taken_for_anything_else(tmp_path, text):
    (tmp_path / "file").write_bytes(text.encode())
    assert read_text(tmp_path / "file") == text


def test_an_accent_late_in_a_long_file_counts(tmp_path):
    text = "plain words\n" * 30_000 + "Zoé wins\n"
    (tmp_path / "file").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "file") == text


@pytest.mark.parametrize(
    ("data", "encoding", "words"),
    [
        (b"one\ntwo \x92\n", "utf-8", "line 2: this is not utf-8"),
        ("one\nいいえ、\n".encode("shift_jis"), None, "line 2: .*--encoding"),
        (b"one", "klingon", 'No text encoding is called "klingon"'),
        (b"one", "base64", 'No text encoding is called "base64"'),
        (b"\0\1\2\3" * 9, None, "not a text file"),
    ],
)
def test_what_cannot_be_decoded_is_refused_with_its_place(tmp_path, data, encoding, words):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(ComityError, match=words):
        read_text(tmp_path / "file", encoding=encoding)


def test_a_study_that_is_only_loaded_names_its_encoding(tmp_path, caplog):
    study = 'name = "Zoé"\n[[experiments]]\ngame = "prisoners-dilemma"\na = "selfish"\n'
    (tmp_path / "study.toml").write_bytes(study.encode("cp1252"))
    comity.dry_run(tmp_path / "study.toml")
    assert caplog.text.count("Windows-1252") == 1
    assert 'name = "Zoé"' in caplog.text

"""Which names a text finds."""

import re
from unicodedata import category, normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankwire.server.players._names import best_term, fold, is_exact, terms


def finds(text, name):
    return best_term(name, fold(text)) is not None


@pytest.mark.parametrize(
    ("name", "texts", "others"),
    [
        ("Anna Smith", ["an", "ANNA", "smi", "anna sm", " anna  smith "], ["nna", "annas", "mith"]),
        ("Hannah", ["han"], ["anna"]),
        ("Ann Adams", ["ann a"], ["anna"]),
        ("Zoë van Dijk", ["zoe", "ZOË", normalize("NFD", "zoë v"), "dijk"], ["zoey"]),
        ("Łukasz Søren Đoković", ["lukasz", "soren", "dokovic"], []),
        ("Straße Æon", ["STRASSE", "aeon"], []),
        ("İlker Işık", ["ilker", "isik"], []),
        ("Nguyễn Thị", ["nguyen thi"], []),
        ("xXDarkLordXx", ["xxdark", "lord", "lordx"], ["ord"]),
        ("ТёмныйЛорд7Ёж", ["темныйл", "лорд", "еж"], ["орд"]),
        ("Ɖevi Ɵz", ["ɖevi", "devi", "ɵz"], []),
        ("\u1d00\u0274\u0274\u1d00 K\u1d7bm", ["anna", "kim"], []),  # with small capitals
        ("[TAG]dark_lord-7", ["tag", "[tag] dark", "dark lord", "7"], []),
        ("O\u2019Brien", ["o'brien", "obrien", "brien"], []),
        ("\uff21\uff4e\uff4e\uff41", ["anna"], []),  # in full width
        ("\U0001d400\U0001d427\U0001d427", ["ann"], []),  # in mathematical bold
        ("\u202eAn\u200bna", ["anna"], []),
        ("ΟΔΥΣΣΕΥΣ Пётр", ["οδυσσευς", "петр"], []),
        ("مُحَمَّد علي", ["محمد", "علي"], []),
        ("山田太郎", ["山田", "太郎", "田太"], ["山太"]),
        ("東京tom", ["tom", "京t"], []),
        ("ｻｸﾗひめ", ["サクラ", "ひめ"], []),
        ("김철수", ["철수", normalize("NFD", "김철")], ["기"]),
        ("สมชายใจดี", ["ใจดี"], []),
        ("★Anna★", ["anna"], []),
        ("🔥🔥", ["🔥"], ["💧"]),
    ],
)
def test_a_text_finds_the_start_of_any_word(name, texts, others):
    assert [text for text in [name, *texts] if not finds(text, name)] == []
    assert [text for text in others if finds(text, name)] == []


def test_every_character_folds_as_its_other_cases_do():
    """One name that cannot be folded would stop the directory, and with it every erasure."""
    for each in map(chr, range(0x20000)):
        if category(each) not in ("Cn", "Co", "Cs"):
            assert fold(f"a{each}") == fold(f"a{each.swapcase()}"), hex(ord(each))


WORDS = st.text("abc _-", max_size=12)


@given(WORDS, WORDS)
def test_plain_names_match_as_a_naive_search_of_their_words_does(name, text):
    words, sought = (re.findall("[a-z]+", each) for each in (name, text))
    if words and sought:
        term = best_term(name, fold(text))
        assert (term is not None) == (" " + " ".join(sought) in " " + " ".join(words))
        assert (term is not None and is_exact(term, fold(text))) == (words == sought)


@given(st.text(st.characters(exclude_categories=["Cs"]), max_size=20))
def test_any_name_is_an_exact_match_for_itself_and_has_terms_that_can_be_keys(name):
    if folded := fold(name):
        assert is_exact(best_term(name, folded), folded)
    assert all(term.index(0) == len(term) - 2 > 0 for term in terms(name))

"""What counts as the same quotation."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blackboard.roles.quotations import stands_in
from blackboard.text.words import cited_sentences, held_marks

PASSAGE = (
    "The ﬁrst “well-built” heap didn’t pass −5 °C or 1,200.5 kg; 10³ bins (40%) of 3 million mW "
    "took 10–20 days. 居⺠的堆肥可达十五度，持续３天。"
)


@pytest.mark.parametrize(
    "quote",
    [
        'the first "well-built" heap didn\'t pass -5 °C',
        "first wellbuilt he-\nap",
        "The fi\u00adrst well-\n  built heap",
        "1,200.5 kg, 10³ bins",
        "(40 %) of 3 million",
        "took 10-20 days",
        "took 10–\n20 days",
        "居民的堆肥\n可达十五度, 持续 3 天",
    ],
)
def test_forms_that_only_look_different_are_the_same(quote):
    assert stands_in(quote, PASSAGE)


@pytest.mark.parametrize(
    "quote",
    [
        "didn’t pass 5 °C",
        "5 °C or 1,200.5",
        "or 1,200 kg",
        "°C or 1,200",
        "or 1.200,5 kg",
        "103 bins",
        "kg; 10",
        "1O³ bins",
        "bins (40) of",
        "(40%) of 3",
        "3 million MW",
        "20 days",
        "heap did pass",
        "五度，持续３天",
        "持续８天",
        "…",
    ],
)
def test_any_other_change_is_not(quote):
    assert not stands_in(quote, PASSAGE)


NUMBERS = st.from_regex(r"-?[0-9]{1,4}([.,][0-9]{1,3})?%?", fullmatch=True)


@given(NUMBERS, NUMBERS, st.sampled_from(["It rose by {} in all", "一共上升了{}左右", "{} rose"]))
def test_no_number_is_ever_taken_for_another(one, other, sentence):
    assert stands_in(sentence.format(one), sentence.format(other)) == (one == other)


def test_digits_in_groups_are_one_number():
    assert stands_in("takes 3\u202f000 tonnes", "It takes 3 000 tonnes.")
    assert not stands_in("It takes 3", "It takes 3 000 tonnes.")
    assert not stands_in("500 tonnes a year", "It takes 3 500 tonnes a year.")
    assert stands_in("300 people came", "In 2019 300 people came.")


def test_a_mark_belongs_to_the_sentence_before_it_and_code_has_none():
    marked = held_marks("One [1]. Two.[2, 3] Use `a[4]`. 三。【5】四[6-7]。")
    assert cited_sentences(marked) == [
        ("One.", [1]),
        ("Two.", [2, 3]),
        ("Use `a[4]`.", []),
        ("三。", [5]),
        ("四。", [6, 7]),
    ]

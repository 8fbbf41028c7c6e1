"""A column is read, or is harmless, or is refused by name."""

import csv
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cj_adapters.exports import vocabulary
from cj_plugin.errors import UserError
from cj_plugin.io.tables import normalize_header
from tests.support.inputs import list_judgments, load_file

PAIRS = list(combinations("pqrst", 2))
ROW_COUNT = len(PAIRS)
COLUMNS = {
    "winner": [winner for winner, _ in PAIRS],
    "loser": [loser for _, loser in PAIRS],
    "judge": [f"judge {index % 3}" for index in range(ROW_COUNT)],
    "assignment": ["poems"] * 5 + ["letters"] * 5,
    "criterion": ["style", "style", "content", "style", "content"] * 2,
    "count": [1, 2, 1, 3, 5, 1, 1, 2, 8, 1],
    "excluded": ["no"] * 8 + ["yes", "no"],
    "tie": [0, 1, 0, 0, 0, 0, 1, 0, 0, 0],
}
HARMLESS_VALUES = [
    [""] * ROW_COUNT,
    ["spring"] * ROW_COUNT,
    list(range(1, ROW_COUNT + 1)),
    [f"2026-03-0{1 + index % 2} 10:00" for index in range(ROW_COUNT)],
    [f"The one on page {index} is clearer" for index in range(ROW_COUNT)],
    [0.37 * index for index in range(ROW_COUNT)],
]
KNOWN_KEYS = {
    *(normalize_header(name) for names in vocabulary.ROLES.values() for name in names),
    *vocabulary.HARMLESS_WORDS,
    *vocabulary.SIDE_WORDS,
    *vocabulary.SUBMISSION_MEASURE_WORDS,
}
headers = st.one_of(
    st.sampled_from(sorted(set().union(*vocabulary.SUSPECT_WORDS.values()))),
    st.from_regex(r"[a-zé]{4,8}( [a-z]{4,6})?", fullmatch=True),
).filter(lambda header: KNOWN_KEYS.isdisjoint([*header.split(), normalize_header(header)]))


@pytest.fixture(scope="module")
def read_columns(tmp_path_factory):
    path = tmp_path_factory.mktemp("columns") / "table.csv"

    def write_and_read(columns, **options):
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
        return load_file(path, **options)

    return write_and_read


@settings(max_examples=200)
@given(st.data())
def test_changed_columns_give_the_same_result_or_a_refusal_that_names_one(read_columns, data):
    roles = data.draw(st.sets(st.sampled_from(list(COLUMNS)[2:]))) | {"winner", "loser"}
    columns = {role: cells for role, cells in COLUMNS.items() if role in roles}
    expected = read_columns(columns).events
    new_headers = data.draw(st.lists(headers, max_size=3, unique_by=normalize_header))
    renamable = list(columns)
    for header in new_headers:
        if renamable and data.draw(st.booleans()):
            role = data.draw(st.sampled_from(renamable))
            renamable.remove(role)
            columns[header] = columns.pop(role)
        else:
            columns[header] = data.draw(st.sampled_from([*COLUMNS.values(), *HARMLESS_VALUES]))
    for role in renamable:
        synonym = data.draw(st.sampled_from(vocabulary.ROLES[role]))
        columns[synonym.replace("_", " ").title()] = columns.pop(role)
    columns = dict(data.draw(st.permutations(list(columns.items()))))
    try:
        outcome = read_columns(columns).events
    except UserError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert any(f"'{header}'" in outcome for header in new_headers)
    else:
        assert outcome == expected


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        *(("misc", cells) for cells in HARMLESS_VALUES),
        *((name, ["ok", "hard"] * 5) for name in ("Comments", "Opmerking", "judge_note")),
        ("", [3 * index for index in range(ROW_COUNT)]),
        ("judge_email", [f"{index % 3}@example.org" for index in range(ROW_COUNT)]),
        ("winner_word_count", [200, 300] * 5),
        ("weight", [1] * ROW_COUNT),
    ],
)
def test_harmless_column_is_ignored_and_named(read_columns, header, cells):
    columns = {role: COLUMNS[role] for role in ("judge", "winner", "loser")}
    loaded = read_columns({header: cells, **columns})
    assert loaded.events == read_columns(columns).events
    assert loaded.notes[0].endswith(f"Ignored: '{header or 'column 1'}'.")


@pytest.mark.parametrize("role", list(COLUMNS)[2:])
def test_refusal_offers_the_option_that_restores_the_reading(read_columns, role):
    renamed = {"zzz" if name == role else name: cells for name, cells in COLUMNS.items()}
    with pytest.raises(UserError, match=rf"(?s)--column {role}=zzz .*--column ignore=zzz "):
        read_columns(renamed)
    assert read_columns(renamed, column=[f"{role}=zzz"]).events == read_columns(COLUMNS).events
    del renamed["zzz"]
    expected = read_columns(renamed).events
    assert read_columns(COLUMNS, column=[f"ignore={role}"]).events == expected


def test_advice_for_a_second_session_column_keeps_the_first(read_columns):
    columns = {role: COLUMNS[role] for role in ("winner", "loser", "assignment")}
    columns["klas"] = ["4A", "4B"] * 5
    with pytest.raises(UserError, match=r"--column assignment=assignment\+klas "):
        read_columns(columns)
    assert len(read_columns(columns, column=["assignment=assignment+klas"]).assignment_ids) == 4


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"Links": "pq", "Rechts": "qr", "Keuze": ["rechts", "gelijk"]}, [], "q>p q=r"),
        ({"left": "pq", "right": "qr", "choice": "10"}, ["result=choice"], "p>q r>q"),
        ({"left": "pq", "right": "qr", "choice": ["0", "0,5"]}, [], "q>p q=r"),
        ({"id1": "01", "id2": "12", "result": "00"}, [], "1>0 2>1"),
        ({"a": "p", "b": "q", "wins_a": "1", "wins_b": "2", "ties": "1"}, [], "p>q q>p q>p p=q"),
        ({"left": "p", "right": "q", "choice": "q", "left_text": ["Some words"]}, [], "q>p"),
        ({"winner": "pq", "loser": "qr", "valid": ["x", ""]}, [], "p>q"),
        ({"winner": "pq", "loser": "qr", "result": ["win", "loss"]}, ["result=result"], "p>q r>q"),
    ],
)
def test_layout_gives_the_expected_outcomes(read_columns, columns, options, expected):
    judgments = list_judgments(read_columns(columns, column=options))
    assert " ".join(f"{j.winner}{'=' if j.tie else '>'}{j.loser}" for j in judgments) == expected


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"count": [5_000_000, 1]}, {}, "5,000,001 judgments; the limit is 5,000,000"),
        ({"judge_kind": ["human", "machine"]}, {}, "line 3: column 'judge_kind'"),
        ({"judge_kind": ["human", "robot"]}, {}, "line 3: column 'judge_kind'"),
        ({}, {"machine_judge": ["gpt"]}, "--machine-judge: there is no judge 'gpt'"),
        ({}, {"column": ["ignore=session"]}, "no column 'session' to ignore"),
        ({}, {"column": ["winner=winner", "first=loser"]}, "do not go together"),
        ({"#": "xy"}, {"column": ["winner=#"]}, "no columns that are known or named"),
        ({}, {"encoding": "latin-99"}, "--encoding: 'latin-99'"),
        ({}, {"mark_range": (10, 1)}, r"--mark-range: min \(10\)"),
    ],
)
def test_invalid_column_or_option_is_refused(read_columns, columns, options, message):
    with pytest.raises(UserError, match=message):
        read_columns({"winner": "pq", "loser": "qr", **columns}, **options)

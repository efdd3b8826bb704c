"""Whoever adds a table decides, in `housekeeping/rules.py`, what retention and erasure do to it."""

from lockstitch.db.tables import METADATA
from lockstitch.maintenance import rules

RULES = [
    rule for name, listed in vars(rules).items() if name.isupper() and type(listed) is list for rule in listed
]


def column_of(rule):
    return f"{rule.column.class_.__tablename__}.{rule.column.key}"


def test_every_table_has_a_rule_or_a_reason_to_have_none():
    ruled = {column_of(rule).partition(".")[0] for rule in RULES}

    assert sorted([*ruled, *" ".join(rules.WITHOUT_A_RULE).split()]) == sorted(METADATA.tables)


def test_whatever_points_to_a_person_is_erased_with_them_or_is_known_to_stay():
    pointing = {
        str(key.parent)
        for table in METADATA.tables.values()
        for key in table.foreign_keys
        if key.column.table.name == "people"
    }

    assert pointing == {*map(column_of, rules.WITH_A_PERSON), *rules.ANONYMOUS.split(), "pages.asker_id"}

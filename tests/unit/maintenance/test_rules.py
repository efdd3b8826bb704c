"""Whoever adds a table decides what retention and erasure do to it."""

from lockstitch.db.tables import METADATA
from lockstitch.maintenance import rules
from lockstitch.wiring import FEATURES

RULES = [
    *(
        rule
        for name, listed in vars(rules).items()
        if name.isupper() and type(listed) is list
        for rule in listed
    ),
    *(
        rule
        for each in FEATURES
        for name, listed in vars(each).items()
        if name.endswith("_rules")
        for rule in listed
    ),
]
WITH_A_PERSON = [*rules.WITH_A_PERSON, *(rule for each in FEATURES for rule in each.erasure_rules)]
# Their feature's own code erases them, together with their copies.
BY_A_HOOK = {"pages": "pages.asker_id"}


def column_of(rule):
    return f"{rule.column.class_.__tablename__}.{rule.column.key}"


def test_every_table_has_a_rule_or_a_reason_to_have_none():
    ruled = {column_of(rule).partition(".")[0] for rule in RULES}
    decided = [*ruled, *BY_A_HOOK, *" ".join(rules.WITHOUT_A_RULE).split()]

    assert not set(METADATA.tables) - set(decided), "Give it a Rule, or a reason in WITHOUT_A_RULE."
    assert sorted(decided) == sorted(METADATA.tables)


def test_whatever_points_to_a_person_is_erased_with_them_or_is_known_to_stay():
    pointing = {
        str(key.parent)
        for table in METADATA.tables.values()
        for key in table.foreign_keys
        if key.column.table.name == "people"
    }
    decided = {*map(column_of, WITH_A_PERSON), *rules.ANONYMOUS.split(), *BY_A_HOOK.values()}

    assert pointing == decided, "List a Rule for the column in its feature's erasure_rules."

"""Conditions, as `when` and as selectors: by example, and at random against PostgreSQL's jsonb_path_match."""

import json
import random
import time

import pytest

# A condition, a row for which it holds, and one for which it does not.
EXAMPLES = [
    ("@.a == 1", '{"a": 10e-1}', '{"a": "1"}'),
    ("@.a == 9007199254740993", '{"a": 9007199254740993.0}', '{"a": 9007199254740992}'),
    ("@.a < 1e400", '{"a": 9e399}', '{"a": 1e99999999999999999999}'),
    ("@.a == 0", '{"a": -0.00e7}', '{"a": 1e-400}'),
    ("@.a != 1", "{}", '{"a": 1}'),
    ("@.a == null", '{"a": null}', "{}"),
    ("@.a.b", '{"a": {"b": false}}', '{"a": null}'),
    ("!@.a", "{}", '{"a": null}'),
    ("@.a <= @.b", "{}", '{"a": 1, "b": "2"}'),
    ("@.a >= true", '{"a": true}', '{"a": false}'),
    ("@.a == @.b", '{"a": {"x": 0, "x": [1], "y": 2}, "b": {"y": 2.0, "x": [1]}}', '{"a": [1], "b": [1, 2]}'),
    ("@.a > '\\uffff'", '{"a": "\\ud83d\\ude00"}', '{"a": "z"}'),
    ("@.a=='it\\'s'&&@.b==\"#1 ; 2\"", '{"a": "it\'s", "b": "#1 ; 2"}', '{"a": "it\'s"}'),
    ("@.a == 1 || @.b == 1 && @.c == 1", '{"a": 1}', '{"b": 1}'),
    ("(@.a or @.b) == 2", '{"a": null, "b": 2}', '{"a": 1, "b": 2}'),
    ("(@.a > 1) == (@.b > 1)", '{"a": 0, "b": 1}', '{"a": 2, "b": 1}'),
    ("@.a | json | @.b == 1||@.c", '{"a": "{\\"b\\": 1}"}', '{"a": "[]"}'),
    ("@.a | epoch_s > '2020'", '{"a": 1700000000}', '{"a": 5}'),
    ("header:X-Count>=@.a && query:on==true", '{"a": 12}', '{"a": 13}'),
    ("claim:role == 'admin' || client_ip == @.a", '{"a": "127.0.0.1"}', "{}"),
    ("match(@.a, 'a.[.]')", '{"a": "a\\u00e9."}', '{"a": "a\\r."}'),
    ("match(@.a, 'a|b')", '{"a": "b"}', '{"a": "ab"}'),
    ("search(@.a, '\\\\p{Lu}\\\\.')", '{"a": "x\\u00c9."}', '{"a": ["A."]}'),
    ("search(@.a, '(?i)bot')", '{"a": "A BOT"}', "{}"),
    ("match(@.a, '[[:alnum:].]+')", '{"a": "a.b"}', '{"a": "a]"}'),
    ("match(@.a, '[].]')", '{"a": "."}', '{"a": "a"}'),
    ("match(@.a, '\\\\Qa.b\\\\E')", '{"a": "a.b"}', '{"a": "axb"}'),
    ("match(@.a, '(?s)a.b')", '{"a": "a\\nb"}', '{"a": "ab"}'),
]
NUMBERS = ["0", "-0.0", "1", "1.0", "10e-1", "-1.5", "0.015", "15e-3", "100", "1e2", "9007199254740993", "-1e30"]
NUMBERS += ["9007199254740992", "99.999"]
STRINGS = ["", "a", "ab", "abb", "B", "b a", "é", "1", "😀", "\uffee", 'q"\\']
PATTERNS = ["a", "ab*", "(a|b)+", "[^a]", ".", "..", "[a-b] ?a?", "b{2}", "é|B", "(ab)?b?"]


def trial(weir, source, body, **options):
    return weir.request("POST", f"/v1/sources/{source}/try", body, **options).expect(200).json


def sources(conditions):
    return "[queue t]\nfunction = f\n" + "".join(
        f"[source when{n}]\nqueue = t\nwhen = {text}\n[source is{n}]\nqueue = t\ncolumn.holds = ({text})\n"
        for n, text in enumerate(conditions)
    )


@pytest.fixture(scope="module")
def weir(module_db, module_serve):
    module_db.sql("create function f(doc jsonb) returns void language sql as ''")
    return module_serve(
        sources([text for text, _, _ in EXAMPLES])
        + """
        [source slow]
        queue = t
        when = search(@.a, '(a+)+b') || search(@.a, '(a|aa)*.*.*c')
        [source cells]
        queue = t
        when = @.Total > 9 && @.paid == true && @.zip == '007'
        [source pairs]
        queue = t
        when = @.price > @.cost && @.id != @.other
        [source pushes]
        queue = t
        rows = $.commits[*]
        when = header:X-Event == 'push' && @.n != $.large
        """
    )


@pytest.mark.quick
@pytest.mark.parametrize("n", range(len(EXAMPLES)), ids=[text for text, _, _ in EXAMPLES])
def test_a_condition_holds_as_rfc_9535_says(weir, n):
    _, good, bad = EXAMPLES[n]
    request = {"headers": {"X-Count": "12"}, "on": "true"}
    for row, holds in ((good, True), (bad, False)):
        taken = trial(weir, f"when{n}", row, **request)
        assert (taken["rows"], taken["filtered"]) == (holds, not holds)
        assert trial(weir, f"is{n}", row, **request)["sample"][0]["holds"] is holds


@pytest.mark.quick
def test_cells_compare_as_numbers_and_booleans(weir):
    body = "total,paid,zip\n10,true,007\n9,true,007\nmany,true,007\n10,false,007\n10,true,7\n"
    taken = trial(weir, "cells", body, content_type="text/csv")
    assert (taken["rows"], taken["filtered"], taken["sample"][0]["Total"]) == (1, 4, "10")


def test_two_cells_are_ordered_as_numbers_and_differ_as_text(weir):
    body = "price,cost,id,other\n10,9,1e2,100\n9,10,1,2\nb,a,1,2\n10,9,1,1\n"
    taken = trial(weir, "pairs", body, content_type="text/csv")
    assert [row["price"] for row in taken["sample"]] == ["10", "b"]


def test_no_text_makes_a_regular_expression_stall(weir):
    began = time.monotonic()
    taken = trial(weir, "slow", [{"a": "a" * 500_000}, {"a": "a" * 500_000 + "c"}] + [{"a": "a" * 40}] * 1000)
    assert (taken["rows"], taken["filtered"]) == (1, 1001) and time.monotonic() - began < 30


def test_comparing_every_row_with_a_large_value_is_refused(weir):
    body = {"large": "x" * 500_000, "commits": [{}] * 100_000}
    reply = weir.request("POST", "/in/pushes", body, headers={"X-Event": "push"}).expect(413)
    assert "compared with a large value" in reply["detail"]


def test_only_a_request_that_the_source_could_want_must_have_its_rows(weir):
    assert weir.request("POST", "/in/pushes", {"zen": "x"}, headers={"X-Event": "ping"}).expect(202)["rows"] == 0
    weir.request("POST", "/in/pushes", {"zen": "x"}, headers={"X-Event": "push"}).expect(422)


def test_rows_that_are_left_out_are_counted(weir):
    weir.request("POST", "/in/when0", [{"a": 1}, {"a": 2}, {}]).expect(202)
    item = next(item for item in weir.get("/v1/sources")["items"] if item["name"] == "when0")
    assert (item["when"], item["accepted_rows"], item["filtered_rows"]) == ("@.a == 1", 1, 2)


def test_a_key_that_a_condition_reads_is_no_unknown_key_and_is_not_lost(db, serve):
    db.sql("create table plain (n int); create table wide (n int, rest jsonb)")
    when = "when = @.type == 'a'"
    weir = serve(f"[queue plain]\n[queue wide]\nextra_column = rest\n[source plain]\n{when}\n[source wide]\n{when}")
    for name in ("plain", "wide"):
        weir.request("POST", f"/in/{name}", [{"type": "a", "n": 1}, {"type": "b", "n": 2}]).expect(202)
        weir.drain(name)
    assert db.rows("select * from plain, wide") == [(1, 1, {"type": "a"})]


def random_condition(chance, depth=3):
    """Ours and PostgreSQL's. Its logic has `unknown`, so they agree where no value is missing and no types differ."""
    kind = chance.choice(["&&", "||", "!"] * depth + ["number", "number", "string", "regex", "exists", "null"])
    if kind in ("&&", "||"):
        (a, theirs_a), (b, theirs_b) = random_condition(chance, depth - 1), random_condition(chance, depth - 1)
        form = chance.choice(["{} %s {}", "({} %s {})", "({})%s({})"]) % kind
        return form.format(a, b), form.format(theirs_a, theirs_b)
    if kind == "!":
        return tuple(f"!({text})" for text in random_condition(chance, depth - 1))
    if kind == "exists":
        return "@.maybe", "exists(@.maybe)"
    if kind == "null":
        return (f"@.any {chance.choice(['==', '!='])} null",) * 2
    if kind == "regex":
        pattern, whole = chance.choice(PATTERNS), chance.random() < 0.5
        theirs = f'@.s like_regex "^({pattern})$"' if whole else f'@.s like_regex "{pattern}"'
        return f"{'match' if whole else 'search'}(@.s, '{pattern}')", theirs
    if kind == "number":
        operands = ["@.n", "@.deep.n", "@.list[1]", chance.choice(NUMBERS)]
    else:
        operands = ["@.s", "@.deep.s", json.dumps(chance.choice(STRINGS))]
    left, right = chance.sample(operands, 2)
    return (f"{left} {chance.choice(['==', '!=', '<', '<=', '>', '>='])} {right}",) * 2


def random_row(chance):
    n = chance.choices(NUMBERS, k=3)
    s = [json.dumps(text, ensure_ascii=chance.random() < 0.5) for text in chance.choices(STRINGS, k=2)]
    maybe = chance.choice(["", '"maybe": null, ', '"maybe": false, '])
    rest = f'"deep": {{"n": {n[1]}, "s": {s[1]}}}, "list": [0, {n[2]}], "any": {chance.choice(["null", n[0], s[0]])}'
    return f'{{{maybe}"n": {n[0]}, "s": {s[0]}, {rest}}}'


@pytest.mark.parametrize("seed", [1])
def test_conditions_agree_with_postgresql(db, serve, seed):
    chance = random.Random(seed)
    db.sql("create function f(doc jsonb) returns void language sql as ''")
    conditions = [random_condition(chance) for _ in range(300)]
    columns = "".join(f"column.c{n} = ({ours})\n" for n, (ours, _) in enumerate(conditions))
    weir = serve(f"[queue t]\nfunction = f\n[source t]\nother_keys = drop\n{columns}")
    body = "[" + ",".join(random_row(chance) for _ in range(100)) + "]"
    found, answers = trial(weir, "t", body)["sample"], []
    query = "select jsonb_path_match(row, %s::jsonpath) from jsonb_array_elements(%s::jsonb) row"
    with db.connect() as connection:
        for n, (ours, theirs) in enumerate(conditions):
            wanted = [holds for holds, in connection.execute(query, [theirs.replace("@", "$"), body])]
            assert [row[f"c{n}"] for row in found] == wanted, ours
            answers += wanted
    assert len(answers) == 30_000 and 0.3 < answers.count(True) / len(answers) < 0.7

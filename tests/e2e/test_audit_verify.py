"""`wardfs audit verify` against every kind of tampering."""

import pytest

from harness import error_line
from harness.audit import answer, connected, database, rewrite, run_as
from harness.mcp import Client

COPY = "CREATE TEMP TABLE copy AS SELECT * FROM records WHERE id = {row};"
INSERT_COPY = "UPDATE copy SET id = {id}; INSERT INTO records SELECT * FROM copy;"
HIDE_DENIALS = """
    DROP INDEX records_denied;
    CREATE INDEX records_denied ON records (id) WHERE result = 'hidden';
    PRAGMA writable_schema = ON;
    UPDATE sqlite_schema SET sql = replace(sql, 'hidden', 'denied') WHERE name = 'records_denied';
"""


@pytest.fixture
def tamper(world):
    """Gives verify's answer on the audit of two runs, as a script of SQL leaves it."""
    world.write({".env": ""})
    run_as(world, "ann", "mkdir a b; echo 1 >c; mv c d; ! cat .env")
    with Client(world) as client:
        client.initialize()
        client.error("read_text_file", path="missing")
    path = database(world)

    def verify_after(sql):
        sound = path.read_bytes()
        with connected(path) as audit:
            audit.executescript(sql)
        found = answer(world, "verify", code=3)
        path.write_bytes(sound)
        assert found["intact"] is False
        return found["flaw"], found.get("id") or found["message"]

    return verify_after


def test_a_change_to_any_column_names_its_row(world, tamper):
    path = database(world)
    for column, in world.audit("SELECT name FROM pragma_table_info('records') WHERE NOT pk"):
        with connected(path) as audit:
            [(row,)] = audit.execute(f"SELECT max(id) FROM records WHERE {column} NOT NULL")
        change = f"UPDATE records SET {column} = {column} || 1 WHERE id = {row}"
        assert tamper(change) == ("altered", row), column


def test_removed_inserted_and_reordered_rows_are_named(world, tamper):
    [(last,)] = world.audit("SELECT id FROM head")
    swap = "UPDATE records SET id = -id WHERE id IN (3, 5); UPDATE records SET id = 8 + id"
    shift = "UPDATE records SET id = -id WHERE id > 3; UPDATE records SET id = 1 - id WHERE id < 0;"

    for row in (1, 4, last):
        assert tamper(f"DELETE FROM records WHERE id = {row}") == ("removed", row)
    assert tamper("DELETE FROM records") == ("removed", 1)
    assert tamper(f"{swap} WHERE id < 0") == ("altered", 3)
    assert tamper((COPY + shift + INSERT_COPY).format(row=3, id=4)) == ("altered", 4)
    for row in (-7, last + 1, 10**12):
        assert tamper((COPY + INSERT_COPY).format(row=3, id=row)) == ("inserted", row)
    assert tamper("UPDATE head SET hash = zeroblob(32)") == ("altered", last)


def test_a_view_cannot_be_made_to_lie(tamper):
    for sql, words in [
        ("DROP VIEW denials; CREATE VIEW denials AS SELECT * FROM events LIMIT 0", "denials"),
        ("ALTER TABLE records ADD COLUMN more", "definition of records"),
        ("CREATE TRIGGER quiet BEFORE INSERT ON records BEGIN SELECT 1; END", "trigger quiet"),
        ("INSERT INTO head SELECT * FROM head", "head of its chain"),
        (HIDE_DENIALS, "records_denied"),
    ]:
        flaw, message = tamper(sql)
        assert flaw == "database" and words in message


def test_it_is_as_strict_after_a_prune(world, tamper):
    [(started,)] = world.audit("SELECT started FROM runs WHERE id = 2")
    pruned = answer(world, "prune", "--before", started)["rows"]
    [(cut,)] = world.audit("SELECT id FROM prunes")
    first = pruned + 1

    assert answer(world, "verify")["prunedUpTo"] == pruned > 0
    assert tamper(f"DELETE FROM records WHERE id = {first}") == ("removed", first)
    assert tamper(f"UPDATE records SET pid = 1 WHERE id = {first}") == ("altered", first)
    assert tamper((COPY + INSERT_COPY).format(row=first, id=pruned)) == ("inserted", pruned)
    assert tamper(f"DELETE FROM records WHERE id = {cut}") == ("removed", 1)
    assert tamper(f"""
        UPDATE records SET number = {first},
            code = (SELECT lower(hex(hash)) FROM records WHERE id = {first}) WHERE id = {cut};
        DELETE FROM records WHERE id = {first}
    """) == ("altered", cut)


@pytest.mark.parametrize(
    "sql", ["UPDATE records SET agent = 'eve' WHERE id = 2", "DELETE FROM records WHERE id > 2"]
)
def test_only_an_earlier_head_shows_a_rewritten_chain(world, sql):
    run_as(world, "ann", "mkdir a b")
    kept = answer(world, "verify")
    assert world.wardfs("audit", "verify").stdout.endswith(f"Head: {kept['head']}\n")
    run_as(world, "bob", "mkdir c")
    pasted = f" {kept['head'].upper()}\r\n"
    assert answer(world, "verify", "--head", pasted)["givenHeadId"] == kept["headId"]

    rewrite(world, sql)

    assert answer(world, "verify")["intact"]
    assert answer(world, "verify", "--head", kept["head"], code=3)["flaw"] == "unknown-head"
    database(world).unlink()
    assert world.wardfs("audit", "verify", "--head", kept["head"], check=False).returncode == 3


def test_a_head_that_only_a_prune_names_vouches_for_nothing(world):
    """Otherwise a made-up prune with that hash would let any rows pass after it."""
    run_as(world, "ann", "mkdir a")
    head = answer(world, "verify")["head"]
    world.wardfs("audit", "prune", "--before", "9999-01-01")
    run_as(world, "eve", "mkdir b")

    assert world.audit("SELECT last_hash FROM prunes") == [(head,)]
    found = answer(world, "verify", "--head", head, code=3)
    assert found["flaw"] == "unknown-head" and "pruned" in found["message"]


def test_a_persons_own_index_and_view_are_no_tampering(world):
    run_as(world, "ann", "mkdir a")
    with connected(database(world)) as audit:
        audit.executescript("CREATE INDEX i ON records (path); CREATE VIEW v AS SELECT 1; VACUUM")
    assert answer(world, "verify")["intact"]


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["verify", "--head", "abc123"], "64 hexadecimal digits"),
        (["verify", "--head", "0" * 65], "64 hexadecimal digits"),
        (["verify", "--head", ""], "64 hexadecimal digits"),
        (["verify"], "no audit yet"),
        (["export", "--format", "xml"], "jsonl or csv"),
        (["export", "--format", "csv", "--json"], "keep one"),
        (["export", "--after", "last"], "not an id"),
        (["prune", "--max-size", "500"], "such as 512M"),
        (["prune", "--before", "01/02/2026"], "day or its month"),
        (["report", "first"], "or last"),
    ],
)
def test_a_wrong_argument_to_a_subcommand_gets_one_line(world, arguments, words):
    result = world.wardfs("audit", *arguments, check=False)
    assert words in error_line(result)
    assert result.returncode == 1


def test_each_subcommand_has_its_own_help(world):
    overview = world.wardfs("audit", "--help").stdout
    for name in ("report", "verify", "export", "prune", "path"):
        text = world.wardfs("audit", name, "--help").stdout
        assert f"  audit {name} " in overview
        assert f"wardfs audit {name}" in text.split("Example:")[1]
        assert text == world.wardfs("audit", "--agent", name, name, "-h").stdout

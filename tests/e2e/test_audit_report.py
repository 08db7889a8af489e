"""`wardfs audit report`, in a real browser."""

import os
import shutil

from harness import error_line
from harness.audit import answer, database, run_as
from harness.browser import Browser
from harness.mcp import Client

AGENT = "<img src=x onerror=alert(1)>"
NAMES = {
    b"<script>alert(1)<\\script>": "<script>alert(1)<\\script>",
    b"\"'><svg onload=alert(1)>": "\"'><svg onload=alert(1)>",
    b"<!-- &lt; {{agent}} {{>style.css}}": "<!-- &lt; {{agent}} {{>style.css}}",
    b"a\n\xff" + "\u202egpj".encode(): "a\\x0a\\xff\\xe2\\x80\\xaegpj",
    b"w" * 250: "w" * 250,
}
CONTENT = (
    b"</pre></details><script>alert(1)</script>\r\n\t<link rel=stylesheet href=a.css>\x1b\xff\n"
)
SHOWN = [
    "+</pre></details><script>alert(1)</script>\n",
    "+\t<link rel=stylesheet href=a.css>\\x1b\\xff\n",
]
ELEMENTS = """html head meta title style body header h1 h2 h3 span bdi p code nav a b section figure
    div svg path rect figcaption details summary table thead tbody tr th td article pre"""
BACKGROUND = "getComputedStyle(document.body).backgroundColor"


def rows(report, name, *keys):
    return [tuple(row[key] for key in keys) for row in report[name]["rows"]]


def test_hostile_text_stays_text_in_chromium(world):
    world.write({"<b>.key": ""})
    view = os.fsencode(world.mount("--agent", AGENT))
    for name in NAMES:
        with open(view + b"/" + name, "wb") as file:
            file.write(CONTENT)
    world.sh("cp /bin/cat $TMPDIR/'<i>'; ! $TMPDIR/'<i>' '<b>.key'", cwd=world.mountpoint)
    world.unmount()
    with Client(world) as client:
        client.initialize()
        client.error("read_text_file", path="<iframe src=x>")
    pages = [world.root / f"{run}.html" for run in (1, 2)]
    for page in pages:
        world.sh(f"wardfs audit report {page.stem} >{page}")

    with Browser(world) as browser:
        browser.open(pages[0])
        elements = browser.evaluate("[...document.querySelectorAll('*')].map(e => e.localName)")
        assert set(elements) <= set(ELEMENTS.split())
        assert browser.texts("#agent") == [AGENT]
        assert browser.evaluate("document.title").startswith(f"Run 1 by {AGENT}")
        for section in ("files", "diffs"):
            assert sorted(browser.texts(f"#{section} .path")) == sorted(NAMES.values())
        assert browser.texts("pre .added") == SHOWN * len(NAMES)
        [refusal] = browser.texts(".refusal")
        for words in ("<b>.key", "by <i>", "suggests a secret", "--allow PATH"):
            assert words in refusal
        assert browser.evaluate("document.querySelector('rect.refused').getBBox().height") > 0
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")

        browser.prefer("light")
        light = browser.evaluate(BACKGROUND)
        browser.prefer("dark")
        assert browser.evaluate(BACKGROUND) != light

        browser.open(pages[1])
        assert browser.texts("#calls .path") == ["<iframe src=x>"]
        requests = [each["request"]["url"] for each in browser.seen("Network.requestWillBeSent")]
        assert requests == [page.as_uri() for page in pages]
        assert not browser.seen("Log.entryAdded")

        # Were something to get in after all, the page's policy would not let it run.
        assert not browser.evaluate("""
            document.body.append(
                Object.assign(document.createElement("script"), {text: "window.ran = true"}));
            window.ran""")


def test_it_tells_what_one_run_did(world):
    world.write({"a": "1\n2\n", "b": "b\n", "gone": "x\n", ".env": ""})
    run_as(world, "ann", "mkdir earlier")
    script = "cat a a; echo 3 >>a; mv b c; rm gone; printf '\\0' >bin; ! cat .env .env"
    set_attribute = "import os; os.setxattr('a', 'user.note', b'1')"
    run_as(world, "bob", f'{script} || exit; /usr/bin/python3 -Sc "{set_attribute}"')
    with Client(world) as client:
        client.initialize()
        client.text("read_text_file", path="a")
        client.error("read_text_file", path=".env")
        client.error("read_text_file", path="/outside")

    report = answer(world, "report", "2")
    assert rows(report, "totals", "reads", "refused", "toolCalls") == [(2, 2, 0)]
    assert rows(report, "diffs", "path", "change", "addedLines", "binary") == [
        ("a", "modified", 1, False),
        ("bin", "added", 0, True),
        ("c", "moved", 0, False),
        ("gone", "deleted", 0, False),
    ]
    assert rows(report, "files", "path", "reads") == [
        ("a", 2), ("b", 0), ("bin", 0), ("c", 0), ("gone", 0)
    ]
    [(path, times, remedy)] = rows(report, "refusals", "path", "times", "remedy")
    assert (path, times) == (".env", 2) and "--allow .env" in remedy
    [(changes,)] = world.audit("SELECT count(*) FROM changes WHERE run = 2")
    slices = rows(report, "timeline", "lane", "events")
    assert sum(events for lane, events in slices if lane == "changed") == changes
    assert sum(count for count, in rows(report, "processes", "changes")) == changes

    latest = answer(world, "report")
    assert rows(latest, "calls", "result") == [("ok",), ("denied",), ("denied",)]
    assert [times for times, in rows(latest, "refusals", "times")] == [1, 1]
    assert "no run 9" in error_line(world.wardfs("audit", "report", "9", check=False))


def test_a_large_run_gives_a_bounded_page_that_says_what_is_left_out(world):
    script = """mkdir node_modules; echo 1 >node_modules/a; seq 1000 >a; printf %9999s >b
        for ((i = 0; i < 700; i++)); do echo $i >f$i; done"""
    run_as(world, "ann", script)

    report = answer(world, "report")
    long, wide, *_ = report["diffs"]["rows"]

    assert (len(report["files"]["rows"]), report["files"]["more"]) == (500, 204)
    assert (len(report["diffs"]["rows"]), report["diffs"]["more"]) == (200, 503)
    assert (len(long["lines"]), long["moreLines"]) == (400, 601)
    assert len(wide["lines"][1]["text"]) < 500
    assert "204 more are left out" in world.wardfs("audit", "report").stdout


def test_a_run_that_the_journal_has_dropped_still_has_a_report(world):
    run_as(world, "ann", "echo 1 >a")
    shutil.rmtree(database(world).parent / "journal")

    assert rows(answer(world, "report"), "files", "path") == [("a",)]
    assert "journal no longer holds" in world.wardfs("audit", "report").stdout


def test_it_withholds_the_lines_of_secret_files(world):
    world.write({".env": "KEY=hunter2\n", "old.pem": "hunter2\n"})
    script = "echo PORT=1 >>.env; rm old.pem; echo hunter2 >vault; echo shown >token.py"
    world.wardfs("run", "--allow", ".env", "--allow", "old.pem", "sh", "-ec", script)
    world.write({".wardfs.json": '{"blockedPaths": ["vault"]}'})

    assert rows(answer(world, "report"), "diffs", "path", "withheld", "addedLines") == [
        (".env", True, 1), ("old.pem", True, 0), ("token.py", False, 1), ("vault", True, 1)
    ]
    page = world.wardfs("audit", "report").stdout
    assert "+shown" in page and page.count("may hold secrets") == 3
    assert "hunter2" not in page + world.wardfs("audit", "report", "--json").stdout

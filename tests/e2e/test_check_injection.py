"""The injection rules. In the samples, the lines that must be found end in their rule's word."""

import re
from textwrap import dedent

import pytest
from harness.checking import check, places

PYTHON = [
    """
    import os, subprocess, asyncio, shlex, sys
    def run(name, wanted):
        os.system("ls " + name)  # command
        os.popen(name)  # command
        subprocess.run(f"ls {name}", shell=True)  # command
        subprocess.Popen(shell=wanted, args=name)  # command
        subprocess.check_output(  # command
            "ls %s" % name,
            shell=True,
        )
        subprocess.run(["/bin/sh", "-c", "ls " + name])  # command
        asyncio.create_subprocess_shell(name)  # command
        asyncio.create_subprocess_exec("bash", "-c", name)  # command
        # os.system(name)
        print("os.system(name)")
        os.system("ls " "-l" + " /")
        os.system(f"ls {shlex.quote(name)}")
        os.system(f"sleep {int(name)}; {sys.executable} -V")
        os.system("sleep %d" % name)
        subprocess.run(["ls", name])
        subprocess.run(name, shell=False)
        subprocess.run("ls | wc", shell=True, cwd=name)
        subprocess.run(["sh", "-c", 'ls "$0"', name])
        name.system(name)
    """,
    """
    from os import (getcwd,
                    system as shell)
    from subprocess import *
    import subprocess as sp
    alias = sp.getoutput
    shell(line)  # command
    call(line, shell=True)  # command
    alias(line)  # command
    __import__("os").system(line)  # command
    def elsewhere(shell, os):
        shell(line)
        os.system(line)
    from platform import system
    system(line)
    """,
    """
    import os
    LISTING = "ls -l"
    CHOICES = {"a": "ls", "b": "pwd"}
    def run(name, LATER):
        os.system(LISTING)
        os.system(CHOICES[name])
        os.system(LATER)  # command
        for each in ("ls", "pwd"):
            os.system(each)
        line = "ls"
        os.system(line)
        if name:
            line = name
        os.system(line)  # command
        line = "pwd"
        os.system(line)
        with open(name) as line:
            os.system(line)  # command
        table = {}
        table["a"] = name
        os.system(table["a"])  # command
    """,
    """
    import builtins, ast
    class Model:
        def eval(self, text):
            return eval(text)  # code
    async def run(text, model):
        exec(f"x = {text}")  # code
        builtins.eval(await text)  # code
        exec(compile(text, "f", "exec"))  # code
        exec(f"x = {repr(text)}")
        eval("1 + 1")
        model.eval()
        model.eval(text)
        ast.literal_eval(text)
    def other(text):
        from ast import literal_eval as eval
        eval(text)
    """,
    """
    from sqlalchemy import text
    from names import TABLE
    def find(cursor, name, ids, ready, tasks):
        cursor.execute("SELECT * FROM t WHERE a = '" + name + "'")  # sql
        cursor.execute(f"select * from t where a = {name}")  # sql
        cursor.execute("DELETE FROM t WHERE a = %s" % name)  # sql
        ready.execute("UPDATE t SET a = {}".format(name))  # sql
        cursor.execute(ready + name)  # sql
        cursor.executescript(f"{name};")  # sql
        ready.run(text(f"a = {name}"))  # sql
        query = f"SELECT * FROM t WHERE a = {name}"
        cursor.execute(query)  # sql
        query = "SELECT * FROM t"
        cursor.execute(query)
        if name:
            query += " WHERE a = " + name
        cursor.execute(query)  # sql
        tests = ["a = ?"]
        tests.append("b = ?")
        cursor.execute("SELECT * FROM t WHERE " + " AND ".join(tests), ids)
        tests.append(f"c = {name}")
        cursor.execute("SELECT * FROM t WHERE " + " AND ".join(tests))  # sql
        cursor.execute("SELECT * FROM t WHERE a = %s", (name,))
        cursor.execute("SELECT * FROM t WHERE a LIKE ?", (f"%{name}%",))
        cursor.execute(f"SELECT * FROM {TABLE} WHERE a = ?", [name])
        cursor.execute(f"SELECT * FROM t WHERE a IN ({','.join('?' * len(ids))})", ids)
        cursor.execute("SELECT * FROM t WHERE a IN (%s)" % ",".join("?" for _ in ids), ids)
        cursor.execute(ready)
        tasks.execute(f"update {name} now")
    """,
]

SCRIPTS = [
    """
    const { exec, spawn: start, execFile } = require("node:child_process");
    const cp = require("child_process");
    const run = require("util").promisify(exec);
    async function list(name, regex) {
        exec(`ls ${name}`, () => {});  // command
        cp.execSync("ls " + name);  // command
        await run(name);  // command
        require("child_process").exec(name);  // command
        (await import("node:child_process")).exec(name);  // command
        (0, cp["exec"])(name);  // command
        start("ls", [name], { shell: true });  // command
        start("sh", ["-c", name]);  // command
        const options = { cwd: name, shell: "/bin/sh" };
        cp.spawnSync(name, options);  // command
        // exec(name);
        log("exec(name)");
        exec("ls -l", { cwd: name }, name);
        exec(`ls ${__dirname}`);
        start("ls", options);
        start("ls", [name]);
        start(name, [name], { shell: false });
        execFile("ls", [name]);
        regex.exec(name);
        /a/.exec(name);
    }
    function other(exec) { exec(name); }
    """,
    """
    import children, { execSync as sync } from "child_process";
    import * as all from "node:child_process";
    import { exec } from "./mine.js";
    const LISTING = "ls";
    export default (name) => {
        sync(name);  // command
        children.exec(name);  // command
        all.exec(name);  // command
        exec(name);
        sync(LISTING);
        { const LISTING = name; sync(LISTING); }  // command
        sync(LISTING);
        let line;
        if (name) line = "ls"; else line = "pwd";
        sync(line);
        if (name) line = name;
        sync(line);  // command
    };
    """,
    """
    import vm from "node:vm";
    function run(text, model, done) {
        eval(text);  // code
        window.eval("x = " + text);  // code
        new Function("a", text);  // code
        vm.runInNewContext(text);  // code
        new vm.Script(text);  // code
        setTimeout("show(" + text + ")", 5);  // code
        setTimeout(done, 5);
        setTimeout(() => show(`${text}`), 5);
        eval("1 + 1");
        eval(`x = ${JSON.stringify(text)}`);
        new Function("return this");
        model.eval(text);
    }
    """,
    """
    async function find(db, name, ids, client) {
        db.query("SELECT * FROM t WHERE a = '" + name + "'");  // sql
        client.query({ text: `select * from t where a = ${name}` });  // sql
        db.prepare(`DELETE FROM t WHERE a = ${name}`).run();  // sql
        client.$queryRawUnsafe(`${name}`);  // sql
        client("t")
            .whereRaw(`a = ${name}`);  // sql
        let query = "SELECT * FROM t";
        db.all(query);
        if (name) query += ` WHERE a = ${name}`;
        db.all(query);  // sql
        db.query(`SELECT * FROM t WHERE a IN (${ids.map((id) => `'${id}'`).join()})`);  // sql
        db.query(`SELECT * FROM t WHERE a IN (${ids.map(() => "?").join(",")})`, ids);
        db.query(`SELECT * FROM t WHERE a IN (${ids.map((_, i) => `$${i + 1}`)})`, ids);
        db.query("SELECT * FROM t WHERE a = $1", [`%${name}%`]);
        db.query({ text: "SELECT * FROM t WHERE a = $1", values: [`%${name}%`] });
        db.query("SELECT * FROM t WHERE a = " + db.escape(name));
        db.query(sql`SELECT * FROM t WHERE a = ${name}`);
        db.query`SELECT * FROM t WHERE a = ${name}`;
        client.get(`/select/from/${name}`);
        client.query(`{ user(id: ${name}) { name } }`);
    }
    """,
]

TYPED = """
    import cp = require("child_process");
    import { type ChildProcess, exec } from "child_process";
    class Runner {
        constructor(private exec: (line: string) => void) { exec(line); }
        run(name?: string): void {
            cp.exec(name!);  // command
            (exec as any)(`ls ${name}` as string);  // command
            exec("ls" as const);
            this.db.query<Row>(`SELECT ${name}`);  // sql
        }
    }
    """

MARKUP = """
    export const Button = ({ text }) => (
        <button title="eval(text)" onClick={() => eval(text)}>  // code
            eval(text)
        </button>
    );
    """

SAMPLES = {
    "py": PYTHON,
    "js": SCRIPTS,
    "jsx": [*SCRIPTS, MARKUP],
    "ts": [*SCRIPTS, TYPED],
    "tsx": [*SCRIPTS, TYPED, MARKUP],
}


@pytest.mark.parametrize("extension", SAMPLES)
def test_rules_fire_on_the_marked_lines_and_no_others(world, extension):
    files = {f"{n}.{extension}": dedent(code) for n, code in enumerate(SAMPLES[extension])}
    world.write(files)

    assert places(check(world, "--checkers", "security-scanner", status=3)) == [
        (name, number, f"no-{mark[1]}-injection")
        for name, code in files.items()
        for number, line in enumerate(code.splitlines(), 1)
        if (mark := re.search(r"(?:#|//) (sql|command|code)$", line))
    ]


def test_only_a_comment_that_names_the_rule_silences_it(world):
    world.write({
        "a.py": "eval(a)  # noqa\neval(a)  # noqa: S307\neval(a)  # noqa: no-code-injection\n",
        "b.js": "eval(a); // noqa: no-code-injection\n",
    })
    report = check(world, "--checkers", "security-scanner", status=3)
    assert places(report) == [("a.py", 1, "no-code-injection")]


def test_deep_long_and_circular_code_is_followed_to_an_end(world):
    world.write({
        "nested.js": "eval(" + "(" * 3000 + "a" + ")" * 3000 + ")",
        "functions.js": "f(a => " * 1000 + "eval(a)" + ")" * 1000,
        "sum.py": "eval(a" + " + 'b'" * 3000 + ")",
        "doubled.py": "a = b\n" + "a = a + a\n" * 1000 + "eval(a)",
        "circle.py": "def f():\n    eval(a)\n    c(a)\na = b\nb = a\nc = d\nd = c\n",
        "constant.py": "a = 'b'\n" + "a += 'c'\n" * 100 + "eval(a)",
    })
    report = check(world, "--checkers", "security-scanner", status=3)
    assert [name for name, _, _ in places(report)] == [
        "circle.py", "doubled.py", "functions.js", "nested.js", "sum.py"
    ]

"""How much of an agent's context a reply of enforce-file takes."""

import json
from functools import partial

from . import WARDFS, BenchmarkError
from .bench import Bench, Row
from .servers import Server
from .table import print_table

VIOLATIONS = 1000

# One error and one warning.
FUNCTION = "def handle_{}(event: Any) -> None:\n    print(event)\n\n\n"


def check_reply(bench: Bench) -> None:
    folder = bench.scratch / "violations"
    folder.mkdir()
    functions = "".join(map(FUNCTION.format, range(VIOLATIONS // 2)))
    (folder / "handlers.py").write_text(f"from typing import Any\n\n\n{functions}")

    with bench.shell.spawn(WARDFS, "mcp", "--toolsets", "checks", folder, piped=True) as process:
        server = Server(process)
        enforce = partial(server.call, "enforce-file", filePath="handlers.py", quick=True)
        whole, usual = enforce(limitPerSeverity=VIOLATIONS), enforce()
    if len(json.loads(whole)["violations"]) != VIOLATIONS:
        raise BenchmarkError(f"the file does not have {VIOLATIONS} violations")

    rows = [
        [
            title,
            f"{json.loads(reply)['filtered']['shown']:,}",
            f"{len(reply):,}",
            f"{1 - len(reply) / len(whole):.1%}",
        ]
        for title, reply in (("unfiltered", whole), ("by default", usual))
    ]
    print_table(["Reply of enforce-file", "violations", "bytes", "smaller by"], rows)


ROWS: dict[str, Row] = {"check-reply": check_reply}

"""Everyday work on the tree, as shell commands."""

from dataclasses import dataclass

from .bench import Bench
from .contenders import View


@dataclass(frozen=True)
class Attempt:
    seconds: float
    daemon_seconds: float  # of CPU
    output: list[bytes]  # sorted lines


@dataclass(frozen=True)
class Workload:
    """Only COMMAND is timed. Its output and that of CHECK must be the same for all contenders."""

    title: str
    command: str
    prepare: str = ""
    check: str = ""
    clean: str = ""

    def attempt(self, bench: Bench, view: View) -> Attempt:
        sources = {"ARCHIVE": bench.files.archive, "PROJECT": bench.files.project}

        bench.shell.run(self.prepare, view.path, **sources)
        cpu_before = view.cpu_seconds()
        timed = bench.shell.run(self.command, view.path, **sources)
        cpu = view.cpu_seconds() - cpu_before
        output = timed.output + bench.shell.run(self.check, view.path).output
        if self.clean:
            bench.shell.run(self.clean, view.path)
            view.cpu_seconds()
        return Attempt(timed.seconds, cpu, sorted(output.splitlines()))


UNTAR = 'mkdir unpacked; tar -xf "$ARCHIVE" --no-same-owner -C unpacked'
WRITE = "dd if=/dev/zero of=large bs=1M count=90 status=none"

WORKLOADS = {
    "status": Workload("`git status`", "git status --porcelain --branch"),
    "find": Workload("`find -size`", "find . -name .git -prune -o -type f -size +100k -print"),
    "rg": Workload("`rg` over all files", "rg --count spin_lock_irqsave ."),
    "untar": Workload(
        "untar",
        UNTAR,
        check="find unpacked -type f -printf '%p %s\\n'",
        clean="rm -rf unpacked",
    ),
    "rm": Workload("`rm -rf` of that", "rm -rf unpacked", prepare=UNTAR, check="ls"),
    "write": Workload("write 90 MB", WRITE, check="cksum large", clean="rm large"),
    "read": Workload(
        "read it four times",
        "cat large large large large >/dev/null",
        prepare=WRITE,
        check="cksum large",
        clean="rm large",
    ),
    "make": Workload(
        "`make -j2` of libperf",
        "make -s -j2 -C tools/lib/perf",
        prepare='cp -a "$PROJECT" tools',
        check="nm --just-symbols tools/lib/perf/libperf.a",
        clean="rm -rf tools",
    ),
}

"""Time everything and rewrite docs/performance.md: `python -m benchmarks`.

With names from benchmarks/speed, as `audit` or `audit.hiring`, it times those and only prints.
"""

import multiprocessing
import sys
import time
import warnings
from importlib import import_module
from pkgutil import walk_packages

import evenhand
from benchmarks import table
from benchmarks.harness import HERE, data_folder

SECTIONS = {
    "audit": "Audits",
    "causes": "Causes",
    "thresholds": "Thresholds",
    "mitigators": "Data and training",
    "rankings": "Rankings",
    "networks": "Neural models and their parts",
    "neural": "Neural models on public data",
    "probes": "Probes",
    "watch": "Watching",
    "commands": "Commands",
}
#: The seconds after which a case counts as failed.
LONGEST = 300


def timings(section):
    return import_module(f"benchmarks.speed.{section}").TIMINGS


def apart(timing):
    """A timing's lines, from a process of its own, where it disturbs no other. None if it fails."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(list(table.lines(timing()))))
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(LONGEST) else None
    except EOFError:
        return None
    finally:
        child.join(5)
        child.kill()


def run(chosen):
    """Print the table as it grows. Returns its lines, and the names of the timings that failed."""
    lines, failed = [], []

    def add(more):
        lines.extend(more)
        print(*more, sep="\n", flush=True)

    add(table.HEADER)
    for title, some in chosen:
        add([table.line(f"**{title}**")])
        for timing in some:
            if (found := apart(timing)) is None:
                failed.append(timing.__name__)
            add(found or [table.line(getattr(timing, "title", timing.__name__), "", "**failed**")])
    return lines, failed


def main(names):
    start, chosen = time.perf_counter(), []
    for name in names or SECTIONS:
        section, _, function = name.partition(".")
        if section not in SECTIONS:
            sys.exit(f"There is no section {section}. Choose from: {', '.join(SECTIONS)}.")
        some = [timing for timing in timings(section) if function in ("", timing.__name__)]
        if not some:
            sys.exit(f"{section} has only: {', '.join(t.__name__ for t in timings(section))}.")
        chosen.append((SECTIONS[section], some))
    if not names:
        data_folder()
    for module in walk_packages(evenhand.__path__, "evenhand."):  # so that no case times an import
        if not module.name.endswith("__main__"):
            import_module(module.name)
    warnings.simplefilter("ignore")
    lines, failed = run(chosen)
    if not names:
        table.rewrite(HERE.parent / "docs" / "performance.md", lines)
    print(f"It took {time.perf_counter() - start:.0f} s.", file=sys.stderr)
    sys.exit(f"Failed: {', '.join(failed)}." if failed else None)


if __name__ == "__main__":
    main(sys.argv[1:])

"""What the experiments share: their flags, independent trials through joblib, and their tables."""

import argparse
import contextlib
import inspect
import json
import time
from pathlib import Path

import joblib
import matplotlib
import pandas as pd
from rich.progress import MofNCompleteColumn, Progress

import apprentice
import apprentice_envs

MOST_WORLDS = 100


def options(name, description, budgeted=False):
    """The command line. `size` is "quick", "default" or "full"."""
    parser = argparse.ArgumentParser(description=description)
    add, sizes = parser.add_argument, parser.add_mutually_exclusive_group()
    for size, text in (("quick", "a check that takes seconds"), ("full", "the full size")):
        sizes.add_argument(f"--{size}", dest="size", action="store_const", const=size, help=text)
    add("--out", type=Path, default=Path("output") / name, help="default: %(default)s")
    add("--seed", type=int, default=0)
    if budgeted:
        add("--minutes", type=float, default=20, help="of CPU time in all; default: %(default)s")
    add("--jobs", type=int, default=-1, help="local workers; default: one a core")
    add("--cluster", choices=["dask", "ray"], help="run the trials on a cluster")
    add("--address", help="the cluster's address; default: start a local one")
    parser.set_defaults(size="default")
    found = parser.parse_args()
    if found.address and not found.cluster:
        parser.error("--address needs --cluster dask or --cluster ray")
    if found.seed < 0 or found.jobs == 0:
        parser.error("--seed must not be negative, and --jobs must not be 0")
    (found.out / "trials").mkdir(parents=True, exist_ok=True)
    return found


def run(trial, settings, options):
    """A table of the rows that `trial(**setting)` returns, each beside its setting.

    A trial seeds itself from its setting, so no result depends on the workers. Each is saved as it
    finishes, under a hash of its setting and of all the code, so a rerun does only what is missing.
    """
    files = _files(trial, settings, options)
    _finish(trial, settings, files, options)
    return _rows(files)


def run_worlds(trial, settings, options):
    """Run every setting in world 0, 1, 2, …, while the budget has room for one more world.

    Worlds kept from an earlier run count, and are always used. Ctrl-C ends with those finished.
    """
    files, spent, worlds = [], 0.0, 0
    while worlds < (1 if options.size == "quick" else MOST_WORLDS):
        batch = [setting | {"world": worlds, "seed": options.seed} for setting in settings]
        wanted = _files(trial, batch, options)
        affordable = not worlds or spent + spent / worlds <= 60 * options.minutes
        if not affordable and not all(file.exists() for file in wanted):
            break
        try:
            _finish(trial, batch, wanted, options, f"World {worlds}")
        except KeyboardInterrupt:
            if not worlds:
                raise
            break
        files, worlds = files + wanted, worlds + 1
        spent += sum(json.loads(file.read_text())["cpu_seconds"] for file in wanted)
    print(f"Worlds: {worlds}, in {spent / 60:.1f} minutes of CPU time.")
    return _rows(files)


def _files(trial, settings, options):
    code = _code(inspect.getfile(trial))
    names = (joblib.hash(code + json.dumps(setting)) for setting in settings)
    return [options.out / "trials" / f"{name}.json" for name in names]


def _code(script):
    sources = [Path(script)]
    for package in (apprentice, apprentice_envs):
        sources += sorted(Path(package.__file__).parent.rglob("*.py"))
    return joblib.hash([source.read_bytes() for source in sources])


def _finish(trial, settings, files, options, title="Trials"):
    """Run the trials that have no file yet."""
    missing = [i for i, file in enumerate(files) if not file.exists()]
    if kept := len(files) - len(missing):
        print(f"{title}: reusing {kept} of {len(files)} trials from {files[0].parent}.")
    if not missing:
        return

    def timed(i):
        began = time.process_time()
        rows = [settings[i] | row for row in trial(**settings[i])]
        return i, {"rows": rows, "cpu_seconds": time.process_time() - began}

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn()) as progress:
        bar = progress.add_task(title, total=len(files), completed=kept)
        with _workers(options) as finish:
            for i, found in finish([joblib.delayed(timed)(i) for i in missing]):
                draft = files[i].with_suffix(".part")  # so that an interruption leaves no half file
                draft.write_text(json.dumps(found))
                draft.replace(files[i])
                progress.advance(bar)


def _rows(files):
    return pd.DataFrame([row for file in files for row in json.loads(file.read_text())["rows"]])


@contextlib.contextmanager
def _workers(options):
    """A function from tasks to their results, which it yields as they finish."""
    if options.cluster == "dask":
        from dask.distributed import Client

        local = {"n_workers": joblib.effective_n_jobs(options.jobs), "threads_per_worker": 1}
        client = (
            Client(options.address) if options.address else Client(**local, dashboard_address=None)
        )
        with client, joblib.parallel_config("dask"):
            yield joblib.Parallel(-1, batch_size=1, return_as="generator_unordered")
    elif options.cluster == "ray":
        import ray
        from ray.util.joblib import register_ray

        register_ray()
        with ray.init(options.address), joblib.parallel_config("ray"), joblib.Parallel(-1) as pool:
            # Ray's backend returns a call's results only together, so each call is one wave.
            wave = int(ray.cluster_resources()["CPU"])
            yield lambda tasks: (
                result for i in range(0, len(tasks), wave) for result in pool(tasks[i : i + wave])
            )
    else:
        yield joblib.Parallel(options.jobs, batch_size=1, return_as="generator_unordered")


def write(name, rows, summary, options):
    """Save every row as CSV, and the summary as Markdown, which is printed too."""
    rows.to_csv(options.out / f"{name}.csv", index=False)
    cells = [list(map(str, line)) for line in [summary.columns, *summary.to_numpy(dtype=object)]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    text = "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in cells)
    (options.out / f"{name}.md").write_text(text, encoding="utf-8")
    print(f"\n{text}\nThe tables and figures are in {options.out}.")


def save(name, figure, options):
    """A PNG for the screen, and a PDF with embedded TrueType fonts, as journals ask."""
    figure.savefig(options.out / f"{name}.png", dpi=90)
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(options.out / f"{name}.pdf")

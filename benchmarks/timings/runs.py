"""The main job on melanoma, and the commands around it."""

import html
import re
import subprocess
import sys
import time
from pathlib import Path

import signsmith

REPEATS = 3


def median(runs):
    return sorted(runs, key=lambda timed: timed.seconds)[len(runs) // 2]


def timings(bench) -> None:
    plain, size = bench.plain, bench.plain.name

    def run(kind):
        return bench.command("run", *bench.melanoma, "--out", bench.folder(), "--sandbox", kind)

    def record(feature, runs, more=""):
        ratio = plain.over("run", median(runs).seconds, more)
        bench.record(feature, "CLI", size, median(runs).seconds, median(runs).peak_mb, ratio)

    for kind in bench.sandboxes:
        plain.measure()
        colds, alone = [], []
        for _ in range(REPEATS):  # in turns, since a virtual machine's speed drifts
            bench.forget()
            colds.append(run(kind))
            if kind == "kernel":
                bench.forget()
                with bench.one_core():
                    alone.append(run(kind))
        if len({each.answer["fingerprint"] for each in colds + alone}) > 1:
            raise RuntimeError("The number of cores changed the model.")
        cold = median(colds)
        record(f"run, {kind} sandbox", colds)
    record("run, one core", alone, f"; two cores are {median(alone).seconds / cold.seconds:.2f}× one")

    table, task, corpus = bench.melanoma[0:5:2]
    settings = {"task": task, "evidence.literature": corpus, "network.offline": True, "sandbox.kind": "kernel"}
    study = signsmith.load_study(table, settings)
    bench.forget()
    seconds = bench.seconds(lambda: signsmith.run(study, bench.folder()))
    bench.record("run", "Python", size, seconds, against=plain.over("run", seconds))
    bench.forget()
    _from_the_web_app(bench, {"source": str(table), "task": task, "literature": str(corpus), "offline": "on"}, size)
    _around_a_run(bench, Path(cold.answer["model"]).parent, Path(cold.answer["anchor"]), size)


def _from_the_web_app(bench, order, size):
    runs = bench.folder()
    with bench.serving(runs, "--data", bench.shared, "--sandbox", "kernel") as client:
        order["name"] = "timed"
        page = client.post("/new", data=order).raise_for_status().text
        agreed = re.search(r'name="agreed" value="([^"]*)"', page)

        def run():
            started = client.post("/start", data=order | {"agreed": html.unescape(agreed[1]) if agreed else ""})
            if not started.is_redirect:
                raise RuntimeError("The web app did not start the run.")
            while not (runs / "timed/signature.json").exists():
                time.sleep(0.05)

        seconds = bench.seconds(run)
        bench.record("run", "HTTP", size, seconds, against=bench.plain.over("run", seconds))
        seconds = bench.seconds(lambda: client.get("/run/audit", params={"name": "timed"}).raise_for_status())
        bench.record("audit", "HTTP", "that run", seconds)


def _around_a_run(bench, run, anchor, size):
    bench.record("audit", "Python", "that run", bench.seconds(lambda: signsmith.audit(run, anchor=anchor), 3))
    quick = ["--arms", "handcrafted,signs", "--seeds", 1, "--fractions", 1, "--no-shifts"]
    for arguments, what in (
        (["audit", run, "--offline", "--anchor", anchor], "that run"),
        (["replay", run], "that run"),
        (["check", bench.melanoma[0]], size),
        (["evaluate", run, bench.melanoma[0]], size),
        (["benchmark", *bench.melanoma, *quick, "--out", bench.folder()], f"{size}, two arms, one seed"),
        (["demo", "--out", bench.folder()], "150 drawn images"),
    ):
        bench.forget()
        timed = bench.command(*arguments)
        bench.record(arguments[0], "CLI", what, timed.seconds, timed.peak_mb)
    line = [sys.executable, "-m", "signsmith", "--help"]
    bench.record("`--help`", "CLI", "", bench.seconds(lambda: subprocess.check_output(line), 9))

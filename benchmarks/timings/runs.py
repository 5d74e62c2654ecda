"""The main job on melanoma, cold and warm, and the commands around it."""

import html
import re
import subprocess
import sys
import time
from pathlib import Path

import signsmith


def timings(bench) -> None:
    plain, size = bench.plain_run_seconds, "melanoma, 600 images"

    def run(feature, *more):
        timed = bench.command("run", *bench.melanoma, "--out", bench.folder(), *more)
        bench.record(feature, "CLI", size, timed.seconds, timed.peak_mb, bench.faster(plain, timed.seconds))
        return timed

    for kind in bench.sandboxes:
        bench.forget()
        cold = run(f"run, cold cache, {kind} sandbox", "--sandbox", kind)
        warm = run(f"run, warm cache, {kind} sandbox", "--sandbox", kind)
        bench.rows[-1][-1] += f"; {cold.seconds / warm.seconds:.1f}× cold"
        if warm.answer["fingerprint"] != cold.answer["fingerprint"]:
            raise RuntimeError("The warm cache gave another model.")
    bench.forget()
    with bench.one_core():
        alone = run("run, cold cache, one core", "--sandbox", "kernel")
    bench.rows[-1][-1] = f"two cores are {alone.seconds / cold.seconds:.2f}× one"

    table, task, corpus = bench.melanoma[0:5:2]
    settings = {"task": task, "evidence.literature": corpus, "network.offline": True, "sandbox.kind": "kernel"}
    study = signsmith.load_study(table, settings)
    bench.forget()
    for cache in ("cold", "warm"):
        seconds = bench.seconds(lambda: signsmith.run(study, bench.folder()))
        bench.record(f"run, {cache} cache", "Python", size, seconds, against=bench.faster(plain, seconds))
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
        bench.record("run, cold cache", "HTTP", size, seconds, against=bench.faster(bench.plain_run_seconds, seconds))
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

"""Each extra alone does its main job, in a new environment with the newest versions that its bounds allow.

`.ci/run` runs this, with uv installed beside pytest. It needs a package index and Hugging Face.
"""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from support.engines import docker_engine

CHECKOUT = Path(__file__).resolve().parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]
STUDY, MOLE = "demo/private/demo/study.toml", "demo/private/demo/images/mole-001.jpg"
LEAFLET = """\
# Scabies (a model-written leaflet, not medical advice)
Scabies is an itchy rash caused by mites. Scabies is treated with permethrin cream, which is left on overnight.
"""


def call(*command, exit_code=0):
    done = subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == exit_code, done.stdout + done.stderr
    return done.stdout


def signsmith(*arguments, exit_code=0):
    return json.loads(call("environment/bin/signsmith", *arguments, "--json", exit_code=exit_code))


def settings(*pairs):
    return [word for pair in pairs for word in ("--set", pair)]


def install(requirement):
    """Returns the names of all that it brought."""
    call(*UV, "venv", "--python", sys.executable, "environment")
    call(*UV, "pip", "install", "--python", "environment", requirement)
    listed = json.loads(call(*UV, "pip", "list", "--python", "environment", "--format", "json"))
    print(*(f"{each['name']}=={each['version']}" for each in listed))  # shown if the test fails
    return {each["name"] for each in listed}


def install_wheel(extra):
    call(*UV, "build", "--wheel", "--out-dir", ".", CHECKOUT)
    installed = install(f"{next(Path.cwd().glob('*.whl'))}[{extra}]")
    assert ("torch" in installed) == (extra == "torch")


def demo():
    result = signsmith("demo", "--out", "demo")
    assert result["balanced_accuracy"] > 0.75
    assert signsmith("audit", "demo", "--offline")["quotes"]
    return result


def index():
    Path("leaflets").mkdir()
    Path("leaflets/scabies.md").write_text(LEAFLET)
    signsmith("index", "leaflets", "--out", "index")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """Outside the checkout, with a home of its own and no Docker."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("SIGNSMITH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("DOCKER_HOST", "unix:///nonexistent/docker.sock")
    yield
    for report in tmp_path.glob("home/crashes/*"):
        print(report.read_text())


def test_torch_evolves_stacks_and_predicts():
    install_wheel("torch")
    demo()
    tiny = ["population=2", "generations=1", "folds=2", "epochs=1", "test_folds=1", "space.image_size=56"]
    small = settings(*(f"evolve.{each}" for each in tiny), "stack.signs=false", "network.offline=false")  # for weights
    assert signsmith("evolve", STUDY, "--out", "evolved", *small)["macro_f1"] > 0.6
    stacked = signsmith("stack", STUDY, "--from", "evolved", "--out", "stack", *small)
    assert stacked["balanced_accuracy"] > 0.6
    (answer,) = signsmith("predict", stacked["model"], MOLE)["predictions"]
    assert answer["probabilities"].keys() == {"melanoma", "nevus"}
    assert sum(answer["probabilities"].values()) == pytest.approx(1, abs=1e-5)


def test_a_git_url_with_no_extra_runs_the_main_job_and_names_the_extra_for_others():
    assert "torch" not in install(f"signsmith @ git+{CHECKOUT.as_uri()}")
    demo()
    for command, extra in (("stack", "torch"), ("evolve", "torch"), ("serve", "web")):
        study = [] if command == "serve" else [STUDY, "--out", command]
        assert f'pip install ".[{extra}]"' in signsmith(command, *study, exit_code=2)["error"]


@pytest.mark.skipif(not shutil.which("micromamba"), reason="no micromamba, so a conda Python is not tried")
def test_a_conda_python_works_in_both_sandboxes(monkeypatch):
    with docker_engine() as address:
        packages = ["python=3.12", "numpy", "scipy"]  # conda's builds, which reach their libraries through `..`
        call("micromamba", "create", "-y", "-p", "./environment", "--override-channels", "-c", "conda-forge", *packages)
        call(*UV, "pip", "install", "--python", "environment/bin/python", CHECKOUT)
        monkeypatch.setenv("DOCKER_HOST", address)
        working = {each["name"] for each in signsmith("doctor")["findings"] if each["ok"]}
        assert working >= {"docker sandbox", "kernel sandbox"}
        assert demo()["sandbox"] == "docker"


def test_assistant_indexes_and_answers():
    install_wheel("assistant")
    index()
    result = signsmith("ask", "How is scabies treated?", "--index", "index")
    assert "permethrin" in result["answer"] and result["sources"][0]["path"].endswith("scabies.md")


def test_benchmark_draws_plots_and_fits_xgboost():
    install_wheel("benchmark")
    demo()
    small = ["--seeds", 1, "--fractions", 1, "--no-shifts", "--resamples", 100]
    signsmith("benchmark", STUDY, "--out", "bench", "--arms", "signs,learner:xgboost", *small)
    assert Path("bench/plots/accuracy.png").read_bytes().startswith(b"\x89PNG")
    assert Path("bench/plots/accuracy.pdf").read_bytes().startswith(b"%PDF")
    rows = csv.DictReader(Path("bench/tables/learners.csv").read_text().splitlines())
    (xgboost,) = [row for row in rows if "XGBoost" in row["Variant"]]
    assert float(xgboost["Held out"]) > 70


def test_ray_gives_the_local_result():
    install_wheel("ray")
    local = demo()
    on_cluster = ["environment/bin/signsmith", "run", STUDY, "--out", "spread", "--ray", "127.0.0.1:6379", "--json"]
    spread = json.loads(call(CHECKOUT / ".ci/with-ray", "environment/bin/ray", *on_cluster))
    assert (spread["fingerprint"], spread["balanced_accuracy"]) == (local["fingerprint"], local["balanced_accuracy"])


def test_web_predicts_and_answers():
    install_wheel("web")
    demo()
    index()
    (expected,) = signsmith("predict", "demo", MOLE)["predictions"]
    command = ["environment/bin/signsmith", "serve", "--model", "demo", "--index", "index", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            started = json.loads(server.stdout.readline())
            token = {"Authorization": f"Bearer {started['token']}"}
            with httpx2.Client(base_url=started["url"], headers=token, timeout=120, trust_env=False) as client:
                predicted = client.post("/predict", files={"image": Path(MOLE).read_bytes()}).raise_for_status()
                answered = client.post("/ask", json={"question": "How is scabies treated?"}).raise_for_status()
        finally:
            server.terminate()
    assert predicted.json()["probabilities"] == pytest.approx(expected["probabilities"])
    assert "permethrin" in answered.json()["answer"]

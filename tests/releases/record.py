"""Stores what a release writes, and what it answers when it meets those files again, under tests/releases/VERSION/.

Run it once for each release, with that release's Python and every extra:

    RELEASE/bin/python tests/releases/record.py CHECKOUT_OF_THE_RELEASE

| file | holds |
|---|---|
| stored.tar.xz | the inputs, runs, refinement, benchmark, index and SIGNSMITH_HOME; and answers.json |
| names.json | the imports, commands, options and settings that the release showed its users |
| walkthroughs.md | the release's own page |

Each answer comes with its command, which the tests give again, so a change here leaves earlier releases' tests alone.
The images are drawn, the networks start from random weights, and the literature and replies are model-written.
The signing key in the stored home is a throwaway, made for these tests: it vouches for nothing.
"""

import ast
import csv
import inspect
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from importlib import metadata
from pathlib import Path

ROOT = Path("/tmp/signsmith-release")  # runs store absolute paths, and this one says nothing of the machine
HERE = Path(__file__).resolve().parent
LIBRARIES = ("numpy", "scipy", "scikit-learn", "scikit-image", "opencv-python-headless", "pillow")
LIBRARIES += ("torch", "onnxruntime")
INSTRUCTIONS = {"avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_tile"}
SIDE = 48  # pixels; a refinement stores its images decoded

STUDY = """\
task = "melanoma versus nevus in drawn pictures of moles"
cohort = "{table}"
evidence.literature = "literature"
network.offline = true
sandbox.kind = "kernel"
training.workers = 1
budget = {{rounds = 1, programs = 2}}
refine = {{fewest_patients = 10, held_back = 0.4}}
stack = {{folds = [2], learning_rates = [0.02], momentums = [0.9], batch_sizes = [8], epochs = 2, meta_epochs = 8}}

[evolve]
population = 3
generations = 1
folds = 2
epochs = 4

[evolve.space]
width = 16
patch = 8
image_size = 32
frozen = [0]
grid = [0]
layers = [1, 2]
heads = [2, 4]
mlp = [16, 32]
dropout = [0.1, 0.3]
pooling = ["cls+mean"]
learning_rate = [1e-3]
penalty = [1]
"""
LEAFLETS = {
    "scabies.md": "# Scabies\n## Cause\nScabies is an itchy rash caused by mites that burrow into the skin.\n"
    "## Treatment\nScabies is treated with permethrin cream, which is left on overnight.\n",
    "warts.md": "# Warts\nWarts are small rough growths caused by a virus. "
    "Warts are treated by freezing or with salicylic acid.\n",
    "melanoma.md": "# Melanoma\n## Signs\nMelanoma is a serious skin cancer that starts in pigment cells.\n"
    "## Treatment\nMelanoma is treated with surgery to remove the tumour.\n",
}
LATER_LEAFLET = "# Hives\nHives are raised itchy welts caused by an allergy.\n"
STEPS = ("round-1-queries", "round-1-programs", "round-2-queries", "round-2-programs")
ANSWERED = {"fold-1": 4, "fold-2": 3, "fold-3": 2, "final": 1}  # how many of its steps each search has been given

RUN = "run moles/labels.toml --out run"
HALF = "run moles/labels.toml --out half --author exchange:exchange --no-wait --rounds 2 --programs 1"
NIGHT = "refine moles/night-{}.toml --out refined"
BENCHMARK = "benchmark moles/split.toml --out benchmark --seeds 1 --fractions 1 --no-shifts --resamples 200 --arms {}"
NETWORKS = {
    "concepts": "evolve moles/concepts.toml --recipe paper --out concepts",
    "classes": "evolve moles/split.toml --recipe paper --strategy halving --out classes",
    "stack": "stack moles/split.toml --from concepts/model.signsmith --weights weights --out stack",
}
PAPER_STACK = "stack moles/split.toml --from concepts/model.signsmith --weights weights --recipe paper --out paper"
MODELS = ("run", "run/models/fold-1.signsmith", "half/models/fold-1.signsmith", "refined", *NETWORKS, "paper.signsmith")


def environment():
    """What can change the last digits of a result."""
    installed = {each.name.lower().replace("_", "-"): each.version for each in metadata.distributions()}
    processor = Path("/proc/cpuinfo")
    flags = INSTRUCTIONS & set(processor.read_text().split() if processor.exists() else ())
    return {name: installed.get(name) for name in LIBRARIES} | {"processor": [platform.machine(), *sorted(flags)]}


def options():
    """Each command's options, as --help lists them."""

    def listed(heading, *command):
        line = [sys.executable, "-m", "signsmith", *command, "--help"]
        text = subprocess.run(line, capture_output=True, text=True, check=True).stdout
        return re.findall(r"^  (\S.*?)(?:  |$)", text.partition(f"\n{heading}:\n")[2], re.MULTILINE)

    return {name: re.findall(r"--[\w-]+", " ".join(listed("Options", name))) for name in listed("Commands")}


def settings(table):
    """The names that --set takes, from a class of settings."""
    schema = table.model_json_schema()

    def names(node, prefix):
        for each in (node, *node.get("anyOf", ())):
            fields = schema["$defs"][each["$ref"].rpartition("/")[2]] if "$ref" in each else each
            for name, field in fields.get("properties", {}).items():
                yield prefix + name
                yield from names(field, f"{prefix}{name}.")

    return sorted(names(schema, ""))


def assistant_settings():
    from signsmith.assistant.assistant import Assistant

    return settings(type(inspect.signature(Assistant).parameters["settings"].default))


def names(checkout):
    import signsmith
    from signsmith.programs import toolkit

    pages = "\n".join(page.read_text("utf-8") for page in (checkout / "README.md", *checkout.glob("docs/*.md")))
    imports = {
        f"from {line.module} import {each.name}"
        for line in ast.parse("\n".join(re.findall(r"^from signsmith\S* import .*", pages, re.MULTILINE))).body
        for each in line.names
    }
    return {
        "imports": sorted(imports),
        "signsmith": sorted({*signsmith.__all__, *re.findall(r"\bsignsmith\.(\w+)\(", pages)}),
        "toolkit": sorted(toolkit.__all__),
        "options": options(),
        "settings": settings(signsmith.Study),
        "assistant settings": assistant_settings(),
    }


def give(command, *exit_codes, home=ROOT / "home"):
    print("signsmith", command, file=sys.stderr)
    line = [sys.executable, "-m", "signsmith", *shlex.split(command), "--json"]
    done = subprocess.run(line, cwd=ROOT, env=os.environ | {"SIGNSMITH_HOME": str(home)}, capture_output=True)
    if done.returncode not in (exit_codes or (0,)):
        sys.exit(f"It exited with {done.returncode}:\n{done.stdout.decode()}\n{done.stderr.decode()}")
    return {"command": command, "exit_code": done.returncode, "answer": json.loads(done.stdout)}


def write(path, text):
    (ROOT / path).parent.mkdir(parents=True, exist_ok=True)
    (ROOT / path).write_text(text, encoding="utf-8")


def write_cohorts(scratch):
    """Of the demo's moles, 12 of each class at each site, and 4 more that come on the third night."""
    from PIL import Image

    give(f"demo --out {scratch}/demo", home=scratch / "home")
    demo = scratch / "demo/private/demo"
    shutil.copytree(demo / "literature", ROOT / "moles/literature")
    with (demo / "labels.csv").open(encoding="utf-8-sig") as file:
        drawn = list(csv.DictReader(file))

    def first(count):
        groups = {(row["site"], row["label"]): [] for row in drawn}
        for row in drawn:
            groups[row["site"], row["label"]].append(row)
        return [row for group in groups.values() for row in group[:count]]

    for folder in ("moles/images", "photos"):
        (ROOT / folder).mkdir()
    for row in first(16):
        Image.open(demo / row["image"]).resize((SIDE, SIDE)).save(ROOT / "moles" / row["image"], quality=92)
    for row in drawn[24::25]:  # at full size, and seen by no model
        shutil.copy(demo / row["image"], ROOT / "photos")
    Image.linear_gradient("L").resize((80, 60)).save(ROOT / "photos/no-mole.png")

    split = [row | {"split": "test" if row["site"] == "north" else "train"} for row in first(12)]
    concepts = [
        {name: row[name] for name in ("image", "patient")}
        | {"concept_irregular": int(row["label"] == "melanoma"), "concept_bluish": int(row["site"] == "harbour")}
        for row in first(8)
    ]
    nights = {f"night-{number}": first(count) for number, count in enumerate((8, 12, 16), 1)}
    for name, rows in ({"labels": first(12), "split": split, "concepts": concepts} | nights).items():
        write(
            f"moles/{name}.csv", "".join(",".join(map(str, each)) + "\n" for each in (rows[0], *map(dict.values, rows)))
        )
        write(f"moles/{name}.toml", STUDY.format(table=f"{name}.csv"))


def write_replies(checkout):
    """Those in later-replies/ are still due."""
    for search, answered in ANSWERED.items():
        for number, step in enumerate(STEPS):
            reply = next(checkout.glob(f"tests/*/demo_exchange/{step}.reply.md")).read_text("utf-8")
            write(path := f"{'exchange' if number < answered else 'later-replies'}/{search}-{step}.reply.md", reply)
            os.utime(ROOT / path, (0, 0))  # long since saved, so the run does not wait for it to settle


def write_resnet():
    """ResNet-50, but narrow."""
    import torch
    from safetensors.numpy import save_file
    from transformers import ResNetConfig, ResNetModel

    torch.manual_seed(0)
    model = ResNetModel(ResNetConfig(embedding_size=2, hidden_sizes=[8, 16, 32, 64]))
    for _ in range(20):  # gives the batch normalisations statistics of their own
        model(torch.randn(4, 3, 32, 32))
    (folder := ROOT / "weights/resnet-50").mkdir(parents=True)
    save_file(
        {f"resnet.{name}": each.numpy() for name, each in model.state_dict().items()}, folder / "model.safetensors"
    )


def write_everything(checkout, scratch):
    write_cohorts(scratch)
    write_replies(checkout)
    write_resnet()
    for name, text in LEAFLETS.items():
        write(f"leaflets/{name}", text)
    write("later-leaflets/hives.md", LATER_LEAFLET)
    for name in ("scabies.md", "melanoma.md"):
        write(f"later-leaflets/{name}", LEAFLETS[name])

    give(RUN)
    give("review run lesion_size --reject --reason 'It depends on the zoom.' --reviewer 'a test'")
    give(HALF, 3)
    give(NIGHT.format(1), 10)
    give(NIGHT.format(2), 0, 10, 11)
    give(BENCHMARK.format("signs,handcrafted"))
    for command in NETWORKS.values():
        give(command)
    give(PAPER_STACK)
    (ROOT / "paper/model.signsmith").rename(ROOT / "paper.signsmith")
    shutil.rmtree(ROOT / "paper")  # each of its meta-classifiers takes 1.5 MB, however small the other networks are
    for name in ("run", "stack"):  # finished runs need no cache; `half`, `refined` and `benchmark` keep theirs
        (ROOT / name / "private/measurements.sqlite").unlink(missing_ok=True)
    give("index leaflets --out index")
    give("ask 'What is scabies?' --index index --conversation conversation.json")


def answers(snapshot):
    """Each group of commands starts from the stored files, as its test does."""
    found = {}

    def group(commands, *exit_codes):
        shutil.rmtree(ROOT)
        shutil.copytree(snapshot, ROOT)
        shutil.copytree(ROOT / "later-replies", ROOT / "exchange", dirs_exist_ok=True)
        found.update({name: give(command, *exit_codes) for name, command in commands.items()})

    finished = {"run": RUN, "benchmark": BENCHMARK.format("signs,handcrafted"), **NETWORKS}
    group({f"audit {name}": f"audit {name} --offline" for name in (*finished, "refined")})
    group({f"rerun {name}": command for name, command in finished.items()})
    group({f"predict {name}": f"predict {name} photos --sandbox kernel" for name in MODELS})
    group({"replay": "replay run --sandbox kernel"})
    group({"new run": "run moles/labels.toml --out new"})
    group({"resume": HALF})
    group({"status": "status refined", "next night": NIGHT.format(3)}, 0, 10, 11)
    group({"next arm": BENCHMARK.format("learner:tree")})
    group(
        {
            "ask": "ask 'How are warts treated?' --index index",
            "follow up": "ask 'How is it treated?' --index index --conversation conversation.json",
            "update index": "index later-leaflets --out index",
            "ask after update": "ask 'What causes hives?' --index index",
        }
    )
    return found


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def record(checkout):
    (out := HERE / metadata.version("signsmith")).mkdir(exist_ok=True)
    ROOT.mkdir()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            write_everything(checkout, Path(scratch))
            snapshot = shutil.copytree(ROOT, Path(scratch) / "snapshot")
            recorded = {"folder": str(ROOT), "environment": environment(), "commands": answers(snapshot)}
            (snapshot / "answers.json").write_text(json.dumps(recorded, indent=1))
            with tarfile.open(out / "stored.tar.xz", "w:xz", preset=9) as archive:
                archive.add(snapshot, ".", filter=anonymous)
    finally:
        shutil.rmtree(ROOT)  # or a test could pass by reading what is left here
    (out / "names.json").write_text(json.dumps(names(checkout), indent=1) + "\n")
    shutil.copy(checkout / "docs/walkthroughs.md", out)


if __name__ == "__main__":
    record(Path(sys.argv[1]))

"""Nothing that a cohort's folders, files or cells are called leaves `private/`, unless the user confirms it."""

import json
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from support.commands import signsmith_json
from support.evolving import needs_torch, tiny_settings
from support.image_files import dicom
from support.literature_server import LiteratureServer
from support.model_servers import OpenAIServer
from support.programs import program, reply, scripted, sign
from support.tiny_networks import tiny_vit, write_resnet

import signsmith
from signsmith.boundary.ledger import read_entries
from signsmith.evals import Plan, benchmark

pytestmark = pytest.mark.usefixtures("fresh_home")
MARKER = "Qzx"
LEVEL = reply(program(sign("level", "return scene.image.mean()"), sign("spread", "return scene.image.std()")))
FOLDERS = (
    "{label}",
    "{patient}/{label}",
    "{label}/{patient}",
    "{label}/{patient}/{visit}",
    "{site}/{label}",
    "{site}/{label}/{patient}",
    "{wrapper}/{split}/{label}",
    "{surname}",  # with nothing to tell them from classes
    "{surname}/{label}",  # or from sites
)
# A header for each, and what is in its cells.
COLUMNS = {
    "site": "{site}",
    "clinic": "{patient}/{visit}.jpg",
    "hospital": "{surname}",
    "patient_id": "{patient}",
    "redcap_data_access_group": "{site}",
    "split": "{split}",
    "fold": "{visit}",
    "group": "{group}",
    "{wrapper}": "{visit}",
}


def write_cohort(root, folders, columns=None, is_dicom=False, one_hot=False, images=48):
    """With `columns`, a table too. Some files are masks, copies or no images, so that there is something to note."""
    random, rows = np.random.default_rng(0), []
    for n in range(images):
        person = n // 2
        numbers = {"label": person % 2, "site": person // 2 % 2, "surname": person // 2 % 3, "group": n % 2}
        facts = {name: f"{MARKER}{name}{'abc'[number]}" for name, number in numbers.items()}
        facts |= {"patient": f"{MARKER}_44{person:02}", "visit": f"{MARKER}2024{n:04}", "wrapper": f"{MARKER}export"}
        facts["split"] = "test" if person % 8 > 5 else "train"
        (path := root / folders.format(**facts) / f"{MARKER}{n}.png").parent.mkdir(parents=True, exist_ok=True)
        if n != 1:  # a duplicate of the one before
            pixels = random.normal(90 + 50 * (person % 2), 25, (32, 32)).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(path)
        if is_dicom:
            path.write_bytes(dicom(pixels, bits=8, PatientID=facts["patient"], InstitutionName=facts["site"]))
        labels = [str(person % 2), str(1 - person % 2)] if one_hot else [facts["label"]]
        rows.append([*(COLUMNS[each].format(**facts) for each in columns or ()), str(path.relative_to(root)), *labels])
    Image.fromarray(pixels).save(path.with_stem(f"{path.stem}_mask"))
    path.with_suffix(".txt").write_text(MARKER)
    if columns is None:
        return root
    header = [*(each.format(**facts) for each in columns), "image", *([MARKER, MARKER * 2] if one_hot else ["label"])]
    rows.append([*rows[-1][: len(columns)], f"{MARKER}missing.png", *labels])
    (table := root / f"{MARKER}.csv").write_text("\n".join(map(",".join, [[MARKER], header, *rows])))
    return table


def study_of(source, **changes):
    fixed = {"task": "melanoma versus nevus", "sandbox.kind": "kernel", "sandbox.workers": 1, "budget.rounds": 1}
    return signsmith.load_study(source, fixed | {"budget.programs": 1, "cohort.skip_unreadable": True} | changes)


def marked_files(folder):
    """Outside `private/`, by name or by content, within model files too."""
    found, files = [], [path for path in folder.rglob("*") if path.is_file()]
    files = [path for path in files if "private" not in path.relative_to(folder).parts]
    for path in files:
        contents = [path.name.encode(), path.read_bytes()]
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                contents += map(archive.read, archive.namelist())
        found += [path.name] * any(MARKER.lower().encode() in content.lower() for content in contents)
    assert files
    return found


def require_no_marker_from(source, tmp_path_factory, **changes):
    out = tmp_path_factory.mktemp("run")
    with OpenAIServer(lambda prompt: LEVEL) as server:
        result = signsmith.run(scripted(study_of(source, **changes), server), out)
    assert result.model and server.requests
    assert MARKER.lower() not in (str(server.requests) + result.model_dump_json()).lower()
    assert marked_files(out) == []
    assert MARKER in (out / "private/predictions.csv").read_text()


@pytest.mark.parametrize(("folders", "is_dicom"), [*((each, False) for each in FOLDERS), ("{label}", True)])
def test_no_folders_name_leaves(tmp_path_factory, folders, is_dicom):
    source = write_cohort(tmp_path_factory.mktemp(MARKER), folders, is_dicom=is_dicom)
    require_no_marker_from(source, tmp_path_factory)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(FOLDERS), st.lists(st.sampled_from(list(COLUMNS)), unique=True), st.booleans(), st.booleans())
def test_no_cell_leaves(tmp_path_factory, folders, columns, is_dicom, one_hot):
    one_hot = one_hot and set(columns) <= {"site", "patient_id", "split", "group"}
    if "redcap_data_access_group" in columns:  # its first column is the record's
        columns = list(dict.fromkeys(["patient_id", *columns]))
    source = write_cohort(tmp_path_factory.mktemp(MARKER), folders, columns, is_dicom, one_hot)
    require_no_marker_from(source, tmp_path_factory, **{"cohort.subgroups": ["group"] * ("group" in columns)})


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp(MARKER), "{patient}", ["site", "patient_id", "group"], images=96)


@pytest.fixture(scope="module")
def own_program(tmp_path_factory):
    (path := tmp_path_factory.mktemp("program") / "own.py").write_text(program(sign("a", "return scene.image.mean()")))
    return {"program": path, "network.offline": True, "cohort.subgroups": ["group"]}


def test_no_name_reaches_a_literature_service(marked, tmp_path):
    with LiteratureServer() as server, pytest.raises(signsmith.InputError):  # it has no papers
        signsmith.run(study_of(marked, **{"evidence.sources": server.settings().model_dump()}), tmp_path / "run")
    assert server.requests and MARKER.lower() not in str(server.requests).lower()
    assert marked_files(tmp_path / "run") == []


def test_no_name_leaves_a_benchmark_or_a_night(marked, own_program, tmp_path):
    study, plan = study_of(marked, **own_program), Plan(arms=("handcrafted",), seeds=1, fractions=(1,), shifts=False)
    benchmark(study, tmp_path / "benchmark", plan)
    assert signsmith.refine(study, tmp_path / "nights").model
    assert marked_files(tmp_path / "benchmark") == marked_files(tmp_path / "nights") == []
    (first,) = signsmith.predict(tmp_path / "nights", next(marked.parent.glob("*/*0.png")), "kernel")
    assert list(first.probabilities) == [f"{MARKER}labela", f"{MARKER}labelb"]


@needs_torch
def test_no_name_leaves_a_stack_or_an_evolution(marked, own_program, tmp_path):
    weights = write_resnet(tmp_path / "weights")
    tiny_vit(concepts=("network",)).save(weights / "base.signsmith")
    networks = {"stack.base": weights / "base.signsmith", "training.weights": weights, "training.workers": 1}
    assert signsmith.stack(study_of(marked, **own_program, **networks), tmp_path / "stack").subgroups
    signsmith.evolve(study_of(marked, **tiny_settings()), tmp_path / "evolved")
    assert marked_files(tmp_path / "stack") == marked_files(tmp_path / "evolved") == []


def test_the_user_still_gets_their_own_names(marked, own_program, tmp_path):
    run, names = tmp_path / "run", [f"{MARKER}labela", f"{MARKER}labelb"]
    result = signsmith.run(study_of(marked, **own_program), run)
    assert result.classes == ["unnamed class 1", "unnamed class 2"]
    assert json.loads((run / "private/aliases.json").read_text())["names"]["unnamed site 2"] == f"{MARKER}siteb"
    image = marked.parent / f"{MARKER}_4401/{MARKER}2.png"
    for model in (run, result.model):
        assert signsmith_json("predict", model, image)["predictions"][0]["prediction"] == names[1]
    scored = signsmith.evaluate(run, study_of(marked, **own_program).cohort, "kernel")
    assert scored.balanced_accuracy == scored.subgroups[0].groups[1].balanced_accuracy.value == 1
    assert signsmith.replay(run, sandbox="kernel").reproduced
    (alone := tmp_path / "alone.signsmith").write_bytes(result.model.read_bytes())
    assert signsmith.predict(alone, image, "kernel")[0].prediction == "unnamed class 2"


def test_the_names_that_check_lists_are_shown_once_confirmed(marked, own_program, tmp_path):
    skipping = ("--set", "cohort.skip_unreadable=true", "--set", "cohort.subgroups=group")
    written = signsmith_json("init", marked, "--out", tmp_path / "study.toml", *skipping)
    assert MARKER not in signsmith.load_study(written["study"]).model_dump_json(exclude={"cohort": {"path"}})
    assert len(written["unconfirmed"]) == 6
    confirming = ("--public-names", ",".join(written["unconfirmed"]), "--program", own_program["program"])
    result = signsmith_json("run", written["study"], *confirming, "--out", tmp_path / "run")
    assert result["classes"] + [part["name"] for part in result["scores"]["parts"]] == written["unconfirmed"][:4]
    (column,) = result["subgroups"]
    assert [(each["value"], each["images"]) for each in column["groups"]] == [(f"{MARKER}group{c}", 50) for c in "ab"]
    assert f"group: {MARKER}groupb" in (tmp_path / "run/report.html").read_text()
    assert "report.html" in marked_files(tmp_path / "run")


def test_small_counts_are_in_no_shareable_file(own_program, tmp_path):
    table = write_cohort(tmp_path / "cohort", "{patient}", ["site", "patient_id", "group"], images=76)
    result = signsmith.run(study_of(table, **own_program), tmp_path / "run")
    (summary,) = (entry.data for entry in read_entries(result.ledger) if entry.kind == "cohort")
    assert [list(counts.values()) for counts in summary["sites"].values()] == [[20, 20], [None, None]]
    assert [part.confusion for part in result.scores.parts] == [[[20, 0], [0, 20]], [None, None]]
    assert result.report.read_text().count("<td>withheld</td>") == 2
    assert signsmith.replay(tmp_path / "run", sandbox="kernel").reproduced

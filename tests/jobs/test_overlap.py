"""`evaluate` calls a cohort external only where it has checked."""

import shutil

import pytest
from PIL import Image
from support.cohorts import speckle
from support.programs import program, sign

import signsmith
from signsmith.cohort.images import read_image
from signsmith.cohort.pixels import digest_of
from signsmith.models.container import read_model_file


def write_cohort(folder, seeds, suffix="png"):
    folder.mkdir()
    rows = ["image,label,patient,split"]
    for seed in seeds:
        picture = Image.fromarray(speckle(seed, 32) // (1 + seed % 2)).resize((96, 96))
        picture.save(folder / f"{seed}.{suffix}")
        rows.append(f"{seed}.{suffix},{'ab'[seed % 2]},p{seed},{'train' if seed < 20 else 'test'}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder / "labels.csv"


@pytest.fixture(scope="module")
def home_ground(tmp_path_factory, private_home):
    folder = tmp_path_factory.mktemp("overlap")
    (folder / "level.py").write_text(program(sign("level", "return float(scene.image.mean())")))
    settings = {"task": "a versus b", "program": folder / "level.py", "sandbox.kind": "kernel", "network.offline": True}
    signsmith.run(signsmith.load_study(write_cohort(folder / "cohort", range(26)), settings), folder / "run")
    shutil.copy(folder / "run/model.signsmith", folder / "alone.signsmith")
    return folder


@pytest.mark.parametrize(
    ("model", "seeds", "options", "external", "said"),
    [
        ("run", range(20, 32), {}, False, "fitted on 6 of these 12"),
        ("run/model.signsmith", range(20, 32), {"suffix": "jpg"}, False, "fitted on 6 of these 12"),
        ("run", range(30, 36), {}, True, "no patient id is shared"),
        ("alone.signsmith", range(26), {}, False, "fitted on 26 of these 26"),
        ("alone.signsmith", range(20, 32), {}, None, "Not checked"),
        ("alone.signsmith", range(30, 36), {}, None, "Not checked"),
    ],
)
def test_under_another_home(home_ground, fresh_home, tmp_path, model, seeds, options, external, said):
    result = signsmith.evaluate(home_ground / model, write_cohort(tmp_path / "other", seeds, **options))
    assert result.external is external and said in result.notes[0]


def test_a_model_alone_is_checked_against_the_cohort_that_it_was_fitted_on(home_ground, fresh_home, tmp_path):
    model, other = home_ground / "alone.signsmith", write_cohort(tmp_path / "other", range(24, 30), "jpg")
    assert "fitted on 2 of" in signsmith.evaluate(model, other, development=home_ground / "cohort/labels.csv").notes[0]
    with pytest.raises(signsmith.InputError, match="is not the model's cohort"):
        signsmith.evaluate(model, other, development=other)


def test_records_of_hashes_cannot_rule_out_copies(home_ground, tmp_path):
    result = signsmith.evaluate(home_ground / "alone.signsmith", write_cohort(tmp_path / "other", range(6), "jpg"))
    assert result.external is None and "re-saved copies" in result.notes[0]


def test_new_images_of_known_patients_are_not_called_external(home_ground, tmp_path):
    table = write_cohort(tmp_path / "other", range(30, 36))
    table.write_text(table.read_text().replace(",p30,", ",P3,"))
    result = signsmith.evaluate(home_ground / "run", table)
    assert result.external is None and "share 1 patient id" in result.notes[0]


def test_the_model_file_names_no_image(home_ground):
    manifest = read_model_file(home_ground / "alone.signsmith").manifest.decode()
    digests = [digest_of(read_image(path)) for path in (home_ground / "cohort").glob("*.png")]
    assert len(digests) == 26 and not any(digest[:8] in manifest for digest in digests)

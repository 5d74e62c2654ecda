import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signsmith import load_study
from signsmith.errors import InputError

STUDY = """\
task = "naevus versus melanoma, après biopsie"
[cohort]
path = 'data/labels.csv'
[author]
name = "exchange:messages"
[budget]
rounds = 2
"""
AS_SAVED = {
    "byte-order mark": STUDY.encode("utf-8-sig"),
    "UTF-16": STUDY.encode("utf-16"),
    "Windows-1252 and CRLF": STUDY.replace("\n", "\r\n").encode("cp1252"),
    "Windows path": STUDY.replace("data/labels", "data\\labels").encode(),
    "short forms": STUDY.replace("[cohort]\npath", "cohort").replace("[author]\nname", "author").encode(),
    "a number in quotes": STUDY.replace("= 2", '= "2"').encode(),
    "capitals": STUDY.replace("task", "Task").replace("[budget]\nrounds", "[Budget]\nROUNDS").encode(),
}


def load(folder, content, **settings):
    (folder / "study.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_study(folder / "study.toml", settings)


def test_paths_are_relative_to_the_file_and_arguments_win(tmp_path):
    study = load(tmp_path, STUDY, **{"budget.programs": 3, "seed": None})
    assert (study.cohort.path, study.author.target) == (tmp_path / "data/labels.csv", str(tmp_path / "messages"))
    assert (study.budget.rounds, study.budget.programs, study.seed) == (2, 3, 0)


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_study_as_people_save_it(tmp_path, form):
    assert load(tmp_path, AS_SAVED[form]) == load(tmp_path, STUDY)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (STUDY.replace("rounds", "ruonds"), "no setting budget.ruonds; did you mean budget.rounds"),
        ("offline = true\n" + STUDY, "did you mean network.offline"),
        (STUDY.replace("= 2", "= 0"), "budget.rounds: Input should be greater"),
        (STUDY.replace("exchange:messages", "chatgpt"), "'chatgpt' is not an author"),
        (STUDY.replace('"', "”"), r"line 1.*straight quotes"),
        (STUDY.partition("\n")[2], "task: Field required"),
        (STUDY + "Rounds = 3", "rounds is given twice"),
        ("version = 2\n" + STUDY, "format version 2.*Upgrade"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("a" + ".a" * 5000 + " = 1", "nested too deeply"),
        ("#" * 2_000_000, "larger than the limit"),
    ],
    ids=range(11),
)
def test_a_wrong_study_is_told_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, content)


VALUES = st.sampled_from(["1", "true", "[]", "{}", '""', '"~nobody-here/x"', '"\\u0000"', "nan", "1979-05-27", "[[1]]"])
NAMES = st.sampled_from(
    ["task", "cohort", "cohort.path", "author", "author.name", "program", "budget", "version", "evidence.literature"]
)


@given(st.dictionaries(NAMES, VALUES, max_size=3), st.integers(0, len(STUDY)), st.binary(max_size=3))
def test_a_damaged_study_loads_or_is_refused(tmp_path_factory, settings, at, noise):
    typed = "".join(f"{name} = {value}\n" for name, value in ({"task": '"a task"'} | settings).items())
    for content in (typed, STUDY.encode()[:at] + noise + STUDY.encode()[at + 1 :]):
        with contextlib.suppress(InputError):
            assert load(tmp_path_factory.getbasetemp(), content).task


@pytest.mark.parametrize(
    ("in_file", "given", "joined"),
    [
        ("", {"program": "own.py"}, False),
        ('author = "catalogue"', {"program": "own.py"}, False),
        ("", {"program": "own.py", "author.name": "catalogue"}, True),
        ('program = "own.py"', {"author.name": "catalogue"}, True),
        ('program = "own.py"\nauthor = "catalogue"', {}, True),
    ],
)
def test_the_catalogue_joins_a_program_unless_the_program_was_given_later(tmp_path, in_file, given, joined):
    study = load(tmp_path, f'task = "a or b"\ncohort = "images"\n{in_file}', **given)
    assert study.searches == study.changed({"seed": 1}).searches == joined


def test_a_huge_program_is_refused_unread(tmp_path):
    with (tmp_path / "own.py").open("wb") as file:
        file.truncate(1 << 40)
    with pytest.raises(InputError, match=r"own\.py is larger than the limit of 200,000 bytes"):
        load(tmp_path, 'task = "a or b"\ncohort = "images"\nprogram = "own.py"')

import pytest
from support.evolving import tiny_study, write_concepts


@pytest.fixture(scope="session")
def concept_table(tmp_path_factory):
    return write_concepts(tmp_path_factory.mktemp("concepts"))


@pytest.fixture(scope="session")
def evolved(concept_table, private_home, tmp_path_factory):
    from signsmith import evolve

    return evolve(tiny_study(concept_table), tmp_path_factory.mktemp("evolved"))


@pytest.fixture(scope="session")
def trainers():
    from signsmith.sandbox.settings import TrainingSettings
    from signsmith.sandbox.training import Trainers

    with Trainers(TrainingSettings(workers=1), "kernel") as opened:
        yield opened

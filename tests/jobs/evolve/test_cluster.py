import socket
from pathlib import Path

import pytest
from support.evolving import needs_torch, tiny_study
from support.ray_cluster import on_two_nodes

from signsmith import InputError, RunFailure, Study, evolve, run
from signsmith.sandbox.cluster import Cluster, ClusterSandbox
from signsmith.search.sandboxes import open_sandbox


def signs_then_genomes(cluster, second_node, study, table, out):
    address, sizes = {"cluster.address": cluster.address}, []
    study = Study.model_validate_json(Path(study).read_text()).changed(address | {"sandbox.seconds_per_image": 120})

    def lose_a_node(line):
        if "the best F1 so far" in line and not sizes:
            sizes.append(Cluster._current.size)
            cluster.remove_node(second_node, allow_graceful=False)
        if "frozen" in line:
            sizes.append(len(Cluster._current._slots))

    with open_sandbox(study) as holding:  # so that both jobs meet the same two workers
        signs = run(study, Path(out, "signs"))
        genomes = evolve(tiny_study(table, address), Path(out, "genomes"), lose_a_node)
    return {
        "on_cluster": isinstance(holding, ClusterSandbox),
        "workers": [sizes[0], sizes[-1]],
        "signs": [signs.fingerprint, signs.balanced_accuracy],
        "genomes": [genomes.fingerprint, genomes.scores.model_dump()],
    }


@needs_torch
@pytest.mark.slow
def test_two_nodes_give_the_local_result_and_survive_losing_one(
    small_study, finished_run, evolved, concept_table, tmp_path
):
    (tmp_path / "study.json").write_text(small_study.model_dump_json())
    assert on_two_nodes(signs_then_genomes, tmp_path / "study.json", concept_table, tmp_path) == {
        "on_cluster": True,
        "workers": [2, 1],
        "signs": [finished_run.fingerprint, finished_run.balanced_accuracy],
        "genomes": [evolved.fingerprint, evolved.scores.model_dump()],
    }


@pytest.mark.parametrize("address", ["auto", "local", "ray://127.0.0.1:10001", "127.0.0.1", "127.0.0.1:99999"])
def test_only_a_host_and_port_is_an_address(concept_table, address):
    with pytest.raises(InputError, match="HOST:PORT"):
        open_sandbox(tiny_study(concept_table, {"cluster.address": address}))


def test_a_cluster_that_is_not_there_is_said_so_at_once(concept_table):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(RunFailure, match="No Ray cluster answers"):
            open_sandbox(tiny_study(concept_table, {"cluster.address": f"127.0.0.1:{unused.getsockname()[1]}"}))

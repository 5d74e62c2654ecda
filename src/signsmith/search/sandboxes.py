"""A study's sandboxes: on this machine, or on its cluster if it names one."""

from signsmith.sandbox.cluster import Cluster, ClusterSandbox, ClusterTrainers
from signsmith.sandbox.pool import Sandbox
from signsmith.sandbox.tasks import TaskRunner
from signsmith.study.settings import Study


def open_sandbox(study: Study, toolkit: dict[str, str] | None = None) -> Sandbox:
    """For programs."""
    if study.cluster.address:
        return ClusterSandbox(Cluster.join(study.cluster, study.network.offline), study.sandbox, toolkit)
    return Sandbox(study.sandbox, toolkit)


def open_trainers(study: Study) -> TaskRunner:
    """For torch."""
    from signsmith.sandbox.training import Trainers

    if study.cluster.address:
        return ClusterTrainers(Cluster.join(study.cluster, study.network.offline), study.training, study.sandbox.kind)
    return Trainers(study.training, study.sandbox.kind)

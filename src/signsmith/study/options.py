"""The setting of a study that each option of a command, or field of the web form, stands for."""

SETTING_OF = {
    "task": "task",
    "recipe": "recipe",
    "seed": "seed",
    "program": "program",
    "author": "author.name",
    "rounds": "budget.rounds",
    "programs": "budget.programs",
    "ray": "cluster.address",
    "positive": "cohort.positive",
    "label_column": "cohort.label_column",
    "subgroups": "cohort.subgroups",
    "literature": "evidence.literature",
    "ungrounded": "evidence.ungrounded",
    "verify_citations": "evidence.verify_citations",
    "stack": "evolve.stack",
    "strategy": "evolve.strategy",
    "offline": "network.offline",
    "sandbox": "sandbox.kind",
    "base": "stack.base",
    "weights": "training.weights",
}

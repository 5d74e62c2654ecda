"""A user's mistake and a run's failure are different exceptions, with different exit codes."""

NO_MODEL = 4  # the exit code of a run that finished without one
NO_RESULT = 7  # of a command that finished, but has no result for some image


class SignsmithError(Exception):
    """An error whose message is meant for the user: it names the cause and what to do next."""

    exit_code = 1


class RunFailure(SignsmithError):
    """The input was fine, but something that the job needs gave out. The same command resumes it."""


class InputError(SignsmithError, ValueError):
    """A file, setting or argument is wrong."""

    exit_code = 2


class NoEvidence(SignsmithError):
    """No sign can be grounded. A job that can do without signs goes on."""


class EvidenceLacking(NoEvidence, InputError):
    """The literature that was given holds none."""


class EvidenceUnreachable(NoEvidence, RunFailure):
    """The services that might hold some did not answer."""


class WaitingForReply(SignsmithError):
    """A request lies in the exchange folder, and the run was asked not to wait for its reply."""

    exit_code = 3


class BudgetSpent(SignsmithError):
    """A search may go no further. It ends there, and the run delivers the best model so far."""

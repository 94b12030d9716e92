"""The error that tells a user what to change."""


class TfnmtError(Exception):
    """A mistake in a config, a file or an argument, or a condition that the user can mend.

    The command line prints the message alone and exits with status 2.
    """


class WorkerLost(TfnmtError):
    """Another machine has left the training. TensorFlow can join again only in a new process."""


class Unavailable(TfnmtError):
    """A model server is down, full or too slow, or lacks the model. A later call may succeed."""


class NoRoute(TfnmtError):
    """Each of two languages is some model's, but no model or two lead from one to the other."""


class OtherLanguages(TfnmtError):
    """A file of translations is whole, and lacks a language that was asked for."""

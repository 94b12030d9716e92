"""What happens beside the steps: validation, probes, TensorBoard, and a user's own callbacks."""

from tfnmt.config import plugins
from tfnmt.corpus import Corpus
from tfnmt.training.callbacks.callback import Callback, Training
from tfnmt.training.callbacks.comparison import Comparison
from tfnmt.training.callbacks.progress import ProgressBar
from tfnmt.training.callbacks.tensorboard import Probes, TensorBoard
from tfnmt.training.callbacks.validation import Validation


def callbacks_of(training: Training, valid: list[Corpus]) -> list[Callback]:
    settings, states = training.config.train, training.progress.callbacks
    run = training.engine.loaded.run
    validation = Validation(run, training.engine, valid)
    callbacks = [ProgressBar(), TensorBoard(), validation]
    if training.progress.changes:
        callbacks.append(Comparison(run, validation))
    if settings.probes:
        callbacks.append(Probes(training, valid))
    for number, named in enumerate(settings.callbacks):
        callback = plugins.find("callback", named.type)(**named.options)
        alike = sum(other.type == named.type for other in settings.callbacks[:number])
        first_state = getattr(callback, "state", {})
        callback.state = states.setdefault(f"{named.type} {alike + 1}", first_state)
        callbacks.append(callback)
    return callbacks

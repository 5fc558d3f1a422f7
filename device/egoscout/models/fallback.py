"""Running a model on an accelerator until that fails, at loading or at any use, and on the CPU from then on."""

import logging
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Generic, TypeVar

from egoscout.errors import ContextFullError, InputError, ModelError, ScoutError, first_line
from egoscout.models.files import mending_advice

log = logging.getLogger(__name__)

CPU = "the CPU"

Model = TypeVar("Model")
Result = TypeVar("Result")

# Outlives the models, so that one which is unloaded and loaded again neither fails nor warns a second time.
_given_up: set[tuple[Path, str]] = set()


class Fallback(Generic[Model]):
    """A model, loaded in the first of its places that works.

    `places` names each place and says how to load the model there, best first. The last one's failure is a ModelError,
    so an accelerator that the user insists on is given alone. `trial` is a small use that is made of an accelerator at
    loading, so that where the model is said to run is true before its first real use.
    """

    def __init__(
        self, path: Path, places: Mapping[str, Callable[[], Model]], trial: Callable[[Model], object] | None = None
    ) -> None:
        self._path, self._places, self._trial = path, places, trial
        self._loaded: dict[str, Model] = {}
        self._lock = threading.Lock()
        self.run(lambda _: None)

    @property
    def model(self) -> Model:
        """For reading its properties. Computing goes through `run`."""
        return self.run(lambda model: model)

    def run(self, work: Callable[[Model], Result]) -> Result:
        """`work` may be done again on a newly loaded model, and must have finished computing when it returns."""
        with self._lock:
            *earlier, last = self._places
            failures: dict[str, str] = {}
            for place in (place for place in earlier if (self._path, place) not in _given_up):
                try:
                    result = work(self._load(place))
                    break
                except (ContextFullError, InputError):
                    raise
                except Exception as error:  # The runtimes' errors share no narrower base.
                    # The error itself would keep the model in memory, which a Jetson or a Mac shares with its CPU.
                    failures[place] = _reason(error)
            else:
                result = self._run_or_explain(place := last, work)
            # Only now are they to blame: a damaged file or a bad input fails everywhere.
            if failures:
                _given_up.update((self._path, failed) for failed in failures)
                failed, reason = " or ".join(failures), next(iter(failures.values()))
                log.warning(
                    "%s runs without %s, which failed (%s). It goes on with %s.", self._path, failed, reason, place
                )
            return result

    def run_beside_others(self, work: Callable[[Model], Result]) -> Result:
        """For a model that several threads may use at once. Only on the CPU do they, since it never leaves that."""
        return self._run_or_explain(CPU, work) if CPU in self._loaded else self.run(work)

    def _load(self, place: str) -> Model:
        if place not in self._loaded:
            self._loaded.clear()
            model = self._places[place]()
            if self._trial and place != CPU:
                self._trial(model)
            self._loaded[place] = model
        return self._loaded[place]

    def _run_or_explain(self, place: str, work: Callable[[Model], Result]) -> Result:
        try:
            return work(self._load(place))
        except ScoutError:
            raise
        except Exception as error:
            if place != CPU:
                message = f"{self._path} failed on {place}: {first_line(error)}. Set models.provider to 'auto'."
            elif place in self._loaded:
                message = f"{self._path} failed: {first_line(error)}. Free some memory, or replace or delete it."
            else:
                message = f"Cannot load {self._path}: {first_line(error)}. {mending_advice(self._path)}"
            raise ModelError(message) from error


def _reason(error: BaseException) -> str:
    """Without the advice that ends our own messages, which is for a failure that stops the work."""
    line = first_line(cause := error.__cause__ or error)
    return (isinstance(cause, ScoutError) and line.rpartition(". ")[0]) or line

"""One run in the coordinator's directory: its record, a checkpoint after every round, and its results."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from sitekit.analysis.repeats import SimulationResult
from sitekit.federation.requests import RunConfig
from sitekit.federation.results import FederationResults
from sitekit.reports.federation import write_federation_report
from sitekit.serialization.npz import decode_arrays, encode_arrays
from sitekit.serialization.versioned_json import DocumentFormat
from sitekit.system.files import PRIVATE_MODE, write_file
from sitekit.system.locks import acquire_file_lock
from sitekit.training.settings import TrainingSettings
from sitekit.training.state import TrainingState
from sitekit_server.broadcaster import RunStoppedError
from sitekit_server.hub import Hub

logger = logging.getLogger(__name__)

STOP_REQUEST_MESSAGE = "The run was stopped on request."


class RunState(StrEnum):
    """The values are stored and printed."""

    REQUESTED = "requested"
    RUNNING = "running"
    STOPPED = "stopped"
    FINISHED = "finished"


@dataclass(frozen=True)
class RunRecord:
    """The content of `run.json`. `round` is the last one completed."""

    id: str
    roster: str
    settings: TrainingSettings
    timeout_seconds: float
    state: RunState = RunState.REQUESTED
    attempts: int = 0
    round: int = 0
    waiting_for: tuple[str, ...] = ()
    message: str = ""

    @property
    def is_open(self) -> bool:
        """Whether the run is requested or running."""
        return self.state in (RunState.REQUESTED, RunState.RUNNING)


@dataclass(frozen=True)
class _Progress:
    run_config: RunConfig | None  # None for version 1, whose weights have seen every fold and cannot be resumed
    losses: tuple[float, ...]
    final_rounds: int


_RECORD_FORMAT = DocumentFormat("sitekit run", RunRecord)
_PROGRESS_FORMAT = DocumentFormat(
    "sitekit checkpoint", _Progress, upgrades=[lambda progress: progress | {"plan": None}]
)


@dataclass(frozen=True)
class RunStore:
    """The directory of one run, as its `CheckpointStore`."""

    path: Path

    @classmethod
    def find_latest(cls, hub: Hub) -> RunStore | None:
        """Return the hub's newest run."""
        numbers = [int(path.parent.name) for path in hub.path.glob("runs/*/run.json") if path.parent.name.isdecimal()]
        return cls(hub.path / "runs" / str(max(numbers))) if numbers else None

    @classmethod
    def create_run(cls, hub: Hub, record: RunRecord) -> RunStore:
        """Add a run to `hub`."""
        latest = cls.find_latest(hub)
        run = cls(hub.path / "runs" / str(int(latest.path.name) + 1 if latest else 1))
        _RECORD_FORMAT.write(run.path / "run.json", record)
        return run

    @property
    def stop_request_path(self) -> Path:
        """The file whose existence asks the run to stop."""
        return self.path / "stop"

    @property
    def checkpoint_path(self) -> Path:
        """The path of the checkpoint."""
        return self.path / "checkpoint.npz"

    def read_record(self) -> RunRecord:
        """Read `run.json`."""
        return _RECORD_FORMAT.read(self.path / "run.json")

    def update_record(self, update: Callable[[RunRecord], RunRecord]) -> RunRecord:
        """Apply `update` under the lock that every writer of `run.json` takes."""
        with acquire_file_lock(self.path / ".lock", f"Another process is changing {self.path}.", timeout_seconds=30):
            old = self.read_record()
            new = update(old)
            if new != old:
                _RECORD_FORMAT.write(self.path / "run.json", new)
            return new

    def update_open_record(self, **changes: Any) -> RunRecord:
        """Change fields of the record, unless another process has ended the run."""
        return self.update_record(lambda record: replace(record, **changes) if record.is_open else record)

    def record_waiting(self, names: list[str]) -> None:
        """Record the awaited sites, or stop the run if that was requested."""
        if self.stop_request_path.exists():
            raise RunStoppedError(STOP_REQUEST_MESSAGE)
        self.update_open_record(waiting_for=tuple(names))

    def start_attempt(self) -> int:
        """Return an attempt number that the run has not used."""
        return self.update_record(lambda record: replace(record, attempts=record.attempts + 1)).attempts

    def save_checkpoint(self, config: RunConfig, state: TrainingState) -> None:
        """Record `state`, after a round."""
        progress = _PROGRESS_FORMAT.encode(_Progress(config, state.losses, state.final_rounds))
        write_file(
            self.checkpoint_path,
            encode_arrays({"progress": progress, "weights": state.weights, "average": state.averaged_weights}),
            mode=PRIVATE_MODE,
        )
        self.update_open_record(round=state.completed_rounds)

    def load_checkpoint(self, config: RunConfig) -> TrainingState | None:
        """Return the state from which the run resumes, if any."""
        if not self.checkpoint_path.exists():
            return None
        arrays = decode_arrays(self.checkpoint_path.read_bytes(), str(self.checkpoint_path))
        progress = _PROGRESS_FORMAT.decode(arrays["progress"].tobytes(), str(self.checkpoint_path))
        if progress.run_config is None:
            logger.warning("The checkpoint is from before cross-fitting, so the run restarts from its first round.")
            self.update_open_record(round=0)
            return None
        if progress.run_config != config:
            raise RunStoppedError(
                "The sites' features have changed since this run began. Start a new one with --fresh."
            )
        return TrainingState(
            config.settings, arrays["weights"], arrays["average"], progress.losses, progress.final_rounds
        )

    def save_results(self, results: FederationResults) -> None:
        """Write the report, and mark the run as finished."""
        write_federation_report(SimulationResult([results]), self.path)
        self.update_open_record(state=RunState.FINISHED, waiting_for=())

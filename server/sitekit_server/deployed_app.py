"""The ServerApp that the SuperLink starts for a run in a hub's directory."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid

from sitekit.system.locks import acquire_file_lock
from sitekit.system.processes import exit_with_parent
from sitekit_calibration.errors import InputError
from sitekit_server.broadcaster import Broadcaster, RunStoppedError
from sitekit_server.flower_patches import supervise_uploads
from sitekit_server.hub import Hub
from sitekit_server.orchestrator import Orchestrator
from sitekit_server.run_store import RunState, RunStore
from sitekit_server.server_app import create_server_app

logger = logging.getLogger(__name__)


@contextmanager
def _open_run(grid: Grid, context: Context) -> Iterator[Orchestrator]:
    exit_with_parent(int(context.run_config["service"]))
    hub = Hub(Path(str(context.run_config["hub"])))
    run = RunStore(Path(str(context.run_config["run"])))
    with acquire_file_lock(hub.running_lock, "A run is going on.", timeout_seconds=5):
        record = run.update_open_record(state=RunState.RUNNING)
        if not record.is_open:
            raise RunStoppedError("The run has ended already.")
        try:
            roster = hub.read_roster()
            node_ids = json.loads(hub.node_ids_path.read_bytes())
            broadcaster = Broadcaster(
                grid, {node_ids[name]: name for name in roster.names}, record.timeout_seconds, run.record_waiting
            )
            supervise_uploads(broadcaster.is_upload_alive)
            yield Orchestrator(record.id, roster, record.settings, broadcaster, run)
        except InputError as error:
            run.update_open_record(state=RunState.STOPPED, message=str(error))
        except Exception as error:
            logger.exception("The run failed.")
            run.update_open_record(
                state=RunState.STOPPED, message=f"The coordinator failed ({error!r}); see superlink.log."
            )


app = create_server_app(_open_run)

"""The coordinator's Flower ServerApp."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from sitekit_server.orchestrator import Orchestrator


def create_server_app(open_run: Callable[[Grid, Context], AbstractContextManager[Orchestrator]]) -> ServerApp:
    """Create the app that conducts the run which `open_run` provides."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        with open_run(grid, context) as orchestrator:
            orchestrator.run_training()

    return app

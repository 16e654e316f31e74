"""The coordinator: its rounds, checkpoints, SuperLink and public proxy, and the in-process Grid."""

import sitekit.federation  # noqa: F401  # turns off Flower's telemetry before anything here imports it

"""A hospital's services: the Flower ClientApp, the agent, the web app, the watcher and HL7 delivery."""

import sitekit.federation  # noqa: F401  # turns off Flower's telemetry before anything here imports it

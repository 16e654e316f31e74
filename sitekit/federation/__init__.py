"""The protocol between sites and their coordinator."""

import os

# Flower contacts its vendor unless these are set before it is imported. Child processes inherit them.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"

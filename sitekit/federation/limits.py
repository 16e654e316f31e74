"""The protocol's version and size limits."""

PROTOCOL_VERSION = 2
MAX_SITES = 100
MIN_REPORTED_ISOLATES = 10  # figures over fewer test isolates would approach single scores

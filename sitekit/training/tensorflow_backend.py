"""TensorFlow, imported quietly and configured for deterministic results."""

import logging
import os

# oneDNN is no faster for this network, and rounds differently on each processor.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ["KERAS_BACKEND"] = "tensorflow"

import tensorflow as tf

__all__ = ["describe_device", "tf"]

tf.get_logger().setLevel(logging.ERROR)
tf.config.experimental.enable_op_determinism()


def describe_device() -> str:
    """Return the device on which TensorFlow trains."""
    for gpu in tf.config.list_physical_devices("GPU"):
        return f"GPU ({tf.config.experimental.get_device_details(gpu).get('device_name', gpu.name)})"
    return "CPU"

"""The dense network, the boosted trees and their training. Only `tensorflow_backend` imports TensorFlow."""

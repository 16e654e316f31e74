"""Plain FedAvg as a stock Flower app, which trains the same network on the same rows as sitekit."""

import time
from pathlib import Path

from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg

from sitekit.site.cohort_loader import load_training_cohort
from sitekit.site.directory import Site
from sitekit.system.files import write_file
from sitekit.training.dense_network import Architecture
from sitekit.training.local_trainer import LocalTrainer
from sitekit.training.settings import DEFAULT_NETWORK, TrainingSettings
from sitekit.training.state import count_local_steps

_TIMED_ROUND_COUNT = 3
client_app = ClientApp()
server_app = ServerApp()


@client_app.train()
def train_round(message, context):
    """Return one site's update."""
    trainer = LocalTrainer.from_cohort(
        load_training_cohort(Site(Path(context.node_config["site"]))), TrainingSettings()
    )
    (weights,) = message.content["arrays"].to_numpy_ndarrays()
    update = trainer.compute_update(weights, 1, count_local_steps([trainer.training_count]))
    return Message(
        RecordDict(
            {"arrays": ArrayRecord([update[:-1]]), "metrics": MetricRecord({"num-examples": trainer.training_count})}
        ),
        reply_to=message,
    )


@server_app.main()
def run_fedavg(grid, context):
    """Write the mean seconds of the rounds after the first."""
    end_times = []
    weights = Architecture.from_name(DEFAULT_NETWORK, is_profile=True, feature_count=6000).create_initial_weights(0)
    strategy = FedAvg(fraction_evaluate=0, min_train_nodes=3, min_available_nodes=3)
    result = strategy.start(
        grid,
        ArrayRecord([weights]),
        _TIMED_ROUND_COUNT + 1,
        evaluate_fn=lambda *_: end_times.append(time.perf_counter()),
    )
    assert len(result.train_metrics_clientapp) == _TIMED_ROUND_COUNT + 1, "a round had no replies"
    write_file(Path(context.run_config["result_path"]), str((end_times[-1] - end_times[1]) / _TIMED_ROUND_COUNT))

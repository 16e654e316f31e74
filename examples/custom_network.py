"""Register a network and a strategy, and compare them with the defaults over repeated simulations.

python examples/custom_network.py TABLE_OR_DATA_SET OUTPUT_DIRECTORY
"""

import sys
from pathlib import Path

import sitekit

source, output_directory = map(Path, sys.argv[1:3])

sitekit.register_network(sitekit.NetworkSpec(name="two-layers", hidden_sizes=(64, 16), hidden_dropout=0.3))
# The coordinator moves only halfway to the sites' mean.
sitekit.register_strategy(sitekit.Strategy(name="damped", update_weights=lambda old, mean: (old + mean) / 2))

split = sitekit.split_dataset(source, output_directory / "sites", sites=2, seed=1)
site_paths = [site.path for site in split.sites.values()]

for network, strategy in (("compact", "fedavg"), ("two-layers", "damped")):
    settings = sitekit.TrainingSettings(network=network, strategy=strategy, rounds=10)
    table = sitekit.simulate(site_paths, output_directory / network, settings, repeats=2).to_dataframe()
    print(f"{network} with {strategy}: AUROC {table.query('model == "adapted"')['auroc'].mean():.3f}")

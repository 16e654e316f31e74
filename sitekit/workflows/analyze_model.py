"""`compare` and `explain`: the paper's model comparison and feature analysis."""

from sitekit.analysis.feature_importance import FeatureAnalysis, analyze_features
from sitekit.analysis.model_comparison import BaselineComparison, ComparisonOptions, cross_validate_baselines
from sitekit.site.cohort_loader import load_test_cohort, load_training_cohort
from sitekit.site.model_registry import ModelRegistry
from sitekit.training.settings import TrainingSettings
from sitekit.workflows.open_site import SiteArgument, open_site


def compare_baselines(site: SiteArgument, settings: TrainingSettings, options: ComparisonOptions) -> BaselineComparison:
    """Cross-validate the paper's kinds of model on the isolates outside the test part."""
    site = open_site(site)
    return cross_validate_baselines(load_training_cohort(site), site.read_target(), settings, options)


def explain_model(site: SiteArgument, version: int | None = None, seed: int = 0) -> FeatureAnalysis:
    """Find the regions that drive the model `version`."""
    site = open_site(site)
    model = ModelRegistry(site).load_model(version)
    return analyze_features(model, load_training_cohort(site), load_test_cohort(site, unseen_by=[model.version]), seed)

"""The end of a run at one site: adapting, calibrating, testing and storing the final weights."""

import logging

from sitekit.federation.limits import MIN_REPORTED_ISOLATES
from sitekit.federation.requests import Request
from sitekit.federation.responses import EvaluationResponse, FailureCode, round_figures
from sitekit.reports.advice import format_recommendation
from sitekit.site.global_model_cache import GlobalModel, write_global_model
from sitekit.site.model_registry import ModelRegistry
from sitekit.training.dense_network import Vector
from sitekit.workflows.manage_models import StoredModel
from sitekit.workflows.train_model import TrainingContext
from sitekit_calibration.calibration import Calibration
from sitekit_calibration.paired_comparison import compare_auroc
from sitekit_client.aggregation_session import require_weights
from sitekit_client.run_session import RefusalError, RunSession

logger = logging.getLogger(__name__)


def adapt_final_weights(run: RunSession, request: Request, name: str) -> tuple[EvaluationResponse, str]:
    """Answer for the one set of final weights of a run that the site followed, and describe the outcome."""
    weights = require_weights(request, run.architecture)
    digest = request.compute_digest().hex()
    entry = run.read_entry()
    if not entry.has_followed or entry.adapted_digest not in (None, digest):
        raise RefusalError(FailureCode.UNKNOWN_RUN)
    if entry.evaluation:
        return EvaluationResponse.model_validate_json(entry.evaluation), "finished"
    run.update_entry(adapted_digest=digest)
    response, outcome = EvaluationResponse(), "finished, with no model because the site has no labelled isolates"
    if run.context:
        response, stored = _fit_and_evaluate(run, run.context, weights)
        if stored:
            outcome = (
                f"finished: model {stored.model.version} is "
                f"{'active' if stored.is_active else 'a candidate, not active'}"
            )
            outcome += f". {format_recommendation(stored.comparison)}" if stored.comparison else ""
            logger.info("%s: the run %s", name, outcome)
        else:
            outcome = "finished"
    run.update_entry(evaluation=response.model_dump_json())
    return response, outcome


def _fit_and_evaluate(
    run: RunSession, context: TrainingContext, weights: Vector
) -> tuple[EvaluationResponse, StoredModel | None]:
    run_id = run.config.run
    adapted, calibration_isolates = context.calibrate_model(
        context.fitter.fit_adapted_model(
            weights, run_id, allows_fallback=context.can_train_alone, is_noised=run.is_private
        )
    )
    stored = None
    # After a crash between storing the model and recording the answer, a second model must not be stored.
    registry = ModelRegistry(run.site)
    if all(model.provenance.run != run_id for model in registry.iterate_intact_models(registry.list_versions()[-1:])):
        global_model = GlobalModel(
            run_id, run.architecture, weights, has_holdout=not context.trainer.plan.is_cross_fitted
        )
        write_global_model(run.site, global_model, adapted.space)
        stored = context.store_model(
            adapted,
            calibration_isolates,
            activate=bool(run.simulation and run.simulation.activate),
            reason=f"federated run {run_id}",
        )
    models = {"local": run.local_model, "federated": context.fitter.wrap_global_model(weights), "adapted": adapted}
    test = context.test_cohort
    rows = {
        kind: model.classify_cohort(test)
        for kind, model in models.items()
        if model and len(test) >= MIN_REPORTED_ISOLATES
    }
    evaluations = {kind: round_figures(classified.evaluate()) for kind, classified in rows.items()}
    calibration = adapted.calibration or Calibration()
    response = EvaluationResponse(
        synthetic=adapted.provenance.synthetic,
        contributed=run.read_entry().has_contributed,
        is_private=run.is_private,
        shares_model=run.shares_model,
        local_members=adapted.provenance.local_members,
        policy=calibration.policy,
        positives_needed=calibration.positives_needed,
        negatives_needed=calibration.negatives_needed,
        local=evaluations.get("local"),
        federated=evaluations.get("federated"),
        adapted=evaluations.get("adapted"),
        auroc_gain=round_figures(compare_auroc(test.labels, rows["local"].scores, rows["adapted"].scores))
        if "local" in rows
        else None,
    )
    return response, stored

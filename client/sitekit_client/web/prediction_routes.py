"""`/api/model` and `/api/predict`."""

import asyncio
from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Request
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import FormData

from sitekit.ingestion.saved_options import build_discovery_options
from sitekit.models.site_model import SiteModel
from sitekit.prediction.records import Prediction
from sitekit.readers.records import ExcludedSource
from sitekit.reports.advice import format_alarm
from sitekit.reports.formatting import SYNTHETIC_NOTICE, format_error_limits
from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelCache
from sitekit.system.scratch import create_scratch_directory
from sitekit.workflows.list_results import get_live_state
from sitekit.workflows.predict_samples import PredictionRequest, predict_samples
from sitekit_calibration.calibration import Calibration
from sitekit_calibration.errors import InputError
from sitekit_client.web.uploads import MAX_FILES, MAX_UPLOAD_BYTES, limit_request_size, save_upload

_MAX_CONCURRENT_UPLOADS = 8
_FILE_SCHEMA = {"type": "string", "format": "binary"}
_FORM_SCHEMA = {
    "type": "object",
    "required": ["files"],
    "properties": {
        "files": {"type": "array", "items": _FILE_SCHEMA},
        "identifications": _FILE_SCHEMA,
        "species_confirmed": {"type": "boolean"},
    },
}


@dataclass(frozen=True, kw_only=True)
class ModelCard:
    """The active model. `log_revision` changes whenever a result or an AST result may have."""

    site: str
    version: int
    created: str
    limits: list[str]
    notice: str
    alarm: str
    is_profile: bool
    target: str
    calls: list[str]
    species_confirmed: bool
    max_upload_bytes: int
    max_upload_files: int
    log_revision: str


@dataclass(frozen=True, kw_only=True)
class PredictionResponse:
    """One row for each sample. `identifications` names the file that was used, if any."""

    predictions: list[Prediction]
    model: int
    run_ids: list[int]
    identifications: str | None
    unread_files: list[ExcludedSource]


def create_prediction_router(site: Site, models: ModelCache, *, species_confirmed: bool) -> APIRouter:
    """Create the routes. With `species_confirmed`, an upload without identifications gets calls too."""
    router = APIRouter()
    upload_slots = asyncio.Semaphore(_MAX_CONCURRENT_UPLOADS)
    prediction_lock = asyncio.Lock()

    def get_active_model() -> SiteModel:
        try:
            return models.get_model()
        except InputError as error:
            raise HTTPException(503, str(error)) from None

    @router.get("/api/model")
    def describe_active_model() -> ModelCard:
        """Return the active model, its error limits, and the site's alarm if there is one."""
        model = get_active_model()
        state = get_live_state(site, model.version)
        return ModelCard(
            site=site.name,
            version=model.version,
            created=model.provenance.created,
            limits=format_error_limits(model.calibration or Calibration(), model.target),
            notice=SYNTHETIC_NOTICE if model.provenance.synthetic else "",
            alarm=format_alarm(state.alarm, model.target, site.path) if state.alarm else "",
            is_profile=model.space.is_profile,
            target=str(model.target),
            calls=list(model.target.calls),
            species_confirmed=species_confirmed or site.read_settings().species_confirmed,
            max_upload_bytes=MAX_UPLOAD_BYTES,
            max_upload_files=MAX_FILES,
            log_revision=state.log_revision,
        )

    def predict_form(form: FormData) -> PredictionResponse:
        model = get_active_model()
        try:
            is_confirmed = TypeAdapter(bool).validate_python(form.get("species_confirmed") or False)
        except ValidationError:
            raise InputError(f"species_confirmed must be true or false, got {form['species_confirmed']!r}.") from None
        with create_scratch_directory(site.scratch_root) as directory:
            with site.open_database() as database:
                options = build_discovery_options(site, database, None)
            upload = save_upload(form, directory, model.target, options)
            request = PredictionRequest(
                sources=[upload.source],
                identifications=upload.identifications,
                species_confirmed=species_confirmed or is_confirmed,
                excluded_paths=upload.excluded_paths,
            )
            result = predict_samples(site, request, model)
        return PredictionResponse(
            predictions=result.predictions,
            model=result.model,
            run_ids=result.run_ids,
            identifications=upload.identifications.name if upload.identifications else None,
            unread_files=result.unread_files,
        )

    @router.post(
        "/api/predict",
        openapi_extra={"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM_SCHEMA}}}},
    )
    async def predict_upload(request: Request) -> PredictionResponse:
        """Predict and log each sample. Name each file by its relative path."""
        async with (
            upload_slots,
            limit_request_size(request).form(max_files=MAX_FILES, max_fields=10) as form,
            prediction_lock,
        ):
            return await asyncio.to_thread(predict_form, form)

    return router

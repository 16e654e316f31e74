"""The routes that read the result log, and the oversight page."""

import io
from dataclasses import dataclass
from datetime import date
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi import Path as PathParameter
from fastapi.responses import HTMLResponse

from sitekit.prediction.csv_output import write_records
from sitekit.prediction.results import Result
from sitekit.serialization.json_encoding import encode_json
from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelCache
from sitekit.storage.results import ResultFilter
from sitekit.workflows.get_oversight import get_oversight
from sitekit.workflows.list_results import RunView, get_run, get_spectrum, list_results, search_log
from sitekit_client.web.middleware import FRAMING_POLICY

type RowId = Annotated[int, PathParameter(ge=0, lt=2**63)]


@dataclass(frozen=True)
class ResultList:
    """Results, oldest first."""

    results: list[Result]


def create_result_router(site: Site, models: ModelCache) -> APIRouter:
    """Create the routes."""
    router = APIRouter()

    def require_run(run_id: int) -> RunView:
        if run := get_run(site, run_id):
            return run
        raise HTTPException(404, f"There is no run {run_id} in the log.")

    @router.get("/api/results")
    def list_filtered_results(
        since: date | None = None,
        run: str | None = None,
        sample: str | None = None,
        discordant: bool = False,
        limit: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
    ) -> ResultList:
        """Return the logged results, as `sitekit results` does. `limit` keeps the newest."""
        return ResultList(
            list_results(
                site, ResultFilter(since=since, run=run, sample_id=sample, is_discordant=discordant, limit=limit)
            )
        )

    @router.get("/api/search", include_in_schema=False)
    def search_runs_and_samples(text: str = "") -> Response:
        return _create_json_response(search_log(site, text.strip()))

    @router.get("/api/runs/{run_id}", include_in_schema=False)
    def show_run(run_id: RowId) -> Response:
        return _create_json_response(require_run(run_id))

    @router.get("/api/runs/{run_id}/csv", include_in_schema=False)
    def download_run(run_id: RowId) -> Response:
        run = require_run(run_id)
        table = io.StringIO()
        write_records(table, Result, (sample.results[-1] for sample in run.samples))
        file_name = quote(f"{run.name or f'run-{run.id}'}.csv", safe="")
        return Response(
            table.getvalue(),
            media_type="text/csv",
            headers={"Content-Disposition": f"attachment; filename*=UTF-8''{file_name}"},
        )

    @router.get("/api/samples/{sample}/spectrum", include_in_schema=False)
    def show_spectrum(sample: RowId) -> Response:
        return _create_json_response(get_spectrum(site, sample, models))

    @router.get("/oversight", include_in_schema=False)
    def show_oversight() -> Response:
        from sitekit.reports.oversight import render_oversight
        from sitekit.reports.rendering import CONTENT_SECURITY_POLICY

        return HTMLResponse(
            render_oversight(get_oversight(site, models), site),
            headers={"Content-Security-Policy": f"{CONTENT_SECURITY_POLICY}; {FRAMING_POLICY}"},
        )

    return router


def _create_json_response(value: object) -> Response:
    return Response(encode_json(value), media_type="application/json")

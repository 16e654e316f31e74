"""The FastAPI application."""

from collections.abc import Collection
from importlib.metadata import version
from importlib.resources import files

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from python_multipart.exceptions import FormParserError
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect

from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelCache
from sitekit_calibration.errors import InputError
from sitekit_client.web.authentication import Authenticator
from sitekit_client.web.middleware import enforce_same_origin
from sitekit_client.web.prediction_routes import create_prediction_router
from sitekit_client.web.result_routes import create_result_router

# Starlette cuts a Host header at its first colon, so this stands for every IPv6 literal. Only names can be rebound.
_IPV6_LITERAL = "["


def create_app(site: Site, token: str, host_names: Collection[str], *, species_confirmed: bool = False) -> FastAPI:
    """Create the application for `site`, which answers only to `host_names` and with `token`."""
    models = ModelCache(site)
    models.get_model()
    # FastAPI's documentation pages load scripts from the internet, so only openapi.json is served.
    app = FastAPI(title="sitekit", version=version("sitekit"), docs_url=None, redoc_url=None)
    app.middleware("http")(Authenticator(token))
    app.middleware("http")(enforce_same_origin)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[*host_names, _IPV6_LITERAL], www_redirect=False)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    for router in (
        create_prediction_router(site, models, species_confirmed=species_confirmed),
        create_result_router(site, models),
    ):
        app.include_router(router, dependencies=[Depends(HTTPBearer(auto_error=False))])  # documents the token

    @app.exception_handler(InputError)
    @app.exception_handler(ClientDisconnect)
    @app.exception_handler(FormParserError)
    def report_input_error(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    @app.get("/", include_in_schema=False)
    @app.get("/runs/{run_id:int}", include_in_schema=False)
    @app.get("/runs/{run_id:int}/samples/{sample:int}", include_in_schema=False)
    def show_bench_page() -> Response:
        return HTMLResponse(files(__package__).joinpath("static/index.html").read_bytes())

    @app.get("/healthz")
    def check_health() -> dict[str, str]:
        """Answer without a token."""
        return {"status": "ok"}

    return app

"""The token, as a bearer header or, in a browser, as a session cookie."""

import hmac
from dataclasses import dataclass
from importlib.resources import files

from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

_PUBLIC_PATHS = {"/healthz", "/openapi.json", "/static/style.css"}  # none of them says anything about the site
_WRONG_TOKEN_BANNER = 'id="wrong-token"'


@dataclass(frozen=True)
class Authenticator:
    """Middleware that requires `token`."""

    token: str

    async def __call__(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        """Answer `request` if it has the token, and start a session if a page's address has it."""
        # Other local ports see the cookie too, so it is derived from the token and is not accepted as one.
        cookie_name = f"sitekit-{request.scope['server'][1]}"
        session_key = hmac.digest(self.token.encode(), b"page", "sha256").hex()
        path = request.scope["path"]
        is_page = not path.startswith(("/api/", "/static/"))
        signs_in = is_page and _is_equal(request.query_params.get("token", ""), self.token)
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        has_bearer = scheme.lower() == "bearer" and _is_equal(bearer, self.token)
        if (
            signs_in
            or has_bearer
            or path in _PUBLIC_PATHS
            or _is_equal(request.cookies.get(cookie_name, ""), session_key)
        ):
            response = await call_next(request)
            if signs_in:
                response.set_cookie(
                    cookie_name, session_key, httponly=True, samesite="strict", secure=request.url.scheme == "https"
                )
            return response
        if not is_page:
            return JSONResponse({"detail": "The token is missing or wrong."}, 401, {"WWW-Authenticate": "Bearer"})
        html = files(__package__).joinpath("static/sign-in.html").read_text("utf-8")
        return HTMLResponse(
            html.replace(f"{_WRONG_TOKEN_BANNER} hidden", _WRONG_TOKEN_BANNER)
            if "token" in request.query_params
            else html,
            401,
        )


def _is_equal(actual: str, expected: str) -> bool:
    return hmac.compare_digest(actual.encode("utf-8", "replace"), expected.encode())

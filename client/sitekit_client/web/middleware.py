"""The origin check and the security headers of every response."""

from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

FRAMING_POLICY = "frame-ancestors 'none'; base-uri 'none'"
_SECURITY_HEADERS = {
    "Content-Security-Policy": f"default-src 'self'; img-src 'self' data:; {FRAMING_POLICY}",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


async def enforce_same_origin(request: Request, call_next: RequestResponseEndpoint) -> Response:
    """Refuse a request from another origin, and add the headers that a route has not set itself."""
    if request.headers.get("origin") in (None, f"{request.url.scheme}://{request.headers.get('host')}"):
        response = await call_next(request)
    else:
        response = JSONResponse({"detail": "Requests from other origins are refused."}, 403)
    for name, value in _SECURITY_HEADERS.items():
        response.headers.setdefault(name, value)
    return response

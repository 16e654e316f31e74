"""The cause of a failed connection to the coordinator, in words that say what to do."""

import ssl
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

_MAX_CLOCK_AHEAD_SECONDS = 4  # Flower's tolerances
_MAX_CLOCK_BEHIND_SECONDS = 300
# By OpenSSL's verification code.
_CERTIFICATE_PROBLEMS = {
    9: "is not valid yet. Check this machine's clock",
    10: "has expired. The coordinator must run `sitekit coordinator renew`",
    62: "is for another host name",
    64: "is for another host name",
}
_UNTRUSTED_CERTIFICATE = (
    "is not signed by the federation's CA. Another server has that address, a proxy is inspecting TLS, "
    "or federation.json is from another federation"
)


class FleetConnectionError(Exception):
    """The connection failed. If `is_permanent`, retrying alone will not fix it."""

    def __init__(self, message: str, *, is_permanent: bool = False, is_off_roster: bool = False) -> None:
        super().__init__(message)
        self.is_permanent = is_permanent or is_off_roster
        self.is_off_roster = is_off_roster


def explain_status(response: httpx.Response) -> FleetConnectionError:
    """Return the error for an HTTP `response` that is not a success."""
    if response.status_code == httpx.codes.FORBIDDEN and "roster" in response.text:
        message = (
            "The coordinator does not know this site's key: it is not on the roster. "
            "Send the coordinator this site's card, then run `sitekit join` again."
        )
        return FleetConnectionError(message, is_off_roster=True)
    if response.status_code == httpx.codes.UNAUTHORIZED:
        seconds_ahead = (datetime.now(UTC) - parsedate_to_datetime(response.headers["date"])).total_seconds()
        if not -_MAX_CLOCK_BEHIND_SECONDS < seconds_ahead < _MAX_CLOCK_AHEAD_SECONDS:
            direction = "ahead of" if seconds_ahead > 0 else "behind"
            return FleetConnectionError(
                f"This machine's clock is {abs(seconds_ahead):.0f} seconds {direction} the coordinator's. "
                "Set both by NTP.",
                is_permanent=True,
            )
        return FleetConnectionError("The coordinator has restarted, and this site's session with it has ended.")
    if response.request.url.path.endswith("activate-node") and not response.is_server_error:
        return FleetConnectionError(
            "The coordinator still holds an earlier session of this site. It ends within 20 seconds."
        )
    return FleetConnectionError(f"The coordinator answered with HTTP status {response.status_code}.")


def explain_transport_error(error: httpx.HTTPError, address: str) -> FleetConnectionError:
    """Return the error for a connection to `address` that failed below HTTP."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if not isinstance(cause, ssl.SSLCertVerificationError):
        return FleetConnectionError(f"Cannot reach the coordinator at {address} ({error or type(error).__name__}).")
    return FleetConnectionError(
        f"The certificate at {address} {_CERTIFICATE_PROBLEMS.get(cause.verify_code, _UNTRUSTED_CERTIFICATE)}.",
        is_permanent=True,
    )

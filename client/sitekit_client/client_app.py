"""The site's Flower ClientApp: the only path by which responses leave, each audited first."""

import logging

from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp

from sitekit.federation.codec import (
    MalformedMessageError,
    ProtocolVersionError,
    decode_request,
    encode_response,
    get_payload,
)
from sitekit.federation.limits import PROTOCOL_VERSION
from sitekit.federation.requests import DescribeRequest, MaskingKeyRequest, Request, TrainRequest
from sitekit.federation.responses import FailureCode, FailureResponse, ModelEnvelope, ProtocolMismatch, Response
from sitekit.site.audit_log import Disclosure, record_disclosure
from sitekit_calibration.errors import InputError
from sitekit_client.request_handlers import Participant, get_run_config
from sitekit_client.run_session import RefusalError

logger = logging.getLogger(__name__)


def create_client_app(participant: Participant, coordinator_name: str) -> ClientApp:
    """Create the app that answers for `participant`."""
    app = ClientApp()

    def handle_message(message: Message, _: Context) -> Message:
        request, response = _answer_message(participant, message)
        content = encode_response(response)
        payload = get_payload(content)
        body = request.body if request else None
        recipients = list(response.body.wrapped_keys) if isinstance(response.body, ModelEnvelope) else []
        disclosure = Disclosure(
            recipient=f"{', '.join(recipients)}, through {coordinator_name}" if recipients else coordinator_name,
            kind=response.body.kind,
            payload=payload.values(),
            content=response.body.model_dump(mode="json"),
            binary_fields=list(payload)[1:],
            run=(body.run if isinstance(body, DescribeRequest) else get_run_config(body).run) if body else None,
            round_number=body.attempt.round if isinstance(body, MaskingKeyRequest | TrainRequest) else None,
        )
        record_disclosure(participant.site, disclosure)
        return Message(content, reply_to=message)

    for register in (app.query, app.train, app.evaluate):
        register()(handle_message)
    return app


def deliver_message(app: ClientApp, message: Message) -> Message:
    """Pass `message` to `app`, and return its reply."""
    metadata = message.metadata
    return app(message, Context(metadata.run_id, metadata.dst_node_id, {}, RecordDict(), {}))


def _answer_message(participant: Participant, message: Message) -> tuple[Request | None, Response]:
    name = participant.identity.name
    request = None
    try:
        request = decode_request(message.content if message.has_content() else RecordDict())
        return request, participant.handle_request(request)
    except ProtocolVersionError as error:
        logger.error("%s", error)
        participant.report_progress(last_run=str(error))
        # A version 1 coordinator can only decode its own failure codes.
        return None, Response(
            FailureResponse(code=FailureCode.INTERNAL)
            if error.version == 1
            else ProtocolMismatch(protocol=PROTOCOL_VERSION)
        )
    except (MalformedMessageError, RefusalError) as error:
        code = error.code if isinstance(error, RefusalError) else FailureCode.BAD_REQUEST
        logger.warning("%s %s.", name, code.value)
    except InputError as error:
        code = FailureCode.INTERNAL
        logger.error("%s: %s", name, error)
    except Exception:  # its text could name a sample or a path, so it stays in the site's own log
        code = FailureCode.INTERNAL
        logger.exception("%s could not answer the coordinator.", name)
    if code is not FailureCode.STALE_KEY:
        participant.report_progress(run=None, round=None, last_run=f"The run stopped, because this site {code.value}")
    return request, Response(FailureResponse(code=code))

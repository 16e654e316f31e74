"""A second HL7 library, and an MLLP listener on loopback."""

import socketserver
import threading

from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.parser import parse_message


def parse_oru(content):
    """Validate an ORU^R01 message strictly, and return its header, its order and its observations."""
    message = parse_message(content.decode(), validation_level=VALIDATION_LEVEL.STRICT)
    message.validate()
    order = message.oru_r01_patient_result.oru_r01_order_observation
    return message.msh, order.obr, [observation.obx for observation in order.oru_r01_observation]


class MllpListener(socketserver.ThreadingTCPServer):
    """Appends each message to `messages`, and answers with the code that `choose_code` gives, or hangs for None."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, port, messages, choose_code=lambda _: "AA"):
        super().__init__(("127.0.0.1", port), _MllpHandler)
        self.messages = messages
        self.choose_code = choose_code
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _MllpHandler(socketserver.BaseRequestHandler):
    def handle(self):
        block = b""
        while not block.endswith(b"\x1c\r") and (chunk := self.request.recv(65536)):
            block += chunk
        assert block.startswith(b"\x0b")
        header, order, observations = parse_oru(block[1:-2])
        control_id, sample_id = header.msh_10.value, order.obr_3.value
        self.server.messages.append((control_id, sample_id, observations[0].obx_11.value))
        if code := self.server.choose_code(sample_id):
            self.request.sendall(
                f"\x0bMSH|^~\\&|LIS||||20260101||ACK|1|P|2.5.1\rMSA|{code}|{control_id}|Unknown order\r\x1c\r".encode()
            )
        self.request.recv(1)

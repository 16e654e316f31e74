import os

import pytest

from sitekit_client.proxy_settings import find_proxy


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"HTTPS_PROXY": "proxy.example:3128"}, "http://proxy.example:3128"),
        ({"HTTPS_PROXY": "http://proxy.example", "NO_PROXY": "[::1],.example.org"}, None),
        ({"ALL_PROXY": "socks5://proxy.example"}, None),
    ],
)
def test_proxy_for_the_coordinator(monkeypatch, environment, expected):
    monkeypatch.setattr(os, "environ", environment)
    assert find_proxy("hub.example.org", 443) == expected

import json

from tests.compatibility.conftest import RELEASE_DIRECTORY
from tests.compatibility.interface import describe_interface

# No user doc showed these.
UNDOCUMENTED = {"sitekit.predict": ["on_verdict"], "sitekit.evaluate": ["folder"]}


def test_no_released_option_key_column_or_parameter_is_lost(released):
    expected = json.loads((RELEASE_DIRECTORY / "interface.json").read_text())
    actual = describe_interface(released)
    lost = {name: sorted(set(items) - set(actual[name])) for name, items in expected.items()}
    assert {name: items for name, items in lost.items() if items} == UNDOCUMENTED

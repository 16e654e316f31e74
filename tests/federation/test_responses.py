import pytest
from pydantic import TypeAdapter

from sitekit.federation.codec import encode_response
from sitekit.federation.responses import RecipientKey, Response, ResponseBody


def list_string_schemas(node):
    if isinstance(node, dict) and node.get("type") == "string":
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from list_string_schemas(child)


def test_no_field_that_leaves_a_site_can_hold_free_text():
    schemas = list(list_string_schemas(TypeAdapter(ResponseBody).json_schema()))
    assert len(schemas) > 5
    assert all(schema.keys() & {"pattern", "enum", "const"} for schema in schemas)


@pytest.mark.parametrize("body", [{"sample_id": "S1"}, RecipientKey.model_construct(site="a", key="S1")])
def test_nothing_else_can_be_encoded(body):
    with pytest.raises(ValueError, match=r"sample_id|key"):
        encode_response(Response(body))

"""Rendering of reports. Every value is escaped, and a report loads nothing."""

from datetime import date
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from sitekit.reports import formatting
from sitekit.serialization.json_encoding import encode_json
from sitekit.system.files import DEFAULT_MODE, write_file
from sitekit.targets import Target

REPORT_FILE_NAME = "report.html"
RESULTS_FILE_NAME = "results.json"
CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@cache
def _create_environment() -> Environment:
    from importlib.metadata import version

    environment = Environment(
        loader=PackageLoader("sitekit.reports"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.globals |= {
        "formatting": formatting,
        "software_version": version("sitekit"),
        "content_security_policy": CONTENT_SECURITY_POLICY,
    }
    return environment


def render_template(template_name: str, target: Target, **values: object) -> str:
    """Render `template_name` with `values`, in the terms of `target`."""
    template = _create_environment().get_template(template_name)
    return template.render(values, target=target, headings=formatting.get_metric_headings(target), today=date.today())


def write_report(directory: Path, html: str, results: object, target: Target, *, mode: int = DEFAULT_MODE) -> Path:
    """Write `html` and `results` into `directory`, and return the path of the former."""
    write_file(directory / RESULTS_FILE_NAME, encode_json(results, target, indent=1) + "\n", mode=mode)
    write_file(directory / REPORT_FILE_NAME, html, mode=mode)
    return directory / REPORT_FILE_NAME

"""List the public interface of a running application, for comparison between releases."""

import csv
import re

from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import iter_route_contexts
from typer.main import get_command

from app.cli.main import cli
from app.settings import Settings


def list_public_interface(client, match_id):
    """Return {"<kind> <subject>": sorted names}. `match_id` must be a stored match."""
    openapi = client.get("/openapi.json").json()
    interface = {
        **_list_parameters(client.app),
        **_list_json_fields(openapi),
        **_list_csv_columns(client, openapi, match_id),
        **_list_command_options(),
        "settings": {f"NETCORD_{name.upper()}" for name in Settings.model_fields},
        "metrics": _list_metrics(client.get("/metrics").text),
    }
    return {subject: sorted(names) for subject, names in sorted(interface.items())}


def _normalize_path(path):
    """Remove the names of path parameters, which clients do not see."""
    return re.sub(r"\{[^}]*\}", "{}", path)


def _list_parameters(app):
    """Return the query and header parameters of every route, HTML pages included."""
    return {
        f"route {method} {_normalize_path(route.path)}": {
            field.validation_alias or field.alias
            for field in get_flat_params(route.dependant)
            if f"{{{field.alias}" not in route.path
        }
        for route in iter_route_contexts(app.routes)
        if getattr(route, "dependant", None)
        for method in route.methods - {"HEAD"}
    }


def _list_json_fields(openapi):
    fields = {}
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            bodies = {
                "request": operation.get("requestBody", {}),
                "response": operation["responses"].get("200", {}),
            }
            for kind, body in bodies.items():
                schema = body.get("content", {}).get("application/json", {}).get("schema", {})
                if names := set(_walk_schema(schema, openapi["components"]["schemas"])):
                    fields[f"{kind} {method.upper()} {_normalize_path(path)}"] = names
    return fields


def _walk_schema(schema, definitions, path="", ancestors=()):
    """Yield the dotted path of every property, and `path=value` for every enum value."""
    if reference := schema.get("$ref"):
        if reference not in ancestors:
            target = definitions[reference.rpartition("/")[2]]
            yield from _walk_schema(target, definitions, path, (*ancestors, reference))
        return
    yield from (f"{path}={value}" for value in schema.get("enum", ()))
    for name, child in schema.get("properties", {}).items():
        child_path = f"{path}.{name}".removeprefix(".")
        yield child_path
        yield from _walk_schema(child, definitions, child_path, ancestors)
    children = [
        *(child for key in ("anyOf", "oneOf", "prefixItems") for child in schema.get(key, ())),
        schema.get("items"),
        schema.get("additionalProperties"),
    ]
    for child in children:
        if isinstance(child, dict):
            yield from _walk_schema(child, definitions, path, ancestors)


def number_csv_columns(text):
    """Return "<index> <name>" for each header cell: a column must also keep its position."""
    header = next(csv.reader(text.removeprefix("\ufeff").splitlines()))
    return [f"{index:02} {name}" for index, name in enumerate(header)]


def _list_csv_columns(client, openapi, match_id):
    columns = {}
    for path in map(_normalize_path, openapi["paths"]):
        if path.endswith(".csv"):
            response = client.get(path.format(match_id))
            if response.is_success:
                columns[f"csv {path}"] = number_csv_columns(response.text)
    return columns


def _list_command_options():
    return {
        f"command {name}": {
            option for parameter in command.params for option in parameter.opts if option[0] == "-"
        }
        for name, command in get_command(cli).commands.items()
    }


def _list_metrics(text):
    """Return each sample's name with its label names, such as `netcord_matches{status}`."""
    samples = re.findall(r"^(netcord_\w+)(\{.*\})? ", text, re.MULTILINE)
    return {name + re.sub(r'="[^"]*"', "", labels) for name, labels in samples}

"""Gateways' payloads, each as the paths and template that a user could have written by hand."""

import json
from collections.abc import Callable


def kepware(tag_id: str) -> dict[str, str]:
    """The IoT Gateway's standard template. A message may hold several values of one tag."""
    latest = f"last_with(values, 'id', {_literal(tag_id)})"
    return {
        "path": f"{latest}.v",
        "quality": f"{latest}.q",
        "time": f"{latest}.t",
        "template": f'[{{"id": {_in_template(tag_id)}, "v": $value}}]',
    }


def neuron(tag_id: str) -> dict[str, str]:
    """Both of Neuron's upload formats, "values" and "tags". Groups may share a topic."""
    if tag_id.count("/") < 2:
        raise ValueError('id: for "neuron", write it as "node/group/tag"')
    node, group, tag = tag_id.split("/", 2)
    own = f"[@][?node == {_literal(node)} && group == {_literal(group)}] | [0]"
    key, entry = json.dumps(tag), f"last_with(tags, 'name', {_literal(tag)})"
    return {
        "path": f"{own} | not_null(values.{key}, {entry}.value)",
        "quality": f"{own} | not_null(errors.{key}, {entry}.error, `0`) == `0`",
        "time": "timestamp",
        "template": (
            f'{{"uuid": "$uuid", "node": {_in_template(node)}, "group": {_in_template(group)}, '
            f'"tag": {_in_template(tag)}, "value": $value}}'
        ),
    }


PRESETS: dict[str, Callable[[str], dict[str, str]]] = {"kepware": kepware, "neuron": neuron}


def _literal(text: str) -> str:
    return "`" + json.dumps(text).replace("`", "\\`") + "`"


def _in_template(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("$", "$$")

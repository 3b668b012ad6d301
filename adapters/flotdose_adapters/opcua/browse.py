"""Lists a server's variables."""

from collections import deque

from asyncua import ua

from flotdose.errors import InputError
from flotdose_adapters.links.base import MAX_FOUND, Found
from flotdose_adapters.opcua import nodes
from flotdose_adapters.opcua.session import Session

OBJECTS = "i=85"
NOT_THE_PLANT = (ua.ObjectIds.Server, ua.ObjectIds.Aliases, ua.ObjectIds.Locations)


async def browse(session: Session, under: str | None) -> list[Found]:
    namespaces = await session.client.get_namespace_array()
    try:
        root = nodes.Address(under or OBJECTS).resolve(namespaces)
    except ValueError as error:
        raise InputError(f"--under: {error}") from None
    if root is None:
        raise InputError(f"--under: the server's namespaces are {', '.join(namespaces)}")
    variables = await _walk(session, root)
    values = await session.read(list(variables))
    levels = await session.read(list(variables), ua.AttributeIds.UserAccessLevel)
    return [
        Found(
            label, {"node": nodes.spell(node, namespaces)}, value.to_python(), _remark(value, level)
        )
        for (node, label), value, level in zip(variables.items(), values, levels, strict=True)
    ]


async def _walk(session: Session, root: ua.NodeId) -> dict[ua.NodeId, str]:
    """Each variable's name, nearest first. One request a node, as PLCs hold few browses open."""
    variables: dict[ua.NodeId, str] = {}
    seen = {root, *(ua.NodeId(ua.Int32(identifier)) for identifier in NOT_THE_PLANT)}
    waiting = deque([root])
    while waiting and len(variables) < MAX_FOUND and len(seen) < 10 * MAX_FOUND:
        children = await session.client.get_node(waiting.popleft()).get_children_descriptions()
        for child in children:
            node = ua.NodeId(child.NodeId.Identifier, child.NodeId.NamespaceIndex)
            is_property = child.ReferenceTypeId.Identifier == ua.ObjectIds.HasProperty
            if node in seen or is_property or child.NodeClass == ua.NodeClass.Method:
                continue
            seen.add(node)
            waiting.append(node)
            if child.NodeClass == ua.NodeClass.Variable:
                variables[node] = child.BrowseName.Name
    return variables


def _remark(value: ua.DataValue, level: ua.DataValue) -> str:
    status = nodes.status(value)
    kind = value.Value.VariantType.name if value.Value and status.is_good() else status.name
    return f"{kind}, writable" if (level.to_python() or 0) & nodes.WRITABLE else kind

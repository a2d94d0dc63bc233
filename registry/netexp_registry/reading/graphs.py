"""GraphML and GML: a table of the ties for [network], and of the nodes for any other section."""

import re
from collections.abc import Callable, Sequence
from typing import Any
from xml.etree.ElementTree import ParseError

from ..duck import Connection
from .table import Graph, Request, Table, load_columns
from .text import text_blocks

MOST_BYTES = 1024**3 // 2


def open_graphml(connection: Connection, request: Request) -> Table:
    import networkx  # slow to import, and most runs need none

    text = "".join(text_blocks(request, MOST_BYTES)).lstrip()
    if "<!ENTITY" in text:
        raise request.refusal("it defines XML entities, which can expand without limit. Export it without them.")
    if "<graphml" not in text:
        raise request.refusal("this is XML or HTML, but not GraphML. Save it as CSV.")
    if len(re.findall(r"<graph\s", text)) > 1:
        raise request.refusal("it holds several graphs, or nested ones. Export one flat graph.")
    graph = _parsed(request, lambda: networkx.parse_graphml(text, force_multigraph=True))
    # igraph numbers its nodes so, and keeps their ids as names.
    numbered = all(node == f"n{i}" for i, node in enumerate(graph))
    return _table(connection, request, graph, ["name"] if numbered else [])


def open_gml(connection: Connection, request: Request) -> Table:
    import networkx

    text = "".join(text_blocks(request, MOST_BYTES))
    if not re.search(r"\bmultigraph\s+\d", text):  # or a repeated tie would be an error
        text = re.sub(r"(?m)^[ \t]*graph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    graph = _parsed(request, lambda: networkx.parse_gml(text, label=None))
    return _table(connection, request, graph, ["name", "label"] if 'Creator "igraph' in text else ["label", "name"])


def _parsed(request: Request, parse: Callable[[], Any]) -> Any:
    from networkx import NetworkXError

    try:
        return parse()
    except (NetworkXError, ParseError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise request.damaged(error) from None


def _table(connection: Connection, request: Request, graph: Any, id_attributes: Sequence[str]) -> Table:
    ids = {node: str(node) for node in graph}
    for attribute in id_attributes:
        named = {node: _text(value) for node, value in graph.nodes(data=attribute)}
        if len(set(named.values()) - {""}) == len(ids):
            ids = named
            break
    if not (section := request.network):
        nodes = _attributes([data for _, data in graph.nodes(data=True)], graph.graph.get("node_default", {}))
        nodes = {"id": list(ids.values())} | nodes
        load_columns(connection, list(nodes.values()))
        return Table(connection, request, list(nodes), lambda row: f"node {row + 1:,}")
    if section.directed and not graph.is_directed():
        raise request.refusal("its ties have no direction, but `directed` is true. Remove that key.")
    edges = list(graph.edges(data=True))
    ends = {"source": [ids[edge[0]] for edge in edges], "target": [ids[edge[1]] for edge in edges]}
    attributes = _attributes([data for *_, data in edges], {"weight": 1} | graph.graph.get("edge_default", {}))
    columns = ends | {name: values for name, values in attributes.items() if name not in ends}
    load_columns(connection, list(columns.values()))
    return Table(
        connection,
        request,
        list(columns),
        lambda row: f"the tie from {ends['source'][row]!r} to {ends['target'][row]!r}",
        graph=Graph(list(ids.values()), graph.is_directed(), "weight" if "weight" in columns else None),
    )


def _attributes(items: list[dict[str, Any]], defaults: dict[str, Any]) -> dict[str, list[str]]:
    names = dict.fromkeys(name for item in items for name in item)
    return {str(name): [_text(item.get(name, defaults.get(name))) for item in items] for name in names}


def _text(value: Any) -> str:
    return "" if value is None else str(value)

"""An MCP server with no SDK, which does what the protocol allows and few servers do."""

import json
import sys

BY_ID = {"properties": {"id": {"type": "integer"}}, "required": ["id"]}
BY_NAME = {"properties": {"name": {"type": "string"}}, "required": ["name"]}
EITHER = {"$defs": {"ByName": BY_NAME}, "oneOf": [BY_ID, {"$ref": "#/$defs/ByName"}]}
PAGES = {None: {"find": EITHER}, "": {"stock": {}, "same": {}}}
RESULTS = {
    "find": ("Found.", None),
    "stock": ("One item.", {"left": 417}),
    "same": ('{"port":"Fenby"}', {"port": "Fenby"}),
}

for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params") or {}
    reply = {"error": {"code": -32601, "message": "Method not found"}}
    if method == "initialize":
        about = {"serverInfo": {"name": "odd", "version": "1"}, "capabilities": {"tools": {}}}
        reply = {"result": {"protocolVersion": "2025-06-18", **about}}
    elif method == "tools/list":
        page = PAGES[params.get("cursor")].items()
        tools = [{"name": name, "inputSchema": {"type": "object", **more}} for name, more in page]
        reply = {"result": {"tools": tools, "nextCursor": ""}}
    elif method == "tools/call":
        text, data = RESULTS[params["name"]]
        structured = {"structuredContent": data} if data else {}
        reply = {"result": {"content": [{"type": "text", "text": text}], **structured}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)

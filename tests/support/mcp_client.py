"""The official SDK's client, for tests that are not async."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


class Mcp:
    """Each call is a connection of its own, as after a client's restart."""

    def __init__(self, url, key, project=None, **options):
        self.url, self.options = f"{url}/mcp", options
        self.headers = {"Authorization": f"Bearer {key}"} | ({"x-project": project} if project else {})

    def run(self, act):
        async def connected():
            async with (
                httpx2.AsyncClient(headers=self.headers, timeout=60) as http,
                Client(streamable_http_client(self.url, http_client=http), **self.options) as client,
            ):
                return await act(client)

        with ThreadPoolExecutor(1) as thread:  # Playwright may have left a loop running in this one
            return thread.submit(asyncio.run, connected()).result()

    def call(self, tool, /, **arguments):
        result = self.run(lambda client: client.call_tool(tool, arguments))
        [content] = result.content
        assert result.is_error == ("Error: " in content.text[:200])
        return content.text

    def tools(self):
        return {tool.name: tool for tool in self.run(lambda client: client.list_tools()).tools}

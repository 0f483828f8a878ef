"""One `kohort serve` for the whole run, emptied before each test. `kohort` must be on the PATH."""

import http.client
import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pytest


@dataclass
class Kohort:
    bootstrap_servers: str
    url: str

    def control(self, operation: str, **fields: object) -> Any:  # noqa: ANN401
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"))
        connection.request(
            "POST", f"/api/v1/control/{operation}", json.dumps(fields), {"Content-Type": "application/json"}
        )
        response = connection.getresponse()
        answer = json.load(response)
        connection.close()
        assert response.status == 200, answer
        return answer


@pytest.fixture(scope="session")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Kohort]:
    ready = tmp_path_factory.mktemp("kohort") / "ready.json"
    flags = ["--ephemeral", "--control", "--port=0", "--topic=orders:6", f"--ready-file={ready}"]
    with subprocess.Popen(["kohort", "serve", *flags]) as process:
        try:
            subprocess.run(["kohort", "wait", f"--ready-file={ready}"], check=True)
            addresses = json.loads(ready.read_text())
            yield Kohort(addresses["bootstrap_servers"], addresses["url"])
        finally:
            process.terminate()


@pytest.fixture
def kohort(server: Kohort) -> Kohort:
    server.control("reset")
    return server

"""The gateway as a process of its own, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest

from tests.gateway.uploads import ASYNC, send, stored


@pytest.fixture
def launch(data_dir, tmp_path):
    """Start a server. Its client has the key that the first start printed."""
    keys, log = [], tmp_path / "log"
    with ExitStack() as running:

        def launch(*arguments, **server):
            settings = {f"HILUM_SERVER__{name.upper()}": str(v) for name, v in server.items()}
            process = subprocess.Popen(
                [sys.executable, "-m", "tests.gateway.stand_in", *arguments],
                cwd=Path(__file__).parents[2],
                env=os.environ | settings | {"HILUM_DATA_DIR": str(data_dir)},
                stdout=subprocess.PIPE,
                stderr=running.enter_context(log.open("a")),
                text=True,
            )
            running.enter_context(process)
            running.callback(process.kill)
            while (line := process.stdout.readline()).startswith("Admin key"):
                keys.append(line.split()[-1])
            assert "http://127.0.0.1:" in line, log.read_text()
            headers = {"Authorization": f"Bearer {keys[0]}"}
            client = httpx2.Client(
                base_url=line.split()[-1], headers=headers, timeout=60, trust_env=False
            )
            running.enter_context(client)
            return SimpleNamespace(process=process, client=client, keys=keys, log=log)

        yield launch


def once(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return value


def status(server, response):
    return server.client.get(response.headers["location"]).json()["status"]


def begin_upload(server, *, key, length):
    connection = socket.create_connection(("127.0.0.1", server.client.base_url.port), timeout=60)
    connection.sendall(
        f"POST /v1/studies HTTP/1.1\r\nHost: hilum\r\nAuthorization: Bearer {key}\r\n"
        f"Content-Type: application/dicom\r\nContent-Length: {length}\r\n\r\nDICM".encode()
    )
    return connection


def test_acknowledged_studies_finish_after_a_kill_and_a_restart(launch, dicom):
    first = launch("--hang")
    responses = [send(first.client, dicom(), headers=ASYNC) for _ in range(2)]
    assert once(lambda: status(first, responses[0]) == "running")
    first.process.kill()
    first.process.wait()
    second = launch()
    assert once(lambda: [status(second, response) for response in responses] == ["complete"] * 2)
    assert len(second.keys) == 1


def test_a_study_that_keeps_crashing_the_server_fails_with_a_reason(launch, dicom):
    server = launch(attempts=2)
    with suppress(httpx2.TransportError):
        send(server.client, dicom("crash"))
    assert server.process.wait(60) == -signal.SIGKILL
    second = subprocess.run(
        server.process.args,
        cwd=Path(__file__).parents[2],
        env=os.environ | {"HILUM_DATA_DIR": str(server.log.with_name("data"))},
        capture_output=True,
        timeout=60,
    )
    assert second.returncode == -signal.SIGKILL
    client = launch(attempts=2).client
    assert send(client, dicom()).json()["status"] == "complete"
    row = client.get("/v1/worklist").json()["items"][0]
    assert (row["status"], row["issue_codes"]) == ("failed", ["analysis_interrupted"])


def test_unfinished_uploads_are_refused_without_their_bodies(launch, data_dir):
    server = launch(stall_s=0.2)
    key = server.keys[0]
    begin_upload(server, key=key, length=100).close()
    for sent_key, length, expected in (("wrong", 100, 401), (key, 1 << 40, 413), (key, 100, 408)):
        with begin_upload(server, key=sent_key, length=length) as connection:
            assert int(connection.recv(100).split()[1]) == expected
    assert once(lambda: stored(data_dir) == [])
    assert "ERROR" not in server.log.read_text()


def test_the_log_holds_no_patient_data_up_to_a_clean_stop(launch, dicom, data_dir):
    server = launch()
    bad_uid = dicom("fault-DOE", StudyInstanceUID="1.2.333").replace(b"1.2.333", b"1.2.DOE")
    server.client.post("/v1/studies", files={"files": ("DOE.dcm", bad_uid)})
    for address in ("/v1/worklist?accession=DOE", "/v1/studies/DOE", "/DOE"):
        server.client.get(address)
    server.process.terminate()
    server.process.wait(60)
    log = server.log.read_text()
    assert "GET /v1/worklist 200" in log
    assert "failed with ValueError" in log
    assert "DOE" not in log
    assert server.keys[0] not in log
    assert not (data_dir / "hilum.db-wal").exists()

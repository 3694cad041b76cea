"""Summaries by a real small model, in process and behind a server, and by a mock server that misbehaves."""

import json
import re
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from making import USE_NOTES, edited, read, write_cohort

from neurocause import InputError, load_model, summarize, train
from neurocause.models.mediad.vocabulary import digest
from neurocause.summaries.server import server_replies

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROW = {
    "participant_id": ["secret-7"],
    "diagnosis": "MCI",
    "cdr": 0.5,
    "visit_date": "2021-03-04",
    "age": 74,
    "stroke": 0,
}
DESCRIPTIONS = {"age": {"Units": "years"}, "stroke": {"Levels": {"0": "absent", "1": "present"}}}
TEMPLATE = "Basic information: Age is 74 years. Medical history and neurological assessment: Stroke is absent."


class Mock(BaseHTTPRequestHandler):
    """Answers with the server's `script` of statuses and (text, finish reason) pairs, then truthfully."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"key": self.headers["Authorization"], "headers": str(self.headers)})
        field, value = [*re.findall(r'"(.*?)"', request["messages"][-1]["content"]), "", ""][:2]
        step = self.server.script.pop() if self.server.script else (f"The participant's {field} is {value}.", "stop")
        status, (text, reason) = (step, ("", "")) if isinstance(step, int) else (200, step)
        time.sleep(self.server.delay)
        self.send_response(status)
        for name, header in {"Content-Type": "application/json", "retry-after-ms": "1", "Location": "/moved"}.items():
            self.send_header(name, header)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": text}, "finish_reason": reason}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as server:
        server.requests, server.script, server.delay = [], [], 0
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def summary(tmp_path, quick):
    def write(url, llm="mock", notes=None, **changes):
        table = write_cohort(tmp_path, ROW | {"notes": notes}, DESCRIPTIONS | USE_NOTES)
        settings = quick.model_copy(update={"llm": llm, "llm_url": url, "cache": tmp_path / "cache", **changes})
        return summarize(table, settings=settings).table.iloc[0]

    return write


@pytest.fixture(scope="module")
def small_model():
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(SMALL_MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    except OSError:
        pytest.skip(f"needs {SMALL_MODEL} from huggingface.co")


def test_prompts_hold_no_id_date_label_or_label_source(mock, summary, monkeypatch):
    monkeypatch.setenv("NEUROCAUSE_LLM_KEY", "k3y")
    row = summary(mock.url, notes="secret-7 fell on 4 March 2021. Known MCI. CDR was 0.5.")
    sent = json.dumps([request["messages"] for request in mock.requests])
    assert "74 years" in sent and "fell on" in sent and row["withheld"] == 2
    assert not re.search("secret|2021|March|MCI|(?i:cdr)|0\\.5", sent)
    assert {request["key"] for request in mock.requests} == {"Bearer k3y"}


def test_what_is_meant_for_openai_goes_to_no_other_server(mock, summary, monkeypatch):
    monkeypatch.delenv("NEUROCAUSE_LLM_KEY", raising=False)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer for-openai\nX-Team: for-openai")
    summary(mock.url)
    assert mock.requests and not any("for-openai" in request["headers"] for request in mock.requests)


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1", "for-openai"),
        ("https://eu.api.openai.com/v1", "for-openai"),
        ("http://api.openai.com/v1", "none"),
        ("https://api.openai.com.example.org/v1", "none"),
        ("https://notapi.openai.com/v1", "none"),
    ],
)
def test_openais_key_is_for_its_own_address(url, key, quick, monkeypatch):
    """With no chat to send, no connection is made."""
    import openai

    keys, client = [], openai.OpenAI
    monkeypatch.delenv("NEUROCAUSE_LLM_KEY", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setattr(openai, "OpenAI", lambda **given: keys.append(given["api_key"]) or client(**given))
    assert not list(server_replies("m", url, quick.model_copy(update={"allow_remote_llm": True}), []))
    assert keys == [key]


def test_names_and_contact_details_reach_no_prompt(mock, summary):
    summary(mock.url, notes="Mrs. Edith Kowalczyk lives at 14 Elm Road, Leeds, tel 0113 496 0123. Walks daily.")
    sent = json.dumps([request["messages"] for request in mock.requests])
    assert "Walks daily" in sent and not re.search("Edith|Kowalczyk|Elm|Leeds|0113|496", sent)


def test_busy_and_failing_servers_are_retried_and_replies_are_cached(mock, summary):
    mock.script = [429, 500, 429]
    assert summary(mock.url)["replaced"] == 0 and len(mock.requests) == 5
    assert "participant's Age is 74 years" in summary(mock.url)["summary"] and len(mock.requests) == 5


@pytest.mark.parametrize(
    "reply",
    [
        ("The participant's Age is 74 years", "length"),
        ("", "stop"),
        (None, "stop"),
        ("The participant has AD.", "stop"),
    ],
)
def test_a_truncated_empty_or_false_reply_is_replaced_by_the_template(mock, summary, reply):
    mock.script = [reply] * 2
    assert summary(mock.url)[["summary", "replaced"]].tolist() == [TEMPLATE, 2]


@pytest.mark.parametrize(("script", "delay"), [([500] * 9, 0), ([307] * 2, 0), ([], 1)])
def test_a_server_that_keeps_failing_redirects_or_stalls_is_an_error(mock, summary, script, delay):
    mock.script, mock.delay = script, delay
    with pytest.raises(InputError, match="failed"):
        summary(mock.url, llm_retries=1, llm_timeout=0.3)


def test_a_proxy_never_sees_a_loopback_request(mock, summary, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name, value in {"http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}", "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        assert summary(mock.url, llm_timeout=2, llm_retries=0)["replaced"] == 0


@pytest.mark.parametrize("host", ["llm.invalid", "localhost.invalid", "127.0.0.1.invalid"])
def test_a_remote_server_is_refused_before_any_connection(summary, monkeypatch, host):
    for name in ("getaddrinfo", "create_connection"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("tried to connect"))
    with pytest.raises(InputError, match=r"ADNI.*--allow-remote-llm"):
        summary(f"https://{host}/v1")


def test_the_prompt_file_can_be_replaced(mock, summary, tmp_path):
    (prompt := tmp_path / "prompt.txt").write_text("Say $field, $value")
    summary(mock.url, llm_prompt=prompt)
    assert [{"role": "user", "content": 'Say "Age", "74 years"'}] in [request["messages"] for request in mock.requests]
    prompt.write_text("Say $diagnosis")
    with pytest.raises(InputError, match=r"needs \$field"):
        summary(mock.url, llm_prompt=prompt)


def test_a_saved_model_makes_new_summaries_the_same_way_and_keeps_no_rare_word(mock, simulated, quick, tmp_path):
    table = edited(
        simulated, tmp_path, lambda rows: rows.assign(notes=["Keeps axolotls"] + ["Swims daily"] * 23), USE_NOTES
    )
    train(
        table, tmp_path / "model", model="mediad", settings=quick.model_copy(update={"llm": "m", "llm_url": mock.url})
    )
    stored = (tmp_path / "model" / "model.json").read_text()
    assert digest("swims") in stored and not re.search(f"(?i)swims|axolotls|{digest('axolotls')}", stored)
    mock.requests.clear()
    new = edited(table, tmp_path / "new", lambda rows: rows[1:3].assign(age=101, notes=["Swims daily", None]))
    prediction = load_model(tmp_path / "model").predict(new, quick).table
    assert [request["messages"][-1]["content"] for request in mock.requests] == ['Field: "Age"; value: "101 years"']
    assert prediction["inputs"].str.endswith("+notes").tolist() == [True, False]


def assert_true_and_partly_the_models_own(row):
    assert row["replaced"] < row["sentences"] == 2 and "74 years" in row["summary"]
    assert re.search("(?i)stroke is absent|(not have|no) (a )?stroke", row["summary"])


def test_a_real_model_in_process(summary, small_model):
    assert_true_and_partly_the_models_own(summary(None, llm=small_model))


def test_a_real_model_behind_a_real_server(summary, small_model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        small_model,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen([*command, "--device", "cpu", "--dtype", "float32"]) as server:
        try:
            for _ in range(600):
                with socket.socket() as client:
                    if server.poll() is not None or not client.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.2)
            assert_true_and_partly_the_models_own(summary(f"http://127.0.0.1:{port}/v1", llm=small_model))
        finally:
            server.kill()


def test_summarize_writes_the_template_without_a_model(tmp_path, quick):
    summarize(write_cohort(tmp_path, ROW, DESCRIPTIONS), tmp_path / "out", settings=quick)
    assert read(tmp_path / "out" / "summaries.tsv")[["participant_id", "summary"]].iloc[0].tolist() == [
        "secret-7",
        TEMPLATE,
    ]

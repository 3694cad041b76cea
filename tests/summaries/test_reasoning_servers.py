"""Mock servers whose models think first, or refuse parts of a request in the words that real servers use."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import changed, write_cohort

from neurocause import InputError, summarize
from neurocause.summaries.dialect import Dialect

REFUSALS = {
    "max_tokens": "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'.",
    "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
    "chat_template_kwargs": "Unrecognized request argument supplied: chat_template_kwargs",
    "reasoning_effort": "Extra inputs are not permitted",
}
TOO_LARGE = "'max_tokens' or 'max_completion_tokens' is too large. This model's maximum context length is 2048 tokens."
NO_ROOM = "Could not finish the message because max_tokens or model output limit was reached."
THOUGHT = "The participant has AD."


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        answer = self.server.model(request)
        self.send_response(self.server.refusal_status if isinstance(answer, str) else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"error": {"message": answer}} if isinstance(answer, str) else answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, quick):
    """Its `model` turns a request into a completion, or into the words of a refusal."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/v1"
        settings = changed(quick, llm="m", llm_url=url, llm_retries=0, cache=tmp_path / "cache")

        def run(people=3):
            server.requests = []
            rows = {"participant_id": [f"p{n:02d}" for n in range(people)], "age": [40 + n for n in range(people)]}
            return summarize(write_cohort(tmp_path, rows), settings=settings)

        server.run, server.refusal_status = run, 400
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def completion(content, reason="stop", usage=None, **fields):
    return {"choices": [{"message": {"content": content, **fields}, "finish_reason": reason}], "usage": usage}


def truth(request):
    field, value = re.findall(r'"(.*?)"', request["messages"][-1]["content"])[-2:]
    return f"The participant's {field} is {value}."


def limit(request):
    return request.get("max_tokens") or request["max_completion_tokens"]


def unseen(tokens):
    return {"completion_tokens_details": {"reasoning_tokens": tokens}}


# How a server sends an answer after a thought, and a thought that was cut off.
STYLES = {
    "field": lambda text: completion(text, reasoning_content=THOUGHT),
    "newer field": lambda text: completion(text, reasoning=THOUGHT),
    "tags": lambda text: completion(f"<think>\n{THOUGHT}\n</think>\n\n{text}"),
    "closing tag": lambda text: completion(f"{THOUGHT}</think>{text}"),
    "parts": lambda text: completion([{"type": "thinking", "thinking": []}, {"type": "text", "text": text}]),
    "unseen": lambda text: completion(text, usage=unseen(900)),
    "no sign": completion,
}
CUT_OFF = {
    "field": completion(None, "length", reasoning_content=THOUGHT),
    "newer field": completion("", "length", reasoning=THOUGHT),
    "tags": completion(f"<think>{THOUGHT}", "length"),
    "closing tag": completion(THOUGHT, "length"),
    "parts": completion([{"type": "thinking", "thinking": []}], "length"),
    "unseen": NO_ROOM,
    "no sign": completion("", "length"),
}


def thinker(style, needs=900):
    return lambda request: STYLES[style](truth(request)) if limit(request) > needs else CUT_OFF[style]


def assert_all_its_own(result):
    assert not result.table["replaced"].any()
    for age, summary in enumerate(result.table["summary"], start=40):
        assert summary == f"Basic information: The participant's Age is {age}."


@pytest.mark.parametrize("style", STYLES)
def test_a_model_gets_room_to_think_and_only_its_answer_counts(style, server):
    server.model = thinker(style)
    assert_all_its_own(server.run())
    assert_all_its_own(server.run())
    assert not server.requests


def test_refused_parameters_are_learnt_once_and_not_for_each_fact(server):
    def strict(request):
        return next((words for name, words in REFUSALS.items() if name in request), None) or thinker("unseen")(request)

    server.model = strict
    assert_all_its_own(server.run(40))
    assert len(server.requests) <= 40 + 2 + 2 * 4  # two hints may be tried by each of four threads


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "System role not supported"),
        (500, "System role not supported"),
        (400, "Unsupported value: 'messages[0].role' does not support 'system' with this model."),
        (400, "Conversation roles must alternate user/assistant/user/assistant/..."),
        (400, "Developer instruction is not enabled for models/gemma-3-27b-it"),
    ],
)
def test_without_a_system_role_the_instructions_open_the_users_turn(status, words, server):
    server.refusal_status = status
    server.model = lambda request: words if request["messages"][0]["role"] == "system" else completion(truth(request))
    assert_all_its_own(server.run())
    refused, *accepted = (request["messages"] for request in server.requests)
    assert len(accepted) == 3 and accepted[0][1:] == refused[2:]
    assert accepted[0][0] == {"role": "user", "content": f"{refused[0]['content']}\n\n{refused[1]['content']}"}


def test_a_small_context_gets_as_much_room_as_it_has(server):
    server.model = lambda request: TOO_LARGE if limit(request) > 1800 else thinker("tags")(request)
    assert_all_its_own(server.run())


def test_a_plain_model_gets_a_short_limit_and_nothing_unusual(server):
    server.model = lambda request: completion(truth(request))
    assert_all_its_own(server.run())
    assert [limit(request) for request in server.requests[1:]] == [256, 256]
    assert all(set(request) == {"model", "messages", "max_tokens", "temperature"} for request in server.requests)


@pytest.mark.parametrize("hint", [("chat_template_kwargs", {"enable_thinking": False}), ("reasoning_effort", "none")])
def test_a_model_that_thinks_without_end_is_asked_not_to(hint, server):
    server.model = lambda request: completion(truth(request)) if hint in request.items() else CUT_OFF["field"]
    assert_all_its_own(server.run())


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (CUT_OFF["field"], "3 ran out of tokens while the model was still thinking. Choose a model"),
        (NO_ROOM, "3 ran out of tokens while the model was still thinking"),
        (completion("The participant's", "length"), "3 ran past the limit of length"),
        (completion("<think>Hm.</think>"), "3 came back empty"),
        ({"choices": []}, "3 came back empty"),
        (completion(None, "content_filter"), "3 got a refusal"),
        (completion(None, refusal="No."), "3 got a refusal"),
    ],
)
def test_a_run_with_no_answer_says_why_and_later_ones_ask_one_fact_until_it_is_mended(answer, cause, server, caplog):
    server.model = lambda _: answer
    for _ in range(2):
        result = server.run()
        assert cause in result.account and "fact check" not in result.account and result.table["replaced"].all()
    assert caplog.messages[-1].startswith(f"Every reply of m {cause[2:20]}")
    assert len({str(request["messages"]) for request in server.requests}) == 1
    server.model = thinker("field")
    assert_all_its_own(server.run())


def test_each_cause_is_counted_and_a_reply_with_no_answer_is_kept_like_the_others(server):
    answers = {"40": completion(""), "41": completion(THOUGHT), "42": completion(THOUGHT)}
    server.model = lambda request: answers.get(truth(request)[-3:-1]) or completion(truth(request))
    for asked in (4, 0):
        assert server.run(4).account == (
            "m wrote 4 sentences, of which 3 (75%) were replaced by the template's: 2 failed the fact check; "
            "1 came back empty."
        )
        assert len(server.requests) == asked


def test_endless_thought_stops_a_large_run_early(server):
    server.model = lambda _: CUT_OFF["tags"]
    for _ in range(2):
        with pytest.raises(InputError, match=r"first 8 replies of m all ran out of tokens.*still thinking"):
            server.run(60)
    assert len(server.requests) == 2


@pytest.mark.parametrize("words", ["The model `m` is for embeddings only.", TOO_LARGE])
def test_a_refusal_that_nothing_mends_is_passed_on(words, server):
    server.model = lambda _: words
    with pytest.raises(InputError, match=words[-30:]):
        server.run()


@given(
    st.lists(st.sampled_from([*REFUSALS.values(), TOO_LARGE, "System role not supported"]), min_size=1), st.booleans()
)
def test_refusals_never_go_round_in_a_circle(complaints, thinks):
    seen = [Dialect(thinks)]
    while seen[-1]:
        seen.append(seen[-1].after_refusal(complaints[len(seen) % len(complaints)]))
        assert seen[-1] not in seen[:-1]

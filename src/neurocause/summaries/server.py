"""A model behind an OpenAI-compatible server."""

import ipaddress
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from neurocause.errors import InputError, needs_extra
from neurocause.settings import Settings
from neurocause.summaries.dialect import Dialect
from neurocause.summaries.prompt import Chat
from neurocause.summaries.reply import Failure, Replies, Reply, shows_thought

_REQUESTS_AT_ONCE = 4
_HEADERS = ("host", "accept", "accept-encoding", "connection", "content-length", "content-type")
_REFUSALS = (400, 422, 500)  # llama.cpp answers 500 when a chat template raises
_THOUGHT_FIELDS = ("reasoning_content", "reasoning", "thinking")


def require_allowed(url: str, allow_remote: bool) -> None:
    """Decided from the address as written: no name is looked up and nothing is sent."""
    if not _is_loopback(url) and not allow_remote:
        raise InputError(
            f"{url} is not on this machine, and prompts hold participants' clinical data. ADNI's agreement bars "
            "giving its data to AI services that do not contain their inputs, and NACC's bars giving it to any "
            "third party. Run the model locally or, if your data's terms allow this server, add --allow-remote-llm."
        )


def server_replies(name: str, url: str, settings: Settings, chats: Sequence[Chat]) -> Replies:
    """Each chat's position and its reply."""
    require_allowed(url, settings.allow_remote_llm)
    with needs_extra("llm"):
        import openai
    is_openai = _is_openai(url)
    key = os.environ.get("NEUROCAUSE_LLM_KEY") or (os.environ.get("OPENAI_API_KEY") if is_openai else None) or "none"

    def keep_ours(request: Any) -> None:
        """The client adds an organisation, a project and other headers from variables that are meant for OpenAI."""
        for name in [name for name in request.headers if name.lower() not in _HEADERS]:
            del request.headers[name]
        request.headers.update({"Authorization": f"Bearer {key}", "User-Agent": "neurocause"})

    client = openai.OpenAI(
        base_url=url,
        api_key=key,
        timeout=settings.llm_timeout,
        max_retries=settings.llm_retries,
        # A proxy or a redirect would carry a loopback request off the machine.
        http_client=openai.DefaultHttpxClient(
            trust_env=not _is_loopback(url),
            follow_redirects=False,
            event_hooks={"request": [] if is_openai else [keep_ours]},
        ),
    )
    model = _Model(client, name, url)
    with client, ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        if chats:
            yield 0, model.ask(chats[0])  # alone, as it settles the dialect
            yield from enumerate(pool.map(model.ask, chats[1:]), start=1)


class _Model:
    def __init__(self, client: Any, name: str, url: str) -> None:
        self.client, self.name, self.url, self.dialect = client, name, url, Dialect()

    def ask(self, chat: Chat) -> Reply:
        import openai

        try:
            return self._negotiate(chat)
        except openai.APITimeoutError:
            cause, remedy = f"no reply within {self.client.timeout:g} seconds.", "Raise the setting llm_timeout"
        except (openai.OpenAIError, AttributeError, KeyError, TypeError, ValueError) as error:  # or not a completion
            cause, remedy = str(error)[:300], "Check the address, --llm and the key in NEUROCAUSE_LLM_KEY"
            if getattr(error, "status_code", None) in _REFUSALS:
                remedy = "Correct that on the server or choose another --llm"
        raise InputError(
            f"The language model at {self.url} failed: {cause} {remedy}, then run again; the replies so far are cached."
        )

    def _negotiate(self, chat: Chat) -> Reply:
        """Every further request drops or shrinks something, or follows the first sign of thought, so this ends."""
        import openai

        dialect = self.dialect
        while True:
            try:
                reply, has_thought = _read(
                    self.client.chat.completions.create(model=self.name, **dialect.request(chat))
                )
            except openai.APIStatusError as error:
                if "output limit was reached" in str(error):  # OpenAI's answer when thinking took every token
                    reply, has_thought = Reply(failure=Failure.THINKING), True
                elif error.status_code in _REFUSALS and (another := dialect.after_refusal(str(error))):
                    dialect = another
                    continue
                else:
                    raise
            was_expected = bool(dialect.thinks)
            self.dialect = dialect = replace(dialect, thinks=was_expected or has_thought)
            if was_expected or reply.failure != Failure.THINKING:
                return reply


def _read(completion: Any) -> tuple[Reply, bool]:
    """The reply, and whether the model thought first: in its text, in a field of its own, or unseen."""
    if not completion.choices:
        return Reply(failure=Failure.EMPTY), False
    choice = completion.choices[0]
    if choice.finish_reason == "content_filter" or choice.message.refusal:
        return Reply(failure=Failure.DECLINED), False
    text, ended = choice.message.content or "", choice.finish_reason != "length"
    signs = [getattr(choice.message, name, None) for name in _THOUGHT_FIELDS]
    if isinstance(text, list):  # Mistral sends thoughts and text as parts
        signs.append(any(part["type"] == "thinking" for part in text))
        text = "".join(part["text"] for part in text if part["type"] == "text")
    if completion.usage and completion.usage.completion_tokens_details:
        signs.append(completion.usage.completion_tokens_details.reasoning_tokens)
    has_thought = any(signs) or shows_thought(text) or not (ended or text)
    return Reply.of(text, ended, has_thought), has_thought


def _is_openai(url: str) -> bool:
    """With its regional addresses, such as eu.api.openai.com."""
    parts = urlsplit(url)
    return parts.scheme == "https" and f".{parts.hostname}".endswith(".api.openai.com")


def _is_loopback(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_plain = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        is_plain = False
    if not is_plain:
        raise InputError("--llm-url must read like http://localhost:8000/v1, with no user name or password in it.")
    try:
        return parts.hostname == "localhost" or ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False

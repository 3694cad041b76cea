"""A model behind an OpenAI-compatible server."""

import ipaddress
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

from neurocause.errors import InputError, needs_extra
from neurocause.settings import Settings
from neurocause.summaries.local import MAX_NEW_TOKENS
from neurocause.summaries.prompt import Chat

_REQUESTS_AT_ONCE = 4
_HEADERS = ("host", "accept", "accept-encoding", "connection", "content-length", "content-type")


def require_allowed(url: str, allow_remote: bool) -> None:
    """Decided from the address as written: no name is looked up and nothing is sent."""
    if not _is_loopback(url) and not allow_remote:
        raise InputError(
            f"{url} is not on this machine, and prompts hold participants' clinical data. ADNI's agreement bars "
            "giving its data to AI services that do not contain their inputs, and NACC's bars giving it to any "
            "third party. Run the model locally or, if your data's terms allow this server, add --allow-remote-llm."
        )


def server_replies(name: str, url: str, settings: Settings, chats: Sequence[Chat]) -> Iterator[tuple[int, str]]:
    """Each chat's position and its reply. A reply that was cut off is empty."""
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

    def ask(chat: Chat) -> str:
        try:
            answer = client.chat.completions.create(model=name, messages=chat, temperature=0, max_tokens=MAX_NEW_TOKENS)  # type: ignore[arg-type]
            replies = [choice.message.content for choice in answer.choices or [] if choice.finish_reason != "length"]
        except (openai.OpenAIError, AttributeError, ValueError) as error:  # the last two: not a chat completion
            raise InputError(
                f"The language model at {url} failed: {str(error)[:200]} Check the address, --llm and the key in "
                "NEUROCAUSE_LLM_KEY, then run again; the replies so far are cached."
            ) from None
        return (replies[0] or "") if replies else ""

    with client, ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        yield from enumerate(pool.map(ask, chats))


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

"""A language model's replies, each asked for once. Those with no answer in them are kept too."""

import logging
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

import numpy as np

from neurocause.errors import InputError
from neurocause.execution.cache import Cache, read_entry, write_entry
from neurocause.execution.parallel import tracked
from neurocause.settings import Settings
from neurocause.summaries.prompt import Chat
from neurocause.summaries.reply import Failure, Replies, Reply
from neurocause.summaries.server import server_replies

AGAINST_THINKING = "Choose a model that does not think first, or turn thinking off on its server."
_ENDLESS_THOUGHTS = 8  # after which a model that has answered nothing is given up


def cached_replies(llm: str, url: str | None, chats: list[Chat], settings: Settings) -> list[Reply]:
    from neurocause.devices import own_device  # both load torch
    from neurocause.summaries.local import local_replies

    cache = Cache(settings, "summaries", [server_replies if url else local_replies])
    files = [] if url else sorted(Path(llm).glob("*.*"))
    version = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    paths = [cache.path(llm, url, version, turns) for turns in chats]
    replies = {place: reply for place, path in enumerate(paths) if (reply := _stored(path))}

    def ask(places: list[int]) -> Replies:
        asked = [chats[place] for place in places]
        if url:
            return server_replies(llm, url, settings, asked)
        return local_replies(llm, own_device(settings.device), asked)

    if url and replies and not any(reply.text for reply in replies.values()):
        # The server may have been put right since, and one reply shows that.
        [(_, again)] = ask([first := min(replies)])
        if again.text:
            for place in replies:
                paths[place].unlink(missing_ok=True)
            _store(paths[first], again)
            replies = {first: again}

    _require_an_end_to_thought(llm, replies.values())
    if waiting := [place for place in range(len(chats)) if place not in replies]:
        with closing(ask(waiting)) as answers:
            for position, reply in tracked(answers, len(waiting), "Summaries", settings):
                replies[waiting[position]] = reply
                _store(paths[waiting[position]], reply)
                _require_an_end_to_thought(llm, replies.values())
    if replies and not any(reply.text for reply in replies.values()):  # `train` and `predict` print no account
        causes = " or ".join(dict.fromkeys(str(reply.failure) for reply in replies.values()))
        logging.getLogger("neurocause").warning(f"Every reply of {llm} {causes}. The template's sentences are used.")
    return [replies[place] for place in range(len(chats))]


def _require_an_end_to_thought(llm: str, replies: Collection[Reply]) -> None:
    """Each such reply costs thousands of tokens, and a cohort has hundreds of facts."""
    if len(replies) >= _ENDLESS_THOUGHTS and all(reply.failure == Failure.THINKING for reply in replies):
        raise InputError(f"The first {len(replies)} replies of {llm} all {Failure.THINKING}. {AGAINST_THINKING}")


def _stored(path: Path) -> Reply | None:
    if not (entry := read_entry(path)):
        return None
    return Reply(failure=Failure(str(entry["failure"]))) if "failure" in entry else Reply(str(entry["reply"]))


def _store(path: Path, reply: Reply) -> None:
    write_entry(path, {"failure": np.array(reply.failure.value)} if reply.failure else {"reply": np.array(reply.text)})

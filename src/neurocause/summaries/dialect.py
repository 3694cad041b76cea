"""The form of request that a server's model accepts. No server states it, so it is learnt from refusals."""

import re
from dataclasses import dataclass, replace
from typing import Any

from neurocause.summaries.prompt import Chat, without_system
from neurocause.summaries.reply import THINKING_TOKENS

_ANSWER_TOKENS = 256
_FEWEST_TOKENS = 64
# The first is for servers that apply the model's own chat template, as vLLM does; the second for Ollama and OpenAI.
_AGAINST_THINKING: dict[str, Any] = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}
_TOO_MANY_TOKENS = r"too large|context (length|size|window)|tokens\W* must be (<=|less|at most)|range of max_tokens"
_NO_SYSTEM_ROLE = r"\bsystem\W+(role|message|prompt)|\brole.*\bsystem\b|developer instruction|roles must alternate"


@dataclass(frozen=True)
class Dialect:
    """`thinks` is None until a reply has shown it. `most_tokens` is for thoughts and answer together."""

    thinks: bool | None = None
    most_tokens: int = THINKING_TOKENS
    limit_name: str = "max_tokens"
    takes_temperature: bool = True
    takes_system: bool = True
    hints: tuple[str, ...] = tuple(_AGAINST_THINKING)

    @property
    def tokens(self) -> int:
        """A model that does not think gets few, or one that rambles would take minutes."""
        return min(_ANSWER_TOKENS, self.most_tokens) if self.thinks is False else self.most_tokens

    def request(self, chat: Chat) -> dict[str, Any]:
        request = {"messages": chat if self.takes_system else without_system(chat), self.limit_name: self.tokens}
        if self.takes_temperature:
            request["temperature"] = 0
        if self.thinks:
            request["extra_body"] = {name: _AGAINST_THINKING[name] for name in self.hints}
        return request

    def after_refusal(self, complaint: str) -> "Dialect | None":
        """The next to try, or None if the complaint is of something else."""
        complaint = complaint.lower()
        sent_hints = self.hints if self.thinks else ()
        if refused := [name for name in sent_hints if name in complaint]:
            return replace(self, hints=tuple(name for name in self.hints if name not in refused))
        if re.search(_TOO_MANY_TOKENS, complaint):
            return replace(self, most_tokens=self.tokens // 2) if self.tokens > _FEWEST_TOKENS else None
        if self.limit_name == "max_tokens" and "max_tokens" in complaint:
            return replace(self, limit_name="max_completion_tokens")
        if self.takes_temperature and "temperature" in complaint:
            return replace(self, takes_temperature=False)
        if self.takes_system and re.search(_NO_SYSTEM_ROLE, complaint):
            return replace(self, takes_system=False)
        if sent_hints:
            return replace(self, hints=())
        return None

"""A transformers model that runs in this process."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import takewhile
from typing import Any

import torch
from jinja2 import TemplateError

from neurocause.errors import InputError, needs_extra, some
from neurocause.gpus import first_line, gpu_failures
from neurocause.summaries.prompt import Chat, without_system
from neurocause.summaries.reply import THINKING_TOKENS, Replies, Reply, after_thought, opens_thought, shows_thought

ANSWER_TOKENS = 64
_BATCH = 16
_ON_A_SERVER = "add --llm-url for a model on a server"


def local_replies(name: str, device: torch.device, chats: Sequence[Chat]) -> Replies:
    """Each chat's position and its greedy reply, as batches finish."""
    with needs_extra("llm"):
        from transformers import AutoModelForCausalLM, AutoTokenizer
    remedy = f"Give --llm an instruction-tuned model's name on huggingface.co or its folder, or {_ON_A_SERVER}."
    with _reported(f"Cannot use the language model {name}", remedy):
        tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if not tokenizer.chat_template:
            raise ValueError("It has no chat template.")
        dtype = torch.float32 if device.type == "cpu" else "auto"
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            name, trust_remote_code=False, use_safetensors=True, dtype=dtype, output_loading_info=True
        )
        model, missing = loaded[0], loaded[1]["missing_keys"]
        if missing:  # transformers fills them with random numbers
            raise ValueError(f"Its files lack the weights {some(sorted(missing), 2)}.")
    with _reported(f"The chat template of {name} refuses the prompt", "Give --llm-prompt one that it accepts."):
        texts = [_as_text(tokenizer, chat) for chat in chats]
    prompts = tokenizer(texts, add_special_tokens=False)["input_ids"]
    by_length = defaultdict(list)  # so that no prompt is padded
    for position, prompt in enumerate(prompts):
        by_length[len(prompt)].append(position)

    with (
        _reported(f"The language model {name} failed", f"Choose another --llm, or {_ON_A_SERVER}."),
        gpu_failures(f"Choose a smaller --llm or --device cpu, or {_ON_A_SERVER}."),
    ):
        speaker = _Speaker(model.to(device), tokenizer, prompts, opens_thought(texts[0]))
        for positions in by_length.values():
            for start in range(0, len(positions), speaker.batch_size):
                batch = positions[start : start + speaker.batch_size]
                yield from zip(batch, speaker.replies([prompts[position] for position in batch]), strict=True)


@contextmanager
def _reported(problem: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each architecture, weight format and template has its own ways to fail
        raise InputError(f"{problem}: {first_line(error)} {remedy}") from None


def _as_text(tokenizer: Any, chat: Chat) -> str:
    """A template with no system role either raises on such a turn, or silently leaves it out."""
    render = partial(tokenizer.apply_chat_template, add_generation_prompt=True, tokenize=False, enable_thinking=False)
    with suppress(TemplateError):
        text = render(chat)
        if all(turn["content"] in text for turn in chat if turn["role"] == "system"):
            return text
    return render(without_system(chat))


class _Speaker:
    """Replies to batches of prompts of one length. `thinks_first` says that the prompts leave a thought open."""

    def __init__(self, model: Any, tokenizer: Any, prompts: list[list[int]], thinks_first: bool) -> None:
        self.model, self.tokenizer, self.thinks_first = model, tokenizer, thinks_first
        own_stops = model.generation_config.eos_token_id
        stops = [tokenizer.eos_token_id, *(own_stops if isinstance(own_stops, list) else [own_stops])]
        self.stops = [token for token in stops if token is not None]
        self.special = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self.context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        if self.context and (longest := max(map(len, prompts))) + ANSWER_TOKENS > self.context:
            raise ValueError(f"It reads {self.context} tokens, too few for a prompt of {longest} and its answer.")
        self.start_cache: Any = None
        self.batch_size = 1
        self._read_shared_start(prompts)

    def replies(self, prompts: list[list[int]]) -> list[Reply]:
        tokens, length = torch.tensor(prompts, device=self.model.device), len(prompts[0])
        cached: dict[str, Any] = {}
        if self.start_cache is not None:
            cached = {"cache": copy.deepcopy(self.start_cache), "cache_implementation": None}
            cached["cache"].batch_repeat_interleave(len(prompts))
        output = self.model.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            do_sample=False,
            num_beams=1,
            use_cache=True,
            max_new_tokens=min(THINKING_TOKENS, self.context - length) if self.context else THINKING_TOKENS,
            stopping_criteria=[lambda so_far, *_, **__: self._are_too_long(so_far[:, length:])],
            eos_token_id=self.stops,
            pad_token_id=self.stops[0],
            **cached,
        )
        return [self._reply(row) for row in output[:, length:].tolist()]

    def _read_shared_start(self, prompts: list[list[int]]) -> None:
        """The instructions and examples are most of every prompt, so they are read once where that is exact.

        It is for attention layers. The state of a recurrent or convolutional one cannot be spread over a batch.
        """
        from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

        shared = [same[0] for same in takewhile(lambda same: len(set(same)) == 1, zip(*prompts, strict=False))][:-1]
        start = torch.tensor([shared or prompts[0]], device=self.model.device)
        with torch.no_grad():
            cache = self.model(start, use_cache=True, logits_to_keep=1).get("cache")
        # A model with a state of its own making may mix the rows of a batch, as RWKV does.
        if type(cache) is DynamicCache:
            self.batch_size = _BATCH
            if shared and {type(layer) for layer in cache.layers} <= {DynamicLayer, DynamicSlidingWindowLayer}:
                self.start_cache = cache

    def _are_too_long(self, written: torch.Tensor) -> torch.Tensor:
        """Only a reply that thinks may go on past the length of an answer."""
        too_long = [False] * len(written)
        if written.shape[1] == ANSWER_TOKENS:
            too_long = [not self._thinks(row) for row in written.tolist()]
        return torch.tensor(too_long, device=written.device)

    def _thinks(self, tokens: list[int]) -> bool:
        return self.thinks_first or shows_thought(self.tokenizer.decode(tokens[:ANSWER_TOKENS]))

    def _reply(self, tokens: list[int]) -> Reply:
        thinks = self._thinks(tokens)
        tokens = tokens if thinks else tokens[:ANSWER_TOKENS]  # the rest is padding
        said = list(takewhile(lambda token: token not in self.stops, tokens))
        answer = after_thought(self.tokenizer.decode(said))  # the marks of a thought may be special tokens
        for token in self.special:
            answer = answer.replace(token, "")
        return Reply.of(answer, ended=len(said) < len(tokens), has_thought=thinks)

"""A transformers model that runs in this process."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

import torch

from neurocause.errors import InputError, needs_extra
from neurocause.summaries.prompt import Chat

MAX_NEW_TOKENS = 64
_BATCH = 16


def local_replies(name: str, device: torch.device, chats: Sequence[Chat]) -> Iterator[tuple[int, str]]:
    """Each chat's position and its greedy reply, as batches finish. A reply that was cut off is empty."""
    with needs_extra("llm"):
        from transformers import AutoModelForCausalLM, AutoTokenizer
    try:
        tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model: Any = AutoModelForCausalLM.from_pretrained(
            name, trust_remote_code=False, use_safetensors=True, dtype=torch.float32 if device.type == "cpu" else "auto"
        )
        texts = [tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False) for chat in chats]
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot use the language model {name}: {str(error).splitlines()[0]} Give --llm an instruction-tuned "
            "model's name on huggingface.co or its folder, or add --llm-url for a model on a server."
        ) from None
    model.to(device)
    prompts = tokenizer(texts, add_special_tokens=False)["input_ids"]

    # The instructions and examples are most of every prompt, so they are read once.
    shared = [same[0] for same in takewhile(lambda same: len(set(same)) == 1, zip(*prompts, strict=False))][:-1]
    with torch.no_grad():
        memory = model(torch.tensor([shared], device=device), logits_to_keep=1).cache if shared else None
    by_length = defaultdict(list)  # so that no prompt is padded
    for position, prompt in enumerate(prompts):
        by_length[len(prompt)].append(position)
    for length, positions in by_length.items():
        for batch in (positions[start : start + _BATCH] for start in range(0, len(positions), _BATCH)):
            if (past := copy.deepcopy(memory)) is not None:
                past.batch_repeat_interleave(len(batch))
            tokens = torch.tensor([prompts[position] for position in batch], device=device)
            output = model.generate(
                tokens,
                attention_mask=torch.ones_like(tokens),
                cache=past,
                do_sample=False,
                max_new_tokens=MAX_NEW_TOKENS,
                pad_token_id=tokenizer.eos_token_id,
            )
            for position, reply in zip(batch, output[:, length:], strict=True):
                ended = len(reply) < MAX_NEW_TOKENS or reply[-1] == tokenizer.eos_token_id
                yield position, tokenizer.decode(reply, skip_special_tokens=True) if ended else ""

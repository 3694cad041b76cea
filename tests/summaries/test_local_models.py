"""Local models of several architectures, with random weights or with weights that recite a script."""

import pytest
import torch
from making import changed, write_cohort
from stand_in_gpu import stand_in_gpus
from tiny_models import ARCHITECTURES, TEMPLATE, letter_tokenizer, save_tiny_model
from transformers import AutoConfig, GenerationConfig, GenerationMixin

from neurocause import InputError, summarize
from neurocause.summaries import local
from neurocause.summaries.local import ANSWER_TOKENS, local_replies
from neurocause.summaries.reply import Failure, Reply

CPU = torch.device("cpu")
SYSTEM = {"role": "system", "content": "Restate the entry."}
CHATS = [[SYSTEM, {"role": "user", "content": entry}] for entry in ("Age 71", "Sex F", "Age 85", "Age 64", "MMSE 28")]
RAISES = "{% if messages[0].role == 'system' %}{{ raise_exception('System role not supported') }}{% endif %}" + TEMPLATE
DROPS = TEMPLATE.replace("in messages", "in messages if turn.role != 'system'")
SWITCH = TEMPLATE + "{% if enable_thinking is false %}<think></think>{% else %}<think>{% endif %}"
ANSWER = "Age is 74."


def replies(folder, chats=CHATS, device=CPU):
    found = dict(local_replies(str(folder), device, chats))
    return [found[position] for position in range(len(chats))]


def random_model(folder, tokenizer, architecture="llama"):
    """Several letters end its turn besides the tokenizer's own token, so that replies end, and at different lengths."""
    model = save_tiny_model(folder, tokenizer, architecture)
    model.generation_config = GenerationConfig(eos_token_id=[0, *range(10, 90, 9)], pad_token_id=0)
    model.generation_config.save_pretrained(folder)
    return model


def one_by_one(model, tokenizer, chats):
    found = []
    for chat in chats:
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        output = model.generate(**prompt, do_sample=False, max_new_tokens=ANSWER_TOKENS)
        *said, last = output[0, prompt["input_ids"].shape[1] :].tolist()
        ended = last in model.generation_config.eos_token_id
        found.append(" ".join(tokenizer.decode(said, skip_special_tokens=True).split()) if ended else "")
    assert len(set(found)) > 2
    return found


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_replies_equal_plain_generation(architecture, tmp_path):
    model = random_model(tmp_path, tokenizer := letter_tokenizer(), architecture)
    assert [reply.text for reply in replies(tmp_path)] == one_by_one(model, tokenizer, CHATS)


def test_a_models_own_wishes_for_generation_do_not_change_its_replies(tmp_path):
    model = random_model(tmp_path, letter_tokenizer(), "gemma2")
    expected = replies(tmp_path)
    model.generation_config.update(cache_implementation="static", do_sample=True, num_beams=2)
    model.generation_config.save_pretrained(tmp_path)
    assert replies(tmp_path) == expected


@pytest.mark.parametrize("template", [RAISES, DROPS], ids=["raises", "drops"])
def test_without_a_system_role_the_instructions_open_the_users_turn(template, tmp_path):
    model = random_model(tmp_path, tokenizer := letter_tokenizer(template))
    merged = [[{"role": "user", "content": f"Restate the entry.\n\n{user['content']}"}] for _, user in CHATS]
    assert [reply.text for reply in replies(tmp_path)] == one_by_one(model, tokenizer, merged)


def test_a_model_runs_on_its_own_gpu(tmp_path):
    random_model(tmp_path, letter_tokenizer())
    expected = replies(tmp_path, CHATS[:3])
    with stand_in_gpus() as gpus:
        assert replies(tmp_path, CHATS[:3], torch.device("cuda", 1)) == expected
    assert gpus.used == {1}


@pytest.fixture
def reciting(tmp_path, monkeypatch):
    """Saves a model whose scores are overruled, so that it says what `script` makes of its prompt."""
    generate = GenerationMixin.generate

    def save(script, template=TEMPLATE, special=()):
        save_tiny_model(tmp_path / "llm", tokenizer := letter_tokenizer(template, special))

        def overruled(model, prompts, **options):
            lines = [tokenizer.encode(script(tokenizer.decode(prompt)) + "<|end|>") for prompt in prompts]

            def next_letter(row, so_far):
                return [lines[row][min(len(so_far) - prompts.shape[1], len(lines[row]) - 1)]]

            return generate(model, prompts, prefix_allowed_tokens_fn=next_letter, **options)

        monkeypatch.setattr(GenerationMixin, "generate", overruled)
        return tmp_path / "llm"

    return save


def test_thinking_is_turned_off_where_the_template_allows(reciting):
    folder = reciting(lambda prompt: ANSWER if prompt.endswith("</think>") else "Hm. " * 9, SWITCH)
    assert replies(folder, CHATS[:1]) == [Reply(ANSWER)]


@pytest.mark.parametrize(
    ("template", "output", "special"),
    [
        (TEMPLATE, "<think>{}</think>\n\n", []),
        (TEMPLATE + "<think>\n", "{}</think>", []),
        (TEMPLATE, "[THINK]{}[/THINK]", ["[THINK]", "[/THINK]"]),
        (
            TEMPLATE,
            "<|channel|>analysis<|message|>{}<|start|>assistant<|channel|>final<|message|>",
            ["<|channel|>", "<|message|>"],
        ),
    ],
)
def test_a_model_that_always_thinks_gets_room_and_only_its_answer_counts(template, output, special, reciting):
    folder = reciting(lambda _: output.format("Age is 47. " * 8) + ANSWER, template, special)
    assert replies(folder, CHATS[:1]) == [Reply(ANSWER)]


def test_replies_in_one_batch_each_get_their_own_limit_and_cause(reciting, monkeypatch):
    monkeypatch.setattr(local, "THINKING_TOKENS", 120)
    scripts = {"71": "la " * 30, "85": f"<think>{'la ' * 25}</think>{ANSWER}", "64": "<think>" + "la " * 50, "F": " "}
    folder = reciting(lambda prompt: next(script for key, script in scripts.items() if key in prompt))
    assert replies(folder, CHATS[:4]) == [
        Reply(failure=Failure.CUT_OFF),
        Reply(failure=Failure.EMPTY),
        Reply(ANSWER),
        Reply(failure=Failure.THINKING),
    ]


def test_a_run_with_no_answer_says_why_and_is_not_asked_again(reciting, tmp_path, quick):
    asked = []
    folder = reciting(lambda prompt: asked.append(prompt) or "la " * 30)
    table = write_cohort(tmp_path, {"participant_id": ["a", "b"], "age": [70, 71]})
    for _ in range(2):
        account = summarize(table, settings=changed(quick, llm=str(folder))).account
        assert "2 ran past the limit of length" in account and "fact check" not in account
    assert len(asked) == 2


@pytest.mark.parametrize(
    ("template", "changes", "cause"),
    [
        (None, {}, "has no chat template"),
        ("{{ raise_exception('Only tools may speak') }}", {}, "refuses the prompt: Only tools may speak"),
        (TEMPLATE, {"max_position_embeddings": 80}, "reads 80 tokens, too few"),
    ],
)
def test_a_model_that_cannot_be_used_says_why(template, changes, cause, tmp_path):
    save_tiny_model(tmp_path, letter_tokenizer(template), **changes)
    with pytest.raises(InputError, match=cause):
        replies(tmp_path)


def test_missing_or_damaged_weights_and_a_full_gpu_are_named(tmp_path, monkeypatch):
    def too_large(*_, **__):
        raise torch.OutOfMemoryError

    save_tiny_model(tmp_path, letter_tokenizer())
    monkeypatch.setattr(GenerationMixin, "generate", too_large)
    with pytest.raises(InputError, match=r"^The GPU's memory ran out\. Choose a smaller --llm"):
        replies(tmp_path)
    AutoConfig.from_pretrained(tmp_path, num_hidden_layers=3).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"lack the weights model\.layers\.2"):
        replies(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(InputError, match=r"Cannot use the language model .*header"):
        replies(tmp_path)

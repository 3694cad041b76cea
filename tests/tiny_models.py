"""Language models with random weights, small enough to be made in a test."""

import string

import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

TEMPLATE = "{% for turn in messages %}<|start|>{{ turn.role }}: {{ turn.content }}<|end|>{% endfor %}<|start|>"
_SIZES = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 8,
    "initializer_range": 0.5,
    "tie_word_embeddings": False,
}
ARCHITECTURES = {
    "llama": {},
    "gemma2": {"sliding_window": 12},
    "qwen3_5_text": {
        "layer_types": ["linear_attention", "full_attention"],
        "head_dim": 32,
        "linear_key_head_dim": 4,
        "linear_value_head_dim": 4,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 2,
    },
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1, "use_mamba_kernels": False},
    "mamba": {"state_size": 4},
    "rwkv": {},
}


def letter_tokenizer(template=TEMPLATE, special=()):
    letters = ["<|end|>", "<|start|>", "<unk>", *string.ascii_letters, *string.digits, *string.punctuation, " ", "\n"]
    core = Tokenizer(models.WordLevel({letter: number for number, letter in enumerate(letters)}, unk_token="<unk>"))
    core.pre_tokenizer, core.decoder = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated"), decoders.Fuse()
    core.add_special_tokens([*letters[:3], *special])
    return PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<|end|>", chat_template=template)


def save_tiny_model(folder, tokenizer, architecture="llama", **changes):
    tokens = {"vocab_size": len(tokenizer), "eos_token_id": 0, "bos_token_id": 1, "pad_token_id": None}
    config = AutoConfig.for_model(architecture, **_SIZES | ARCHITECTURES[architecture] | tokens | changes)
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model

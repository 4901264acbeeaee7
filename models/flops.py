"""The arithmetic in a pass of Wan's transformer."""

from typing import Any


def token_count(frames: int, height: int, width: int) -> int:
    return (1 + frames // 4) * height * width // 16**2


def pass_flops(wan: dict[str, Any], tokens: int, text_tokens: int = 512) -> int:
    """Of one pass of a transformer with this config: its linear layers, and both attentions."""
    width = wan["num_attention_heads"] * wan["attention_head_dim"]
    linear, attention = 6 * width + 2 * wan["ffn_dim"], 2 * (tokens + text_tokens)
    return 2 * wan["num_layers"] * tokens * width * (linear + attention)

"""What commands, flows and the config let users choose among. It is apart from `config` so that --help is quick."""

from typing import Literal

Signal = Literal["action", "policy2vec", "onehot", "vqvae"]
Mode = Literal["closed_loop", "replay"]
Preset = Literal["mini", "large", "paper"]
Stage = Literal["ingest", "encode", "train", "generate", "verify", "check", "score", "publish"]

"""`worldeval.yaml`, the one config file. docs/config.md describes every setting."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, model_validator
from pydantic import NonNegativeInt as Whole
from pydantic import PositiveFloat as Positive
from pydantic import PositiveInt as Count

from worldeval import as_typed, limits, names
from worldeval.choices import Mode, Signal
from worldeval.errors import WorldEvalError
from worldeval.presets import PRESETS

FROM_ACTIONS: tuple[Signal, ...] = ("action", "onehot", "vqvae")
HIDDEN = "HIDDEN"  # in place of a secret, in a config that was logged
PINNED = "pinned"  # the alias of the adapter that nights use
STATE = ".worldeval"


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    # Not resolved: a virtual environment's interpreter is a link that must not be followed.
    return info.context["root"] / path.expanduser() if info.context else path


Located = Annotated[Path, AfterValidator(_beside_config)]
Camera = Annotated[str, AfterValidator(names.camera)]
Side = Annotated[Count, Field(multiple_of=16, le=limits.CLIP_SIDE)]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    def _without(self, *names: str) -> dict[str, Any]:
        """For a key, which must be the same whether a default of 5 is left out or typed, and so read as 5.0."""
        defaults = {name: each.default for name, each in type(self).model_fields.items()}
        given = self.model_dump(exclude=set(names))
        return {name: defaults[name] if value == defaults[name] else value for name, value in given.items()}


class ActionsConfig(Section):
    """What actions mean. What is left out is unknown."""

    space: Literal["joint", "end_effector"] | None = None
    relative: bool | None = None
    names: tuple[str, ...] = ()  # of the dimensions, in order

    def under(self, other: "ActionsConfig") -> Self:
        return self.model_copy(update=other.model_dump(exclude_defaults=True))

    def clash(self, other: "ActionsConfig") -> str | None:
        """How `other` differs, in something that both state."""
        ours, theirs = (each.model_dump(mode="json", exclude_defaults=True) for each in (self, other))
        differing = (name for name in ours if theirs.get(name, ours[name]) != ours[name])
        return next((f"{name} {theirs[name]}, not {ours[name]}" for name in differing), None)


class DataConfig(Section):
    path: Located
    revision: str | None = None  # of the Git repository in which DVC tracks the path
    use: Literal["both", "training", "scenes"] = "both"
    demonstrations: bool = False  # pairs the episodes with each policy's reference checkpoint, for policy2vec
    labels: Located | None = None  # a side table
    task: str | None = None  # one task for all the episodes
    instruction: str | None = None  # for the episodes that have none
    fps: Positive | None = None  # null: the dataset's own, or its format's usual
    cameras: dict[Camera, Camera] = {}  # from the project's name to this dataset's
    swap_red_blue: bool = True  # in the JPEGs of HDF5 files
    upside_down: bool | None = None  # null: only LIBERO is
    action_keys: tuple[str, ...] = ()
    state_keys: tuple[str, ...] = ()
    actions: ActionsConfig = ActionsConfig()
    reader: str | None = None  # module:Class


class PolicyConfig(Section):
    """One training run of one policy."""

    name: Name
    checkpoints: Located | None = None
    kept: dict[str, Located] = {}  # more checkpoints, by name, which lie elsewhere
    loader: str = "lerobot"
    options: Annotated[dict[str, Any], AfterValidator(as_typed.with_numbers)] = {}  # for the loader
    python: Located | None = None  # null: the interpreter that runs WorldEval
    reference: str | None = None  # null: the last checkpoint that produced training episodes
    cameras: dict[Camera, Camera] = {}  # from the policy's name to the project's
    orientation: Literal["upright", "upside_down", "mirrored", "turned"] = "upright"  # of the frames that it learned on
    actions: ActionsConfig = ActionsConfig()
    fps: Positive | None = None  # its actions a second
    batch_size: Count = 16
    timeout_seconds: Positive = 900  # to load a checkpoint, or to answer a batch

    @model_validator(mode="after")
    def _has_checkpoints(self) -> Self:
        if not self.checkpoints and self.loader != "openpi":
            raise ValueError("checkpoints is needed: the folder of this training run's checkpoints")
        if hidden := [name for name, value in self.options.items() if value == HIDDEN]:
            raise ValueError(f"options.{hidden[0]} was hidden when this config was logged, so fill it in")
        return self

    @property
    def signals(self) -> tuple[Signal, ...]:
        """Those that it can give."""
        only: dict[str, tuple[Signal, ...]] = {"openpi": FROM_ACTIONS, "latents": ("policy2vec",)}
        return only.get(self.loader, (*FROM_ACTIONS, "policy2vec"))

    @property
    def can_be_asked(self) -> bool:
        return self.loader != "latents"

    def identity(self) -> dict[str, Any]:
        return self.model_dump(include={"loader", "options", "cameras", "orientation", "actions", "fps"})


class ModelConfig(Section):
    weights: str  # wan-mini, a folder or a Hugging Face repository
    precision: Literal["bf16", "fp32"] = "bf16"
    compile: bool | None = None  # the transformer's blocks, and the VAE's in bf16 on a GPU; null: on a GPU


class ClipConfig(Section):
    cameras: tuple[Camera, ...] = ()  # drawn side by side; empty: the policies' in closed loop, or else the first
    height: Side = 480  # pixels, of one camera
    width: Side = 480
    frames: Annotated[int, Field(ge=5, le=limits.CLIP_FRAMES)] = 81
    seconds_per_frame: Positive | None = None  # null: a clip is one chunk of actions, or in replay the longest scene
    per_episode: Count = 3

    @model_validator(mode="after")
    def _whole_latent_frames(self) -> Self:
        if self.frames % 4 != 1:
            raise ValueError("frames must be one more than a multiple of 4, such as 13 or 81")
        return self


class TrainConfig(Section):
    signals: tuple[Signal, ...] = ("action", "policy2vec")
    wiring: Literal["frames", "text"] = "frames"
    sketch_steps: Count = 4000
    signal_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    rank: Count = 16
    lora_alpha: Count = 16
    epochs: Count = 30
    steps: Count | None = None  # wins over epochs
    batch_size: Count = 8  # over all ranks
    learning_rate: Positive = 1e-4
    decay: bool = True
    shift: Positive = 5
    bell_weighting: bool = True
    # The rest change how the adapter is computed, and not what it is.
    ranks: Count | None = None  # over all machines; null: one a GPU of this one
    launcher: tuple[str, ...] = ()  # a command that starts the ranks, given a module and its arguments
    zero_stage: Annotated[int, Field(ge=2, le=3)] = 2
    micro_batch_size: Count = 1  # the most clips on a rank at once
    gradient_checkpointing: bool = True
    save_every: Count = 100  # steps

    @model_validator(mode="after")
    def _counted(self) -> Self:
        if self.launcher and not self.ranks:
            raise ValueError("a launcher needs ranks, the number that it starts over all machines")
        return self

    def identity(self) -> dict[str, Any]:
        how = "ranks", "launcher", "zero_stage", "micro_batch_size", "gradient_checkpointing", "save_every"
        return self._without(*how) | ({"epochs": TrainConfig().epochs} if self.steps else {})


class GenerateConfig(Section):
    steps: Count = 50
    shift: Positive = 5
    guidance: Annotated[float, Field(ge=1)] = 5
    negative_prompt: str = ""
    lora: Located | None = None  # a step-distilling LoRA's file
    fp8: bool = False
    # Use the cheapest setting that agrees with the full sampler: these steps and guidance, with no lora or fp8.
    calibrate: bool = True
    batch_size: Count | None = None  # null: as many as fill a GPU
    workers: Count | None = None  # null: one a GPU
    ray: str | None = None  # the address of a Ray cluster; null: this machine

    def identity(self) -> dict[str, Any]:
        """The content of `lora` counts too."""
        return self._without("lora", "calibrate", "batch_size", "workers", "ray", *["fp8"] * (not self.fp8))


class Criteria(Section):
    question: str | None = None  # to be answered yes for a success; null: whether the instruction was carried out
    rubric: tuple[str, ...] = ()  # steps that each earn an equal share of partial credit


class JudgeConfig(Section):
    name: str = "classifier"
    steps: Count = 1000  # of the classifier's training
    tasks: dict[str, Criteria] = {}
    votes: Count = 1
    frames: Annotated[int, Field(ge=2)] | None = None  # that an OpenAI-compatible endpoint is shown
    model: str | None = None
    key_variable: str | None = None  # the environment variable that holds an OpenAI-compatible endpoint's key
    base_url: str | None = None
    concurrency: Count = 8
    attempts: Count = 5
    retry_seconds: Positive = 2  # the first wait; each later one doubles
    timeout_seconds: Positive = 120

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.votes % 2 == 0:
            raise ValueError("votes must be odd, so that there is a majority")
        if self.name == "openai" and not (self.base_url and self.model):
            raise ValueError("the openai judge needs base_url and model")
        if self.name == "classifier" and (self.tasks or self.votes > 1):
            raise ValueError("the classifier learns from labels, so tasks and votes need gemini or openai")
        return self


class ScoreConfig(Section):
    real_results: Located | None = None
    proxies: dict[str, Located] = {}  # other predictions to compare with the real results, such as a simulator's
    features: str | None = "resnet18"  # or inception, or module:Class; null: no Frechet distance
    inception_folder: Located | None = None

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.proxies and not self.real_results:
            raise ValueError("proxies are compared with real_results, so give those too")
        if self.features == "inception" and not self.inception_folder:
            raise ValueError("features: inception needs inception_folder, the folder of inception-2015-12-05.pt")
        return self


class SelectConfig(Section):
    """What to rank. It changes nothing that is trained. What is left out means all."""

    checkpoints: tuple[str, ...] = ()  # names, `<policy>/<name>`, or patterns with *
    tasks: tuple[str, ...] = ()
    rollouts: Count | None = None  # of each task
    stopped: dict[str, Count] = {}  # fewer than that, by `<policy>/<checkpoint>`


class NightlyConfig(Section):
    champion: str | None = None  # the checkpoint to beat, until another is promoted
    margin: Annotated[float, Field(gt=0, lt=1)] = 0.05  # a gain in success rate that is too small to matter
    stop_early: bool = True  # draw no more of a checkpoint once its decision is certain


class Footage(Section):
    data: Annotated[tuple[DataConfig, ...], Field(min_length=1)]
    clip: ClipConfig


def _merged(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """A section that both have keeps the settings of both."""
    both = (name for name in above if isinstance(above[name], dict) and isinstance(below.get(name), dict))
    return below | above | {name: below[name] | above[name] for name in both}


class Project(Section):
    root: Path  # the project's folder, which by default is that of the config file
    seed: Whole = 0

    @property
    def state(self) -> Path:
        """Where the store and the local MLflow database live."""
        return self.root / STATE


class Config(Project, Footage):
    preset: str
    policies: Annotated[tuple[PolicyConfig, ...], Field(min_length=1)]
    signal: Signal | Literal["none"] = "action"
    mode: Mode | None = None  # null: closed loop if every policy can be asked and a task outlasts a chunk
    horizon_seconds: dict[str, Annotated[Positive, Field(le=3600)]] = {}  # by task, in closed loop
    scenes_per_task: Count = 40
    model: ModelConfig
    train: TrainConfig = TrainConfig()
    generate: GenerateConfig = GenerateConfig()
    judge: JudgeConfig = JudgeConfig()
    score: ScoreConfig = ScoreConfig()
    name: Name | None = None
    adapter: Name | None = None  # an alias or a version in MLflow's registry; null: train on the data as it is
    select: SelectConfig = SelectConfig()
    nightly: NightlyConfig = NightlyConfig()
    require: dict[str, str] = {}  # the hash that a dataset's folder or a `<policy>/<checkpoint>` must have

    @property
    def database(self) -> str:
        """Of the project's own MLflow."""
        return f"sqlite:///{self.state / 'mlflow.db'}"

    @property
    def artifacts(self) -> Path:
        return self.state / "artifacts"

    @property
    def title(self) -> str:
        """The project's name in MLflow and Prefect."""
        return self.name or self.root.resolve().name

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: dict[str, Any]) -> dict[str, Any]:
        model = values.get("model")
        own_weights = isinstance(model, dict) and model.get("weights", "wan-mini") != "wan-mini"
        name = str(values.get("preset", "large" if own_weights else "mini"))
        if name not in PRESETS:
            raise ValueError(f"preset must be one of {', '.join(PRESETS)}")
        preset = {"clip": {}, **PRESETS[name], "preset": name}
        if isinstance(train := values.get("train"), dict) and "epochs" in train:  # or the preset's steps would win
            preset = _merged(preset, {"train": {"steps": None}})
        return _merged(preset, values)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.signal != "none" and self.signal not in self.train.signals:
            raise ValueError(f"signal is {self.signal}, so train.signals must include it")
        for policy in self.policies:
            if self.signal != "none" and self.signal not in policy.signals:
                raise ValueError(f"{policy.name} gives only {', '.join(policy.signals)}, so signal must be among those")
        if len({policy.name for policy in self.policies}) < len(self.policies):
            raise ValueError("two policies have the same name")
        return self


class PretrainConfig(Project):
    footage: Annotated[tuple[Footage, ...], Field(min_length=1)]  # one for each shape of clip
    output: Located
    vae_steps: Count
    transformer_steps: Count


def load[P: Project](path: Path, kind: type[P], **overrides: object) -> P:
    try:
        if path.stat().st_size > limits.CONFIG_BYTES:
            raise WorldEvalError(f"{path} is too large for a config. The limit is {limits.CONFIG_BYTES:,} bytes.")
        values = yaml.load(path.read_bytes(), as_typed.Loader)
        if not isinstance(values, dict):
            raise WorldEvalError(f"{path} holds no settings. It needs `name: value` lines, as in docs/config.md.")
        typed, asked = (
            {name: value for name, value in each.items() if value is not None} for each in (values, overrides)
        )
        given = _merged(typed, asked)
        root = path.absolute().parent / Path(str(given.get("root", ""))).expanduser()
        return kind.model_validate(given | {"root": root}, context={"root": root})
    except (OSError, yaml.YAMLError, RecursionError) as error:
        raise WorldEvalError(f"Cannot read the config {path}: {error}") from error
    except ValidationError as error:
        # A list whose only entry is wrong also counts as empty, which would hide the cause.
        found = [each for each in error.errors() if each["type"] != "too_short" or not each["input"]]
        faults = (f"{'.'.join(map(str, fault['loc'])) or 'config'}: {fault['msg']}" for fault in found)
        raise WorldEvalError(f"Fix these settings in {path}:\n  " + "\n  ".join(faults)) from error

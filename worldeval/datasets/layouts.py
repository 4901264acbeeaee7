"""Reading HDF5 datasets: ALOHA and AgileX, RoboTwin, robomimic and LIBERO."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py

from worldeval import sheets
from worldeval.config import ActionsConfig, DataConfig
from worldeval.datasets.guard import READ_FAULTS
from worldeval.datasets.hdf5 import Hdf5Recording, checked, is_camera, text
from worldeval.names import natural
from worldeval.records import Episode, Skipped

ROBOTWIN_JOINTS = tuple(f"joint_action/{side}_{part}" for side in ("left", "right") for part in ("arm", "gripper"))
ROBOMIMIC_STATE = ("robot0_eef_pos", "robot0_eef_quat", "robot0_gripper_qpos")
LIBERO_STATE = ("ee_states", "gripper_states")


def _cameras(group: h5py.Group | None, inner: str = "") -> dict[str, str]:
    if group is None:
        return {}
    found = {name: group.get(name + inner) for name in group}
    cameras = (name for name, each in found.items() if isinstance(each, h5py.Dataset) and is_camera(each))
    return {name: f"{group.name}/{name}{inner}" for name in cameras}


class Hdf5Reader:
    def __init__(self, config: DataConfig) -> None:
        self._config, self.format = config, "aloha"
        self._root = config.path if config.path.is_dir() else config.path.parent

    def _files(self) -> dict[Path, str]:
        """With the instruction that the paper's metadata.csv gives each, where there is one."""
        if self._config.path.is_file():
            return {self._config.path: ""}
        found = sorted((each for each in self._root.rglob("[!.]*") if each.suffix in (".hdf5", ".h5")), key=natural)
        listing = self._root / "metadata.csv"
        if not (listing.exists() and b"file_path" in listing.read_bytes()):
            return dict.fromkeys(found, "")
        files, here = {}, set(found)
        for path, instruction in sheets.read(listing, ("file_path",), lambda row: (row["file_path"], row.get("text"))):
            # The listed paths are often another machine's, so a file here whose path ends the same way wins.
            parts = Path(path).parts
            endings = (self._root.joinpath(*parts[first:]) for first in range(len(parts)))
            files[next(filter(here.__contains__, endings), self._root / path)] = instruction or ""
        return files

    def episodes(self) -> Iterator[Episode | Skipped]:
        for path, instruction in self._files().items():
            inside = path.relative_to(self._root) if path.is_relative_to(self._root) else Path(*path.parts[-2:])
            name = inside.with_suffix("").as_posix()
            try:
                with h5py.File(path) as file:
                    if isinstance(file.get("data"), h5py.Group):
                        yield from self._demos(name, file)
                    else:
                        episode = self._robotwin(name, file) if "joint_action" in file else self._aloha(name, file)
                        yield replace(episode, instruction=instruction or episode.instruction)
            except READ_FAULTS as error:
                yield Skipped(name, str(error))

    def _episode(
        self,
        name: str,
        group: h5py.Group,
        cameras: dict[str, str],
        keys: tuple[tuple[str, ...], tuple[str, ...]],
        fps: float,
        lead: int = 0,
        **known: Any,
    ) -> Episode:
        """`keys` are the layout's action and state keys within `group`. Its attributes may label the episode."""
        config, labels = self._config, dict(group.attrs)
        chosen = config.action_keys or keys[0], config.state_keys or keys[1]
        actions, states = (tuple(f"{group.name.rstrip('/')}/{key}" for key in each) for each in chosen)
        flip = self.format == "libero" if config.upside_down is None else config.upside_down
        lead = 0 if config.action_keys else lead
        recording = Hdf5Recording(Path(group.file.filename), cameras, actions, states, config.swap_red_blue, flip, lead)
        frames, action_dim = recording.measure(group.file)
        if "success" in labels:
            known["success"] = sheets.outcome(text(labels["success"]))
        if "credit" in labels:
            known["credit"] = sheets.share(text(labels["credit"]), "credit")
        if "policy_seed" in labels:
            known["policy_seed"] = int(labels["policy_seed"])
        known |= {label: text(labels[label]) for label in ("task", "checkpoint") if text(labels.get(label, ""))}
        if not (fps := config.fps or float(labels.get("fps", fps))) > 0:
            raise ValueError(f"its frame rate is {fps}; set fps")
        return Episode(name, frames, fps, tuple(cameras), action_dim, recording, **known)

    def _aloha(self, name: str, file: h5py.File) -> Episode:
        instruction = text(checked(file, "language_raw")[()]) if "language_raw" in file else ""
        cameras = _cameras(file.get("observations/images"))
        return self._episode(name, file, cameras, (("action",), ("observations/qpos",)), 50, instruction=instruction)

    def _robotwin(self, name: str, file: h5py.File) -> Episode:
        self.format, path = "robotwin", Path(file.filename)
        notes = (folder / f"{path.stem}.json" for folder in (path.parents[1] / "instructions", path.parent))
        instruction = next((text(json.loads(each.read_bytes())["seen"]) for each in notes if each.exists()), "")
        # Episodes lie in <task>/<setting>/data, and each words the task in its own way.
        task = path.parents[2].name if path.parent.name == "data" and len(path.parents) > 3 else ""
        cameras = dict(
            sorted(_cameras(file.get("observation"), "/rgb").items(), key=lambda each: "head" not in each[0])
        )
        known = {"instruction": instruction, "task": task, "actions": ActionsConfig(space="joint", relative=False)}
        return self._episode(name, file, cameras, (ROBOTWIN_JOINTS, ROBOTWIN_JOINTS), 250 / 15, 1, **known)

    def _demos(self, name: str, file: h5py.File) -> Iterator[Episode | Skipped]:
        data = file["data"]
        problem, settings = (json.loads(text(data.attrs.get(label, "{}"))) for label in ("problem_info", "env_args"))
        self.format = "libero" if problem else "robomimic"
        instruction = "".join(problem.get("language_instruction", settings.get("env_name", ""))).strip('"')
        arguments = settings.get("env_kwargs", {})
        controller = arguments.get("controller_configs", {})
        meaning = ActionsConfig(
            space={"OSC": "end_effector", "JOINT": "joint"}.get(controller.get("type", "").partition("_")[0]),  # type: ignore[arg-type]
            relative=controller.get("control_delta"),
        )
        keys = ("actions",), tuple(f"obs/{key}" for key in (LIBERO_STATE if problem else ROBOMIMIC_STATE))
        for demo in sorted(data, key=natural):
            try:
                group = data[demo]
                success = bool(checked(group, "rewards")[()].max() >= 1) if "rewards" in group else None
                known = {"instruction": instruction, "success": success, "actions": meaning}
                fps = arguments.get("control_freq", 20)
                yield self._episode(f"{name}/{demo}", group, _cameras(group.get("obs")), keys, fps, 0, **known)
            except READ_FAULTS as error:
                yield Skipped(f"{name}/{demo}", str(error))

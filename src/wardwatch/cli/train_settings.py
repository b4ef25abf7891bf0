"""From the options of `wardwatch train` to each stage's settings."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, get_args

from wardwatch.errors import InputError

if TYPE_CHECKING:
    from wardwatch.learn.dqn import Settings
    from wardwatch.learn.forest.settings import ForestSettings
    from wardwatch.learn.kernel.settings import KernelSettings

Balance = Literal["none", "smote", "weights"]

_SEARCHED = {"c45": ("confidence", "min_leaf", "balance"), "kernel": ("gamma", "C", "landmarks", "balance")}


def pasted_settings(stage: str, text: str | None) -> dict[str, Any]:
    """`text` is as a comparison's report writes settings, such as "max_depth=8, class_weight=None" or "defaults"."""
    options: dict[str, Any] = {}
    for pair in re.split(r"[,\s]+", re.sub(r"\s*=\s*", "=", text or "")):
        name, equals, value = pair.partition("=")
        if equals:
            options[name] = value if name == "balance" else _value(value)
        elif pair not in ("", "defaults"):
            raise InputError(f"--settings {text!r}: give NAME=VALUE pairs, such as max_depth=8,n_estimators=100")
    if stage in _SEARCHED and (unknown := [name for name in options if name not in _SEARCHED[stage]]):
        raise InputError(f"--settings: {stage} has no setting {unknown[0]!r}, only {', '.join(_SEARCHED[stage])}")
    if stage not in _SEARCHED and "balance" in options:
        raise InputError(f"--settings: {stage} has class_weight, not balance")
    if options.get("balance", "none") not in get_args(Balance):
        raise InputError(f"--settings: balance must be one of {', '.join(get_args(Balance))}")
    for name, most in (("confidence", 0.5), ("min_leaf", 10**9)):
        if name in options and not (isinstance(given := options[name], int | float) and 0 < given <= most):
            raise InputError(f"--settings: {name} must be a number above 0, up to {most:,}")
    return options


def forest_settings(library: str, options: dict[str, Any], is_unweighted: bool) -> "ForestSettings":
    from wardwatch.learn.forest.settings import ForestSettings

    try:
        return ForestSettings(library, options | ({"class_weight": None} if is_unweighted else {}))
    except ValueError as error:
        raise InputError(f"--settings: {error}") from error


def _value(text: str) -> float | str | None:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return None if text.lower() in ("none", "null") else text


def kernel_settings(
    is_wanted: bool, for_table: bool, asked: dict[str, Any], seed: int, pasted: dict[str, Any]
) -> "KernelSettings | None":
    """An option that is `asked` for overrides a `pasted` setting."""
    changes = {name: value for name, value in asked.items() if value is not None}
    if not is_wanted:
        if changes:
            raise InputError("the options for a kernel model need --kind kernel or --first-stage kernel")
        return None

    from wardwatch.training.fitting import TRAFFIC_KERNEL
    from wardwatch.training.tables import TABLE_KERNEL

    if changes.get("pool") == 0:
        changes["pool"] = None
    try:
        return replace(TABLE_KERNEL if for_table else TRAFFIC_KERNEL, seed=seed, **(pasted | changes))
    except ValueError as error:
        raise InputError(str(error)) from error


def agent_settings(
    preset: str, rewards: str | None, opening: float | None, gate: float | None, seed: int
) -> "Settings":
    from wardwatch.learn.dqn import PRESETS

    if gate is not None and preset != "paper":
        raise InputError("--gate applies only to --preset paper")
    if opening is not None and preset == "paper":
        raise InputError("--opening does not apply to --preset paper, whose agent has no history")
    changes = {} if opening is None else {"opening": opening}
    if rewards is not None:
        try:
            changes.update(zip(("hit", "quiet", "miss", "false_alarm"), map(float, rewards.split(",")), strict=True))
        except ValueError:
            raise InputError(f"--rewards {rewards!r}: give four numbers, such as 2,1,-3,-1") from None
    settings = PRESETS[preset]
    try:
        return replace(settings, rewards=replace(settings.rewards, **changes), gate=gate, seed=seed)
    except ValueError as error:
        raise InputError(str(error)) from error

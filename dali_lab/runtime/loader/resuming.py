"""What a saved state leaves of its epoch, for the same shards or for others."""

from collections.abc import Mapping
from typing import Any

from .shards import EpochShare, Leg

State = Mapping[str, Any]

VERSIONS = (1, 2)
"""A state has version 2 only if its epoch began on other shards. Earlier releases would take it for
a place in the whole epoch, and so they refuse it."""


def saved_share(state: State, share: EpochShare) -> EpochShare:
    """The share as it was when the state was saved."""
    return share._replace(
        shards=state["num_shards"],
        batch_size=state["batch_size"],
        last_batch=state["last_batch"],
        earlier=tuple(Leg(**each) for each in state.get("earlier", ())),
    )


def is_within_epoch(state: State, share: EpochShare) -> bool:
    return bool(state["step"] or state.get("earlier")) and not is_finished(state, share)


def is_finished(state: State, share: EpochShare) -> bool:
    """Whether the state's epoch has no batch left."""
    saved = saved_share(state, share)
    steps = saved.steps if saved.leg(0) == share.leg(0) else saved.most_steps
    return share.total is not None and state["step"] >= steps()


def rest_of_epoch(state: State, share: EpochShare) -> tuple[EpochShare, int]:
    """The share that goes on with the state's epoch, and its first step."""
    if is_finished(state, share):
        return share, share.most_steps()
    if not is_within_epoch(state, share):
        return share, 0
    saved = saved_share(state, share)
    if saved.leg(0) == share.leg(0):
        rest, step = saved, state["step"]
    else:
        rest, step = share._replace(earlier=(*saved.earlier, saved.leg(state["step"]))), 0
    return rest._replace(marks_padding=rest.marks_padding or rest.lacks_samples()), step


def check_state(state: State, share: EpochShare, shuffle: bool) -> None:
    fixed: dict[str, Any] = {"shuffle": shuffle, "samples": share.total}
    for key, value in fixed.items():
        if state[key] != value:
            raise ValueError(f"The state has {key}={state[key]}, not {value}.")
    if share.interleaved or not is_within_epoch(state, share):
        return
    for key, value in share.leg(state["step"])._asdict().items():
        if state[key] != value:
            raise ValueError(
                f"The state has {key}={state[key]}, not {value}. Without dl.read, that can "
                "change only between two epochs."
            )


def check_steps_suffice(rest: EpochShare) -> None:
    """For a trainer that ends an epoch by its own count of steps."""
    needed = sum(leg.step for leg in rest.earlier) + rest.most_steps()
    if needed > (whole := rest._replace(earlier=()).most_steps()):
        shards, size = rest.earlier[-1][:2]
        raise ValueError(
            f"The state has num_shards={shards} and batch_size={size}, so its epoch now takes "
            f"{needed} steps in all. Lightning would end it after {whole}, and lose records. "
            "Resume with those settings, or from a checkpoint at the end of an epoch."
        )

"""Playing a batch of episodes with uncertainty-prioritised selection (SCOUT, Eq. 5 to 7).

A turn before any result is sampled once. Each turn after a tool's result is sampled m times and the least likely is
kept, so the number of rollouts never changes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from egoscout_training.advantages import most_uncertain
from egoscout_training.episode import Episode
from egoscout_training.sampling import Sample, Sampler
from egoscout_training.tokens import ChatTokens, Encoded


@dataclass
class Rollout:
    """`tokens` end with its last turn. It `overflowed` if the context had no room for another."""

    episode: Episode
    samples: list[Sample] = field(default_factory=list)
    tokens: Encoded = field(default_factory=lambda: Encoded([], []))
    overflowed: bool = False


def play(
    episodes: Sequence[Episode],
    sampler: Sampler,
    chat: ChatTokens,
    *,
    candidates: int,
    longest_prefix: int,
    anywhere: Callable[[bool], bool] = bool,
) -> list[Rollout]:
    """`anywhere` says whether something holds in any process: they must all sample the same number of times."""
    rollouts = [Rollout(episode) for episode in episodes]
    idle_prefix = [chat.end, chat.end]
    while True:
        waiting = []
        for rollout in rollouts:
            if not (rollout.episode.is_over or rollout.overflowed):
                prefix = chat.encode(rollout.episode.messages, [each.ids for each in rollout.samples]).ids
                rollout.overflowed = len(prefix) > longest_prefix and bool(rollout.samples)
                waiting += [] if rollout.overflowed else [(rollout, prefix)]
        if not anywhere(bool(waiting)):
            return rollouts
        draws = candidates if all(rollout.episode.has_seen_a_result for rollout, _ in waiting) else 1
        drawn = sampler([prefix for _, prefix in waiting for _ in range(draws)] or [idle_prefix])
        for index, (rollout, _) in enumerate(waiting):
            own = drawn[index * draws : (index + 1) * draws]
            rollout.samples.append(kept := own[most_uncertain([each.log_probabilities for each in own])])
            read = len(rollout.episode.messages) + 1
            rollout.episode.take(chat.decode(kept.ids))
            rollout.tokens = chat.encode(rollout.episode.messages[:read], [each.ids for each in rollout.samples])

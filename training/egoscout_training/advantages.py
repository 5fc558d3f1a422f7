"""UPS-GRPO's equations (SCOUT, section 3.2.2).

    Eq. 6   U(y) = -mean_j log p(y_j)
    Eq. 7   keep the candidate with the largest U
    Eq. 9   a[i, t] = (r[i, t] - mean_i r[i, t]) / (std_i r[i, t] + eps)
    Eq. 10  rho[i, t] = 1 + sign(A[i]) tanh(a[i, t])
    Eq. 11  A[i, t, j] = A[i] rho[i, t]

Where the paper is silent: turn t is normalised among the rollouts that have a reward for it. A turn with none (an
answer, or any turn of a question with no evidence) has a = 0, so rho = 1.
"""

import math
import statistics
from collections.abc import Sequence

EPSILON = 1e-4

TurnRewards = Sequence[float | None]


def uncertainty(log_probabilities: Sequence[float]) -> float:
    return -statistics.fmean(log_probabilities)


def most_uncertain(candidates: Sequence[Sequence[float]]) -> int:
    return max(range(len(candidates)), key=lambda index: uncertainty(candidates[index]))


def turn_advantages(group: Sequence[TurnRewards]) -> list[list[float]]:
    def advantage(turn: int, reward: float | None) -> float:
        if reward is None:
            return 0
        peers = [peer for own in group if turn < len(own) and (peer := own[turn]) is not None]
        return (reward - statistics.mean(peers)) / (statistics.pstdev(peers) + EPSILON)

    return [[advantage(turn, reward) for turn, reward in enumerate(own)] for own in group]


def scaled(trajectory_advantage: float, turn_advantage: float) -> float:
    return trajectory_advantage * (1 + math.copysign(1, trajectory_advantage) * math.tanh(turn_advantage))


def additive_bonus(rewards: TurnRewards) -> float:
    """What the additive ablation adds to the trajectory's reward. A sum would pay for taking more turns."""
    return statistics.fmean([reward for reward in rewards if reward is not None] or [0])

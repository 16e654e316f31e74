"""Rényi differential privacy accounting of a site's runs, with the patient as the unit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from sitekit.system.secure_random import SecureRandom
from sitekit_calibration.errors import InputError

_MEAN_SHARE_OF_EPSILON = 0.25
_COUNT_TO_MEAN_NOISE_RATIO = 3
STEPS_PER_ROUND = 20
_SPARE_ROUNDS = 2  # for rounds that are retried
_BATCH_PATIENTS = 512
_MAX_SAMPLING_RATE = 0.25


@dataclass(frozen=True, kw_only=True)
class PrivateRun:
    """The mechanisms of one run. Each noise is a multiple of its sensitivity, and `used_steps` is what was spent."""

    mean_noise: float
    patient_count: int  # with noise
    sampling_rate: float
    gradient_noise: float
    planned_steps: int
    used_steps: int = 0

    @property
    def can_train_round(self) -> bool:
        """Whether the plan covers another round."""
        return self.used_steps + STEPS_PER_ROUND <= self.planned_steps


def _create_event(run: PrivateRun, step_count: int) -> Any:
    import dp_accounting as dp

    events = [dp.GaussianDpEvent(run.mean_noise), dp.GaussianDpEvent(_COUNT_TO_MEAN_NOISE_RATIO * run.mean_noise)]
    if step_count:
        step = dp.PoissonSampledDpEvent(run.sampling_rate, dp.GaussianDpEvent(run.gradient_noise))
        events.append(dp.SelfComposedDpEvent(step, step_count))
    return dp.ComposedDpEvent(events)


def _create_accountant() -> Any:
    import dp_accounting as dp

    # Whole orders are exact and fast for the sampled Gaussian.
    return dp.rdp.RdpAccountant([*range(2, 33), 40, 48, 64, 96, 128, 192, 256, 512])


def compute_epsilon(runs: Iterable[PrivateRun], delta: float, planned: PrivateRun | None = None) -> float:
    """Return the ε at `delta` of the steps that `runs` have used, and of all that `planned` may use."""
    accountant = _create_accountant()
    for run in runs:
        accountant.compose(_create_event(run, run.used_steps))
    if planned:
        accountant.compose(_create_event(planned, planned.planned_steps))
    return float(accountant.get_epsilon(delta))


def plan_private_run(patient_count: int, epsilon: float, delta: float, round_count: int) -> PrivateRun:
    """Release a noised `patient_count`, and calibrate the noise so that the whole run costs `epsilon`."""
    import dp_accounting as dp

    def calibrate_noise(create_event: Callable[[float], Any], target_epsilon: float) -> float:
        try:
            return float(
                dp.calibrate_dp_mechanism(
                    _create_accountant,
                    create_event,
                    target_epsilon,
                    delta,
                    dp.ExplicitBracketInterval(0.2, 1e5),
                    tol=1e-3,
                )
            )
        except ValueError:
            raise InputError(
                f"epsilon times epsilon_share is {epsilon:g}, which no noise level can give. "
                "Choose a value from 0.2 to 100."
            ) from None

    mean_noise = calibrate_noise(dp.GaussianDpEvent, _MEAN_SHARE_OF_EPSILON * epsilon)
    noised_count = max(
        round(patient_count + _COUNT_TO_MEAN_NOISE_RATIO * mean_noise * float(SecureRandom().draw_normal(1)[0])), 1
    )
    run = PrivateRun(
        mean_noise=mean_noise,
        patient_count=noised_count,
        sampling_rate=min(_BATCH_PATIENTS / noised_count, _MAX_SAMPLING_RATE),
        gradient_noise=0,
        planned_steps=(round_count + _SPARE_ROUNDS) * STEPS_PER_ROUND,
    )
    return replace(
        run,
        gradient_noise=calibrate_noise(
            lambda noise: _create_event(replace(run, gradient_noise=noise), run.planned_steps), epsilon
        ),
    )

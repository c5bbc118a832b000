# SPDX-License-Identifier: GPL-3.0-or-later
"""Makes channel selection and rate control from their names, and checks what they return."""

import pkgutil
import random
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any

from agilephy.bandit import make_policy
from agilephy.bandit.algorithms.custom import PolicyError, call_custom_code
from agilephy.link.adaptation.channel_quality import ChannelQualityEstimator
from agilephy.link.adaptation.channel_selection import BanditChooser
from agilephy.link.adaptation.knowledge_gradient import KnowledgeGradient
from agilephy.link.adaptation.protocols import Chooser, Observation, RateController
from agilephy.link.adaptation.rate_baselines import FixedRate, MinstrelHt, ThompsonRate
from agilephy.link.adaptation.rates import Rate
from agilephy.link.mac.frames.schedule import SlotGrant
from agilephy.link.settings import Settings
from agilephy.util.key_values import parse_assignment, parse_value
from agilephy.util.target import Target, TargetLike

RateControllerFactory = Callable[[tuple[Rate, ...], random.Random], RateController]

_RATE_CONTROLLERS = {"minstrel-ht": MinstrelHt, "thompson": ThompsonRate}


def make_chooser(
    policy: Any,
    settings: Settings,
    seed: int | None = None,
    reward: str = "goodput",
    target: TargetLike = "host",
) -> Chooser:
    """Return the channel selection for `Options.policy`, other than ``oracle``."""
    if isinstance(policy, type) and issubclass(policy, Chooser):
        policy = call_custom_code(policy.__name__, policy)
    if isinstance(policy, Chooser):
        return CheckedChooser(policy, _get_policy_name(policy, type(policy).__name__))
    if not isinstance(policy, str):
        return BanditChooser(settings, policy, reward)
    name, parameters = _parse_specification(policy)
    if policy == "default" and Target.parse(target).is_host and reward == "goodput":
        return KnowledgeGradient()
    kind, separator, number = name.partition(":")
    if kind == "fixed" and separator:
        name, parameters["arm"] = kind, find_channel_index(number, settings.channels)
    elif separator and issubclass(policy_class := _import_class(name), Chooser):
        chooser = call_custom_code(name, policy_class, **parameters)
        return CheckedChooser(chooser, _get_policy_name(chooser, name))
    probes = parameters.pop("probes", 0)
    text = ",".join([name, *(f"{key}={value!r}" for key, value in parameters.items())])
    bandit_target = "host" if name in ("fixed", "random") else target
    bandit = make_policy(text, len(settings.channels), seed, target=bandit_target)
    return BanditChooser(settings, bandit, reward, probes)


def find_channel_index(number: str, channels: Sequence[int]) -> int:
    """Return the index of the channel ``number``, or raise ValueError."""
    numbers = list(map(str, channels))
    if number not in numbers:
        raise ValueError(f"channel {number} is not one of {', '.join(numbers)}")
    return numbers.index(number)


def make_rate_control(
    specification: str | RateControllerFactory,
    channel_count: int,
    rates: tuple[Rate, ...],
    seed: int | None,
) -> "RateControl | None":
    """Return the rate control for `Options.rate_control`, or None for ``default``."""
    if callable(specification):
        name = getattr(specification, "__name__", type(specification).__name__)
        return RateControl(name, specification, channel_count, rates, seed)
    name, parameters = _parse_specification(str(specification))
    kind, separator, mcs = name.partition(":")
    controller_class: type
    if name == "default" and not parameters:
        return None
    if kind == "fixed" and separator:
        controller_class, parameters["mcs"] = FixedRate, parse_value(mcs)
    elif name in _RATE_CONTROLLERS:
        controller_class = _RATE_CONTROLLERS[name]
    elif not separator or not isinstance(specification, str):
        raise ValueError(
            f"rate_control must be default, {', '.join(_RATE_CONTROLLERS)}, fixed:MCS, "
            f"module:Class or a subclass of RateController; got {specification!r}"
        )
    elif not issubclass(controller_class := _import_class(name), RateController):
        raise PolicyError(f"{name} must be a subclass of agilephy.link.RateController")
    return RateControl(name, partial(controller_class, **parameters), channel_count, rates, seed)


class RateControl:
    """The `RateController` of each channel. Their failures raise PolicyError."""

    def __init__(
        self,
        name: str,
        factory: RateControllerFactory,
        channel_count: int,
        rates: tuple[Rate, ...],
        seed: int | None,
    ) -> None:
        self.name, self._factory, self._rng = name, factory, random.Random(seed)
        self._channel_count = channel_count
        self._rates: tuple[Rate, ...] = ()
        self.apply_rates(rates)

    def apply_rates(self, rates: tuple[Rate, ...]) -> None:
        """Replace the controllers, unless they have these ``rates``."""
        if rates != self._rates:
            self._rates = rates
            self.reset_controllers()

    def reset_controllers(self) -> None:
        """Replace the controllers with new ones."""
        self._controllers = [
            call_custom_code(self.name, self._factory, self._rates, self._rng)
            for _ in range(self._channel_count)
        ]

    def select_rates(
        self, slot: int, time_s: float, channel_index: int
    ) -> tuple[Rate, Rate | None]:
        """Return the rate of a burst, and that of its sample MPDU if it has one."""
        name, controller = self.name, self._controllers[channel_index]
        rate_mbps = call_custom_code(name, controller.select_rate, slot, time_s)
        rate = find_rate(rate_mbps, name, self._rates)
        sample_mbps = call_custom_code(name, controller.select_sample_rate, slot, time_s)
        return rate, None if sample_mbps is None else find_rate(sample_mbps, name, self._rates)

    def observe(self, observation: Observation) -> None:
        """Pass ``observation`` to the controller of its channel."""
        controller = self._controllers[observation.channel_index]
        call_custom_code(self.name, controller.observe, observation)


class CheckedChooser(Chooser):
    """Delegates to a custom ``chooser``, and raises PolicyError if it fails."""

    def __init__(self, chooser: Chooser, name: str) -> None:
        self.chooser, self.name = chooser, name

    def choose(
        self, slot: int, time_s: float, estimators: Sequence[ChannelQualityEstimator]
    ) -> SlotGrant:
        return call_custom_code(self.name, self.chooser.choose, slot, time_s, estimators)

    def rate(
        self, slot: int, time_s: float, channel_index: int, estimator: ChannelQualityEstimator
    ) -> float:
        method = self.chooser.rate
        return call_custom_code(self.name, method, slot, time_s, channel_index, estimator)

    def learn(self, observation: Observation, estimator: ChannelQualityEstimator) -> None:
        call_custom_code(self.name, self.chooser.learn, observation, estimator)

    def found(self, slot: int, channel_index: int) -> None:
        call_custom_code(self.name, self.chooser.found, slot, channel_index)

    def apply_settings(self, settings: Settings) -> None:
        vars(self.chooser).setdefault("rng", self.rng)
        self.chooser.settings = settings
        call_custom_code(self.name, self.chooser.apply_settings, settings)


def check_grant(grant: SlotGrant, policy_name: str, settings: Settings) -> SlotGrant:
    """Return ``grant`` with plain integers, or raise PolicyError unless it fits ``settings``."""
    if not isinstance(grant, SlotGrant):
        raise PolicyError(f"the policy {policy_name} must return a SlotGrant, got {grant!r}")
    channel_count = len(settings.channels)
    for arm in (grant.channel_index, *grant.probe_channels):
        if not (type(arm) is int or isinstance(arm, Real)) or arm not in range(channel_count):
            raise PolicyError(
                f"the policy {policy_name} selected arm {arm!r}; "
                f"the link's channels are arms 0 to {channel_count - 1}"
            )
    if len(grant.probe_channels) > settings.max_probes:
        raise PolicyError(
            f"the policy {policy_name} selected {len(grant.probe_channels)} probes; "
            f"a slot holds at most {settings.max_probes}"
        )
    return SlotGrant(int(grant.channel_index), 0, tuple(map(int, grant.probe_channels)))


def find_rate(rate_mbps: float, policy_name: str, rates: tuple[Rate, ...]) -> Rate:
    """Return the rate of ``rates`` that a policy selected, or raise PolicyError."""
    for rate in rates:
        if rate.mbps == rate_mbps:
            return rate
    raise PolicyError(
        f"the policy {policy_name} selected the rate {rate_mbps!r}; "
        f"the link's rates are {sorted(rate.mbps for rate in rates)} Mb/s"
    )


def _parse_specification(text: str) -> tuple[str, dict[str, Any]]:
    name, *assignments = (part.strip() for part in text.split(","))
    return name, {key.replace("-", "_"): value for key, value in map(parse_assignment, assignments)}


def _import_class(name: str) -> type:
    try:
        policy_class = pkgutil.resolve_name(name)
    except Exception as error:  # The import runs the user's module.
        raise PolicyError(f"cannot import the policy {name}: {error}") from error
    if not isinstance(policy_class, type):
        raise PolicyError(f"the policy {name} must be a class, got {policy_class!r}")
    return policy_class


def _get_policy_name(chooser: Chooser, default_name: str) -> str:
    return default_name if chooser.name == Chooser.name else chooser.name

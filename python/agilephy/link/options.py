# SPDX-License-Identifier: GPL-3.0-or-later
"""The policy, reward, rates and target of a link, and the construction of its endpoints."""

from dataclasses import dataclass, field, replace
from typing import Any

from agilephy.link.adaptation.protocols import Chooser
from agilephy.link.adaptation.rates import check_phy, check_rates, list_rates
from agilephy.link.adaptation.registry import find_channel_index, make_chooser, make_rate_control
from agilephy.link.mac.endpoint import Endpoint
from agilephy.link.mac.follower import Follower
from agilephy.link.mac.leader import Leader
from agilephy.link.settings import LISTENING_REPLY_DELAY_S, Settings
from agilephy.link.sim.oracle import OracleChooser, ScenarioView
from agilephy.util.target import Target, TargetLike

PAPER_RATES = (12, 24)
"""QPSK and 16-QAM, both at code rate 1/2."""


def parse_rates(text: str) -> tuple[int, ...] | None:
    """Parse ``all`` (None), ``paper``, or a comma-separated list of non-HT rates in Mb/s."""
    presets = {"all": None, "paper": PAPER_RATES}
    tokens = text.lower().replace(",", " ").split()
    if len(tokens) == 1 and tokens[0] in presets:
        return presets[tokens[0]]
    if not all(token.isdecimal() for token in tokens):
        raise ValueError(f"rates must be all, paper, or numbers such as 6,24; got {text!r}")
    return check_rates(map(int, tokens))


@dataclass(frozen=True)
class Options:
    """The adaptation options of a link.

    Attributes:
        policy: ``default``; ``oracle`` (in simulation); ``fixed`` or ``fixed:NUMBER``;
            any other name of `agilephy.bandit`; ``module:Class``; a policy object; or a `Chooser`,
            as an instance or a subclass.
        reward: ``goodput`` or ``pilot-power``, for a bandit.
        rates: The non-HT rates that data may use, with no other format; None for every rate.
        target: Where the PHY and the bandit run.
        key: The pre-shared key from `load_key`, or None for no encryption or authentication.
        phy: The best PPDU format: ``vht``, ``ht``, ``ht-bcc`` or ``non-ht``; None for the best
            possible. On an FPGA target, which has no LDPC, ``ht`` means ``ht-bcc``.
        rate_control: ``default``, ``minstrel-ht``, ``thompson``, ``fixed:MCS``, ``module:Class``,
            or a subclass of `RateController`. It applies to both directions.
    """

    policy: Any = "default"
    reward: str = "goodput"
    rates: tuple[int, ...] | None = None
    target: TargetLike = "host"
    key: bytes | None = field(default=None, repr=False)
    phy: str | None = None
    rate_control: Any = "default"

    def select_phy(self) -> str:
        """Return the best format to use, or raise ValueError if ``phy`` cannot be used."""
        target = Target.parse(self.target)
        phy = None if self.phy is None else check_phy(self.phy)
        if self.rates is not None:
            if phy not in (None, "non-ht"):
                raise ValueError(f"a list of rates allows only the phy non-ht, got {phy!r}")
            return "non-ht"
        if target.is_host:
            return phy or "vht"
        if phy == "vht":
            raise ValueError(
                f"the target {target.kind} allows only the phy ht or non-ht, got 'vht'"
            )
        return "non-ht" if phy == "non-ht" else "ht-bcc"

    def make_oracle(self, view: ScenarioView) -> OracleChooser:
        """Return the oracle for the rates of these options."""
        if self.rates is None:
            return OracleChooser(view, list_rates(self.select_phy()))
        return OracleChooser(view, list_rates("non-ht", check_rates(self.rates)))

    def select_usable_channels(self, channels: tuple[int, ...]) -> tuple[int, ...]:
        """Return the usable subset of ``channels``: a fixed policy searches only its own."""
        if not self._is_fixed:
            return channels
        number = self.policy.partition(",")[0].partition(":")[2] or str(channels[0])
        return (channels[find_channel_index(number, channels)],)

    def make_endpoint(
        self,
        settings: Settings,
        is_leader: bool,
        seed: int | None = None,
        view: ScenarioView | None = None,
    ) -> Endpoint:
        """Return a new leader or follower. ``view`` is given only in simulation."""
        settings = replace(settings, phy=self.select_phy())
        if not Target.parse(self.target).is_host:  # The cores listen before they talk.
            settings = replace(settings, reply_delay_s=LISTENING_REPLY_DELAY_S)
            settings = settings.pair_retunes() if is_leader else settings
        options: dict[str, Any] = {
            "rates": self.rates,
            "seed": seed,
            "key": self.key,
            "is_simulated": view is not None,
        }
        endpoint = (
            Leader(settings, self.make_chooser(settings, seed, view), **options)
            if is_leader
            else Follower(settings, **options)
        )
        endpoint.monitor.set_rate_control(
            make_rate_control(self.rate_control, len(settings.channels), endpoint.rates, seed)
        )
        return endpoint

    def make_chooser(
        self, settings: Settings, seed: int | None = None, view: ScenarioView | None = None
    ) -> Chooser:
        """Return the channel selection of ``policy``. ``view`` is given only in simulation."""
        if self.policy != "oracle":
            return make_chooser(self.policy, settings, seed, self.reward, self.target)
        if view is None:
            raise ValueError("the policy oracle reads the scenario, so it runs only in simulation")
        return self.make_oracle(view)

    @property
    def _is_fixed(self) -> bool:
        return isinstance(self.policy, str) and self.policy.partition(":")[0] == "fixed"

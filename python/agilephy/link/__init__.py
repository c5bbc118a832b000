# SPDX-License-Identifier: GPL-3.0-or-later
"""A bidirectional TDD link with channel selection and rate control, and its simulator."""

from agilephy.link.adaptation.channel_quality import ChannelQualityEstimator
from agilephy.link.adaptation.protocols import Chooser, Observation, RateController, SlotGrant
from agilephy.link.adaptation.rate_control import estimate_goodput_mbps
from agilephy.link.adaptation.rates import Rate
from agilephy.link.apps.capture import FrameCapture
from agilephy.link.apps.file_transfer import FileSaver, FileSender
from agilephy.link.apps.ip import IpInterface
from agilephy.link.apps.traffic import App, Audit, RealtimeSource, Saturate, Station, Watch
from agilephy.link.events import (
    CapturedFrame,
    Closed,
    CounterReport,
    Datagram,
    Delivered,
    Restarted,
    SlotRecord,
    Transmit,
    Tune,
)
from agilephy.link.mac.endpoint import Endpoint
from agilephy.link.mac.follower import Follower
from agilephy.link.mac.leader import Leader
from agilephy.link.mac.security import load_key
from agilephy.link.options import Options
from agilephy.link.settings import Settings
from agilephy.link.sim.result import Result
from agilephy.link.sim.simulated_link import LinkSetup
from agilephy.link.sim.simulation import Simulation, simulate

__all__ = [
    "App",
    "Audit",
    "CapturedFrame",
    "ChannelQualityEstimator",
    "Chooser",
    "Closed",
    "CounterReport",
    "Datagram",
    "Delivered",
    "Endpoint",
    "FileSaver",
    "FileSender",
    "Follower",
    "FrameCapture",
    "IpInterface",
    "Leader",
    "LinkSetup",
    "Observation",
    "Options",
    "Rate",
    "RateController",
    "RealtimeSource",
    "Restarted",
    "Result",
    "Saturate",
    "Settings",
    "Simulation",
    "SlotGrant",
    "SlotRecord",
    "Station",
    "Transmit",
    "Tune",
    "Watch",
    "estimate_goodput_mbps",
    "load_key",
    "simulate",
]

# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
from numpy.typing import NDArray

from agilephy.wifi import Counters, Frame

def list_simd_targets() -> list[str]: ...
def select_simd_target(name: str, /) -> None: ...
def transmit(
    psdu: bytes,
    rate_mbps: float,
    bandwidth_mhz: float,
    gain: float,
    pad_before_us: float,
    pad_after_us: float,
    scrambler_state: int,
    /,
) -> NDArray[np.complex64]: ...
def count_frame_samples(octets: int, rate_mbps: float, bandwidth_mhz: float, /) -> int: ...
def encode_ldpc(
    payload: bytes, codeword_bits: int, rate_numerator: int, codeword_count: int, /
) -> bytes: ...
def decode_bcc(llrs: NDArray[np.int8], rate_numerator: int, /) -> tuple[bytes, bool]: ...
def decode_ldpc(
    llrs: NDArray[np.int8], codeword_bits: int, rate_numerator: int, /
) -> tuple[bytes, int]: ...

class PpduTemplate:
    spatial_streams: int
    def __init__(
        self,
        format: str,
        mcs: int,
        bandwidth_mhz: int,
        coding: str,
        guard_interval_ns: int,
        spatial_streams: int,
        group_id: int,
        /,
    ) -> None: ...
    def compute_rate_mbps(self) -> float: ...
    def compute_duration_ns(self, psdu_octets: int, /) -> int: ...
    def compute_max_psdu_octets(self, duration_ns: int, /) -> int: ...
    def build_psdu(self, mpdus: list[bytes], /) -> bytes: ...
    def transmit(
        self,
        mpdus: list[bytes],
        gain: float,
        pad_before_us: float,
        pad_after_us: float,
        scrambler_state: int,
        /,
    ) -> NDArray[np.complex64]: ...

class Receiver:
    def __init__(
        self,
        frame: type[Frame],
        bandwidth_mhz: float,
        keep_bad_fcs: bool,
        keep_symbols: bool,
        keep_undecoded: bool,
        smooth_csi: bool,
        real_time: bool,
        antennas: int,
        /,
    ) -> None: ...
    def process(self, chunk: NDArray[np.complex64], /) -> list[Frame]: ...
    def flush(self) -> list[Frame]: ...
    def get_counters(self) -> Counters: ...

# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes received frames to a pcap file."""

from pathlib import Path

import numpy as np
from gnuradio import gr
from gnuradio.agilephy.guard import Guarded
from gnuradio.agilephy.pdus import get_fields, get_pdu_bytes

from agilephy.util.file_guard import check_writable, is_stream
from agilephy.wifi import Frame
from agilephy.wifi.pcap import PcapWriter, check_frequency
from agilephy.wifi.standard import check_bandwidth

_NO_CSI = np.zeros(0, np.complex64)

# The metadata of HT, VHT and HE frames that radiotap can state.
_PPDU_FIELDS = (
    *("format", "coding", "eof", "aggregated", "stbc", "dcm", "beamformed", "mcs"),
    *("guard_interval_ns", "spatial_streams", "bandwidth_mhz"),
    *("ltf_size", "bss_color", "group_id", "partial_aid"),
)


class pcap_sink(Guarded, gr.basic_block):
    """PDUs from the receiver in on ``psdu``; each is written immediately, without buffering.

    An existing file is unchanged until the flowgraph starts.
    """

    def __init__(self, path: str, frequency_hz: float = 0, bandwidth_mhz: float = 20) -> None:
        super().__init__(name="agilephy_pcap_sink", in_sig=None, out_sig=None)
        check_bandwidth(bandwidth_mhz)
        self.set_frequency_hz(frequency_hz)
        self._path, self._bandwidth_mhz = Path(path), bandwidth_mhz
        if not is_stream(self._path):
            check_writable(self._path)
        self._writer: PcapWriter | None = None
        self.register_handler("psdu", self._write_frame)

    def set_frequency_hz(self, frequency_hz: float) -> None:
        """Set the channel frequency recorded with subsequent frames; 0 omits it."""
        if frequency_hz:
            check_frequency(frequency_hz)
        self._frequency_hz = frequency_hz

    def start(self) -> bool:
        """Create the file. A flowgraph that restarts continues it."""
        try:
            self._get_writer()
        except OSError as error:
            self.report_error(error)
        return True

    def _get_writer(self) -> PcapWriter:
        if self._writer is None:
            self._writer = PcapWriter(self._path.open("wb", buffering=0), self._bandwidth_mhz)
        return self._writer

    def _write_frame(self, pdu: object) -> None:
        psdu, metadata = get_pdu_bytes(pdu), get_fields(pdu)
        seconds, fraction = metadata.get("rx_time", (0, 0))
        ppdu = None
        if "mcs" in metadata:
            fields = {key: metadata[key] for key in _PPDU_FIELDS if key in metadata}
            ppdu = Frame(psdu, True, 0, 0, 0, 0, 0, _NO_CSI, **fields)
        self._get_writer().write(
            psdu,
            seconds * 1_000_000_000 + round(fraction * 1e9),
            metadata.get("fcs_ok") is not False,
            metadata.get("rate_mbps"),
            metadata.get("power_dbfs"),
            metadata.get("snr_db"),
            self._frequency_hz and self._frequency_hz + metadata.get("offset_hz", 0),
            ppdu,
        )

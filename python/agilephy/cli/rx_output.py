# SPDX-License-Identifier: GPL-3.0-or-later
"""The outputs of ``agilephy rx``: rows, JSON, the summary, and the pcap, CSI and plot files."""

import io
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from agilephy.cli.output import print_json, print_table
from agilephy.cli.standard_output import is_standard_output
from agilephy.recordings import Recording
from agilephy.util.atomic import atomic_write
from agilephy.util.file_guard import STANDARD_STREAM, is_stream
from agilephy.wifi import Frame
from agilephy.wifi.files.decoding import Sampling
from agilephy.wifi.files.segments import Observer
from agilephy.wifi.pcap import PcapWriter
from agilephy.wifi.receiver import is_selected
from agilephy.wifi.sniffer.headers import format_ssid, parse_header
from agilephy.wifi.sniffer.summary import TrafficSummary

if TYPE_CHECKING:
    from agilephy.wifi.sniffer.plot import RecordingPlot

TABLE_HEADER = (
    "      sample   Mb/s  bytes  SNR dB  CFO kHz    dBFS  FCS     MHz  type            "
    "transmitter        receiver           details\n"
)
TABLE_ROW = "%12d  %5.4g  %5d  %6.1f  %7.1f  %6.1f  %s  %6s  %-14s  %-17s  %s%s\n"
JSON_FIELDS = (
    *("fcs_ok", "rate_mbps", "start_sample", "snr_db", "cfo_hz", "power_dbfs", "format", "mcs"),
    *("coding", "guard_interval_ns", "spatial_streams", "bandwidth_mhz", "offset_hz"),
)
JSON_HEADER_FIELDS = (  # Only for HT, VHT and HE.
    *("duration_us", "aggregated", "eof", "stbc", "dcm", "beamformed", "ltf_size", "bss_color"),
    *("group_id", "partial_aid"),
)
SUMMARY_HEADINGS = ("MHz", "Frames", "Bytes", "Retries", "Airtime ms", "%", "dBFS", "SNR dB")

_get_json_fields = attrgetter(*JSON_FIELDS)
_get_json_header_fields = attrgetter(*JSON_HEADER_FIELDS)


class Outputs:
    """Passes frames to each requested output. The files are committed when ``stack`` closes.

    Attributes:
        duration_s: The duration of the recordings so far, which the caller maintains.
    """

    def __init__(
        self,
        stack: ExitStack,
        is_json: bool,
        is_summary: bool,
        pcap_path: Path | None,
        csi_path: Path | None,
        plot_path: Path | None,
        keep_bad_fcs: bool,
        keep_undecoded: bool,
    ) -> None:
        is_pcap_on_stdout = is_standard_output(pcap_path)
        if is_pcap_on_stdout and (is_json or is_summary):
            option = "--json" if is_json else "--summary"
            raise ValueError(f"{option} and --pcap {pcap_path} both need standard output")
        if is_standard_output(csi_path):
            raise ValueError(f"--csi needs the name of a .npz file, got {csi_path}")
        self.duration_s = 0.0
        self._is_json = is_json
        self._keep_bad_fcs, self._keep_undecoded = keep_bad_fcs, keep_undecoded
        self._summary = TrafficSummary() if is_summary else None
        self._sinks: list[Callable[[list[Frame], Recording], None]] = []

        def create_file(path: Path) -> BinaryIO:
            return stack.enter_context(stack.enter_context(atomic_write(path)).open("wb"))

        self._pcap = None
        if pcap_path:
            self._pcap = _PcapSink(
                sys.stdout.buffer if pcap_path == STANDARD_STREAM else create_file(pcap_path)
            )
            self._sinks.append(self._pcap)
        self._write_csi: Callable[[], None] | None = None
        if csi_path:
            from agilephy.wifi.sniffer.csi_file import CsiWriter

            csi_file = create_file(csi_path)
            spool_directory = None if is_stream(csi_path) else csi_path.resolve().parent
            csi_writer = stack.enter_context(CsiWriter(spool_directory))
            self._sinks.append(csi_writer.add_frames)
            self._write_csi = lambda: csi_writer.write_archive(csi_file)
        self._plot: RecordingPlot | None = None
        self._plotted_recording: Recording | None = None
        self._plot_path = plot_path and stack.enter_context(atomic_write(plot_path))
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # For an SSID outside the locale.
        if not is_pcap_on_stdout and not is_summary:
            self._sinks.append(_print_json_lines if is_json else _TablePrinter())

    def start_recording(self, recording: Recording, sampling: Sampling) -> Observer | None:
        """Return the function that must see the recording's samples, if it is to be plotted."""
        if self._pcap:
            self._pcap.writer.bandwidth_mhz = sampling.bandwidth_mhz
        # The plot shows the first recording of an archive that has frames.
        if not self._plot_path or (self._plot and self._plot.frame_count):
            return None
        from agilephy.wifi.sniffer.plot import RecordingPlot

        self._plot = RecordingPlot(recording, sampling.sample_rate_hz, sampling.swap_iq)
        self._plotted_recording = recording
        return self._plot.observe

    def write_frames(self, frames: list[Frame], recording: Recording) -> None:
        if self._summary:
            self._summary.add_frames(frames, recording)
            frames = [f for f in frames if is_selected(f, self._keep_bad_fcs, self._keep_undecoded)]
        if self._plot and recording is self._plotted_recording:
            self._plot.add_frames(frames)
        for sink in self._sinks if frames else ():
            sink(frames, recording)

    def finish_files(self) -> None:
        """Write the files that need all frames."""
        if self._write_csi:
            self._write_csi()
        if self._plot and self._plot_path:
            self._plot.save(self._plot_path)

    def print_summary(self) -> None:
        """Print the summary, if it was requested."""
        if self._summary:
            print_summary = print_json if self._is_json else _print_summary_tables
            print_summary(self._summary.describe(self.duration_s))
            sys.stdout.flush()


def _print_json_lines(frames: list[Frame], recording: Recording) -> None:
    for frame in frames:
        line: dict[str, Any] = {"psdu": frame.psdu.hex()}
        line.update(zip(JSON_FIELDS, _get_json_fields(frame), strict=True))
        if frame.format != "non-ht":
            line.update(zip(JSON_HEADER_FIELDS, _get_json_header_fields(frame), strict=True))
        line["frequency_hz"] = recording.get_frequency_hz(frame.start_sample, frame.offset_hz)
        line["csi"] = _split_complex(frame.csi)
        if frame.undecoded_reason:
            line["undecoded_reason"] = frame.undecoded_reason
            line["time_ns"] = recording.get_time_ns(frame.start_sample)
            line["data_csi"] = None if frame.data_csi is None else _split_complex(frame.data_csi)
        else:
            header = parse_header(frame.psdu)
            line["type"], line["transmitter"], line["receiver"], line["bssid"] = header[:4]
            line["ssid"] = None if header.ssid is None else format_ssid(header.ssid)
        print_json(line)
    sys.stdout.flush()


def _split_complex(values: np.ndarray) -> np.ndarray:
    return values.view(np.float32).reshape(*values.shape, 2)


@lru_cache(maxsize=256)
def _format_frequency(frequency_hz: float | None, offset_hz: float) -> str:
    """Return the frequency in MHz, or if it is unknown the offset with its sign."""
    return f"{frequency_hz / 1e6:g}" if frequency_hz else f"{offset_hz / 1e6 + 0:+g}"


def _describe_ppdu(frame: Frame) -> str:
    """Return the PHY's part of the details, which is empty for a non-HT frame of one channel."""
    text = "" if frame.format == "non-ht" else f" {frame.format}"
    if frame.rate_mbps and frame.mcs is not None:
        text += f" MCS {frame.mcs} {frame.coding} {frame.guard_interval_ns} ns"
    if frame.spatial_streams > 1:
        text += f" {frame.spatial_streams} streams"
    if frame.bandwidth_mhz > 20:
        text += f" {frame.bandwidth_mhz} MHz"
    return text and f" {text}"


class _TablePrinter:
    """Prints one row per frame, and the header before the first."""

    def __init__(self) -> None:
        self._pending_header = TABLE_HEADER

    def __call__(self, frames: list[Frame], recording: Recording) -> None:
        rows = [self._pending_header]
        for frame in frames:
            header, details = parse_header(frame.psdu), _describe_ppdu(frame)
            if header.ssid is not None:
                details += f'  SSID "{format_ssid(header.ssid)}"'
            frequency_hz = recording.get_frequency_hz(frame.start_sample, frame.offset_hz)
            values = (
                frame.start_sample,
                frame.rate_mbps,
                len(frame.psdu),
                frame.snr_db,
                frame.cfo_hz / 1e3,
                frame.power_dbfs,
                "ok " if frame.fcs_ok else "-  " if frame.undecoded_reason else "BAD",
                _format_frequency(frequency_hz, frame.offset_hz),
                frame.undecoded_reason or header.type,
                header.transmitter or "-",
                header.receiver or f"{'-':17}",
                details,
            )
            rows.append(TABLE_ROW % values)
        sys.stdout.write("".join(rows))
        sys.stdout.flush()
        self._pending_header = ""


class _PcapSink:
    """Writes frames with their own time and frequency."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.writer = PcapWriter(file)

    def __call__(self, frames: list[Frame], recording: Recording) -> None:
        for frame in frames:
            if frame.undecoded_reason:
                continue
            self.writer.write(
                frame.psdu,
                recording.get_time_ns(frame.start_sample),
                frame.fcs_ok,
                frame.rate_mbps,
                frame.power_dbfs,
                frame.snr_db,
                recording.get_frequency_hz(frame.start_sample, frame.offset_hz),
                frame,
            )
        self._file.flush()


def _print_summary_tables(summary: dict[str, Any]) -> None:
    tables = {
        "channels": {"Width MHz": "bandwidth_mhz", "Failed": "failed"},
        "networks": {"BSSID": "bssid", "SSID": "ssid", "Stations": "stations"},
        "stations": {"Address": "address", "BSSID": "bssid"},
    }
    for name, columns in tables.items():
        rows = [
            [
                *("-" if row[key] is None else row[key] for key in columns.values()),
                *_list_totals(row),
            ]
            for row in summary[name]
        ]
        title = f"{name.capitalize()} in {summary['duration_s']:.4g} s: {len(rows)}"
        print_table((*columns, *SUMMARY_HEADINGS), rows, title)
        print()
    if summary["evicted"]:
        print(f"{summary['evicted']} entries that were inactive for longest are not shown.")


def _list_totals(row: dict[str, Any]) -> list[object]:
    return [
        _format_frequency(row["frequency_hz"], row["offset_hz"]),
        *(row[key] for key in ("frames", "bytes", "retries")),
        f"{1e3 * row['airtime_s']:.3f}",
        f"{100 * (row['airtime_fraction'] or 0):.1f}",
        *("-" if row[key] is None else f"{row[key]:.1f}" for key in ("power_dbfs", "snr_db")),
    ]

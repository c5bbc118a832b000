# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy rx``."""

import gc
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from agilephy import wifi
from agilephy.cli.options import JsonOption, make_output_option, make_plot_option
from agilephy.cli.rx_output import Outputs
from agilephy.recordings import Recording, open_recordings
from agilephy.util.target import Target
from agilephy.wifi.counters import UNDECODED_REASONS
from agilephy.wifi.files.decoding import Sampling, adapt_receiver, open_receiver
from agilephy.wifi.files.probing import resolve_format, suggest_options
from agilephy.wifi.files.segments import Observer, SegmentedDecoder, SegmentLayout, count_cores
from agilephy.wifi.pcap import check_frequency
from agilephy.wifi.sniffer.channel import StreamingReceiver

PROGRESS_INTERVAL_S = 1.0
STAGE_COUNTERS = ("detected", "signal_ok", "fcs_ok", "fcs_bad", "high_throughput", "truncated")
SWAP_OPTIONS = ("--swap-iq", "--no-swap-iq")
# The decoding threads need the GIL between chunks, and would wait 5 ms while rows are formatted.
GIL_SWITCH_INTERVAL_S = 100e-6


def command(
    file: Annotated[
        Path,
        typer.Argument(
            help="A SigMF, stereo WAV, NumPy, MATLAB, File Meta Sink or raw recording; "
            "- is standard input."
        ),
    ],
    sample_format: Annotated[
        str | None,
        typer.Option("--format", help="cf32, ci16, ci8, cu8 or cf64. Default: from the file."),
    ] = None,
    sample_rate: Annotated[
        float | None, typer.Option(help="In Hz. Default: from the file, else the bandwidth.")
    ] = None,
    bandwidth: Annotated[
        float | None,
        typer.Option(
            help="20, 10 or 5 MHz: the channels to search for. 40 or 80: one channel of that "
            "width. Default: the widest up to 20 that fits."
        ),
    ] = None,
    offset_hz: Annotated[
        float | None,
        typer.Option(help="Receive only the channel this far from the centre. Default: all."),
    ] = None,
    pcap: Annotated[
        Path | None, make_output_option(help="Write a pcap file; - is standard output.")
    ] = None,
    frequency: Annotated[
        float | None, typer.Option(help="The centre, in Hz. Default: from the file.")
    ] = None,
    bad_fcs: Annotated[
        bool, typer.Option("--bad-fcs", help="Also output the frames whose FCS fails.")
    ] = False,
    undecoded: Annotated[
        bool,
        typer.Option("--undecoded", help="Also print the PPDUs that cannot be decoded, and why."),
    ] = False,
    summary: Annotated[
        bool,
        typer.Option("--summary", help="Print channels, networks and stations instead of frames."),
    ] = False,
    csi: Annotated[
        Path | None, make_output_option(help="Write times, addresses and CSI to a .npz file.")
    ] = None,
    raw_csi: Annotated[
        bool, typer.Option("--raw-csi", help="Give the CSI as measured, without smoothing.")
    ] = False,
    real_time: Annotated[
        bool | None,
        typer.Option(
            help="Skip retries that would slow a core below 20 MS/s. Default: only for a pipe.",
            show_default=False,
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        make_plot_option(help="Draw the spectrogram, a constellation and a channel response."),
    ] = None,
    swap_iq: Annotated[bool, typer.Option(help="Exchange I and Q.")] = False,
    threads: Annotated[
        int | None, typer.Option(min=1, help="Threads that decode a file. Default: one per core.")
    ] = None,
    target: Annotated[str, typer.Option(help="host, or verilator for the Verilog.")] = "host",
    json: JsonOption = False,
) -> None:
    """Decode 802.11a/g/p/n/ac/ax frames from every channel of a recording.

    Prints one line per frame. The counters and any diagnosis go to standard error.
    """
    if frequency is not None:
        check_frequency(frequency)
    device = Target.parse(target)
    if not device.is_host and (undecoded or raw_csi or real_time is not None):
        raise ValueError("only --target host has --undecoded, --raw-csi and --real-time")
    # The summary's airtime includes the PPDUs that fail, which `Outputs` hides from other outputs.
    options = {
        "keep_bad_fcs": bad_fcs or summary,
        "keep_undecoded": undecoded or summary,
        "keep_symbols": plot is not None,
        "smooth_csi": not raw_csi,
    }
    gc.freeze()  # The modules' objects are then traversed neither while decoding nor at exit.
    sys.setswitchinterval(GIL_SWITCH_INTERVAL_S)
    interrupt: BaseException | None = None
    with ExitStack() as stack:
        recordings = stack.enter_context(open_recordings(file, sample_format, allow_channels=True))
        outputs = Outputs(stack, json, summary, pcap, csi, plot, bad_fcs, undecoded)
        for recording in recordings:
            stated_rate_hz = recording.sample_rate_hz if sample_rate is None else sample_rate
            is_rate_stated = stated_rate_hz is not None
            sampling = Sampling.resolve(stated_rate_hz, bandwidth, swap_iq).tune(offset_hz)
            resolve_format(recording, sampling, is_rate_stated)
            recording.sample_rate_hz = sampling.sample_rate_hz
            if frequency is not None:
                recording.captures = [
                    capture._replace(frequency_hz=frequency) for capture in recording.captures
                ]
            observe = outputs.start_recording(recording, sampling)
            if device.is_host:
                options["real_time"] = recording.is_live if real_time is None else real_time
                decoder = _open_host_decoder(recording, sampling, options, threads, observe)
            else:
                receiver = _open_device(device, recording, sampling, options["keep_bad_fcs"], stack)
                decoder = _wrap_receiver(recording, receiver, observe)
            interrupt = _decode_recording(recording, decoder, outputs)
            counters = decoder.counters
            outputs.duration_s += counters.samples / sampling.sample_rate_hz
            has_frames = counters.fcs_ok or (bad_fcs and counters.fcs_bad)
            suggestion = (
                None
                if interrupt or has_frames
                else suggest_options(recording, sampling, is_rate_stated, counters)
            )
            _print_counters(recording, sampling, counters, len(recordings) > 1, suggestion)
            if interrupt:
                break
            if suggestion and not _is_signal_property(suggestion) and len(recordings) == 1:
                raise ValueError(
                    f"{recording.name} is wrongly described: it decodes with {suggestion}"
                )
        outputs.finish_files()
    if interrupt:
        with suppress(OSError):  # After SIGHUP the terminal is gone.
            outputs.print_summary()
        raise interrupt
    outputs.print_summary()


def _is_signal_property(suggestion: str) -> bool:
    """Return whether the options concern only the signal, and not an error in the file."""
    return suggestion in SWAP_OPTIONS or suggestion.startswith("--offset-hz")


def _open_host_decoder(
    recording: Recording,
    sampling: Sampling,
    options: dict[str, bool],
    thread_count: int | None,
    observe: Observer | None,
) -> SegmentedDecoder:
    def open_segment_receiver(first_sample: int) -> StreamingReceiver:
        return open_receiver(
            sampling, lambda index: recording.get_frequency_hz(first_sample + index), **options
        )

    oversampling = sampling.sample_rate_hz / 1e6 / min(sampling.bandwidth_mhz, 20)
    layout = SegmentLayout.from_oversampling(oversampling)
    return SegmentedDecoder(
        recording, open_segment_receiver, layout, thread_count or count_cores(), observe
    )


def _open_device(
    target: Target, recording: Recording, sampling: Sampling, keep_bad_fcs: bool, stack: ExitStack
) -> StreamingReceiver:
    if sampling.bandwidth_mhz > 20 or recording.channel_count > 1:
        raise ValueError("only --target host has several antennas, and channels over 20 MHz")
    from agilephy.offload.wifi import Receiver

    receiver = Receiver(
        target=target, bandwidth_mhz=sampling.bandwidth_mhz, keep_bad_fcs=keep_bad_fcs
    )
    return adapt_receiver(stack.enter_context(closing(receiver)), sampling)


def _wrap_receiver(
    recording: Recording, receiver: StreamingReceiver, observe: Observer | None
) -> SegmentedDecoder:
    """Return a decoder that gives the whole recording to one receiver."""
    return SegmentedDecoder(recording, lambda first_sample: receiver, SegmentLayout(), 1, observe)


def _decode_recording(
    recording: Recording, decoder: SegmentedDecoder, outputs: Outputs
) -> BaseException | None:
    """Pass all frames to ``outputs``. Return the interrupt, if any: the output so far is valid."""
    progress = _ReadProgress(recording)
    try:
        with closing(decoder.decode()) as batches:
            for frames in batches:
                progress.update()
                outputs.write_frames(frames, recording)
    except (KeyboardInterrupt, BrokenPipeError) as interrupt:
        return interrupt
    return None


class _ReadProgress:
    """Prints the megabytes read on standard error, overwriting the last line on a terminal."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._next_update_s = time.monotonic() + PROGRESS_INTERVAL_S

    def update(self) -> None:
        if time.monotonic() < self._next_update_s:
            return
        self._next_update_s = time.monotonic() + PROGRESS_INTERVAL_S
        octets, size = self._recording.octets_read, self._recording.size_octets
        total = f" of {size / 1e6:.0f} MB ({octets / size:.0%})" if size else " MB"
        print(
            f"{octets / 1e6:.0f}{total}", end="\r" if sys.stderr.isatty() else "\n", file=sys.stderr
        )


def _print_counters(
    recording: Recording,
    sampling: Sampling,
    counters: wifi.Counters,
    show_name: bool,
    suggestion: str | None,
) -> None:
    """Print the counters. A verified ``suggestion`` replaces the hints, which are only inferred."""
    format_name = recording.format.name if recording.format else ""
    lines = [
        f"{recording.name + ': ' if show_name else ''}{counters.samples} samples of {format_name}: "
        f"level {counters.level_dbfs:.1f} dBFS, DC {counters.dc_dbfs:.1f} dBFS, "
        f"{counters.clipped_fraction:.2%} at the peak",
        ", ".join(f"{stage} {getattr(counters, stage)}" for stage in STAGE_COUNTERS),
    ]
    if sampling.bandwidth_mhz > 20 or recording.channel_count > 1:
        lines.insert(
            1, f"bandwidth {sampling.bandwidth_mhz:g} MHz, antennas {recording.channel_count}"
        )
    if reasons := [f"{r} {count}" for r in UNDECODED_REASONS if (count := getattr(counters, r))]:
        lines.append(f"not decoded: {', '.join(reasons)}")
    lines += recording.warnings
    if suggestion is None:
        lines += counters.hints().values()
    elif suggestion in SWAP_OPTIONS:
        lines.append(f"I and Q are swapped: the recording decodes with {suggestion}")
    elif _is_signal_property(suggestion):
        lines.append(
            f"The frames are on another frequency: the recording decodes with {suggestion}"
        )
    elif show_name:
        lines.append(f"It is wrongly described: it decodes with {suggestion}")
    with suppress(OSError):  # After SIGHUP the terminal is gone, and the pcap must still be kept.
        print(*lines, sep="\n", file=sys.stderr)

# SPDX-License-Identifier: GPL-3.0-or-later
"""``agilephy tx``."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from agilephy import wifi
from agilephy.cli.options import JsonOption, claim_output_path
from agilephy.cli.output import print_json
from agilephy.cli.standard_output import is_standard_output
from agilephy.recordings import create_recording
from agilephy.recordings.formats import Samples
from agilephy.util.file_guard import STANDARD_STREAM
from agilephy.util.target import Target
from agilephy.wifi import mac
from agilephy.wifi.files.encoding import aggregate_frames, check_gain, read_data_frames, read_psdu
from agilephy.wifi.standard import MAX_MPDU_OCTETS, WIDE_BANDWIDTHS_MHZ, check_bandwidth

SCRAMBLER_STATE_COUNT = 127
MAX_AMPDU_FRAMES = 64  # The block ack window of HT and VHT.


def command(
    file: Annotated[Path, typer.Argument(help="The file to transmit; - is standard input.")],
    output: Annotated[
        Path,
        typer.Argument(
            help="NAME.sigmf-meta, NAME.wav or a raw file; - is standard output.",
            callback=claim_output_path,
        ),
    ],
    rate: Annotated[
        float | None, typer.Option(help="In Mb/s, for non-ht. Default: the channel's lowest.")
    ] = None,
    bandwidth: Annotated[
        float, typer.Option(help="80, 40, 20, 10 or 5 MHz; also the sample rate.")
    ] = 20,
    phy: Annotated[
        str | None,
        typer.Option(help="non-ht, ht or vht. Default: non-ht, or vht if an option needs it."),
    ] = None,
    mcs: Annotated[
        int | None, typer.Option(help="0 to 15 for ht, 0 to 9 for vht. Default: 0.")
    ] = None,
    coding: Annotated[
        str | None, typer.Option(help="bcc or ldpc. Default: ldpc; bcc on an FPGA.")
    ] = None,
    guard_interval_ns: Annotated[int | None, typer.Option(help="800 or 400. Default: 800.")] = None,
    spatial_streams: Annotated[
        int | None, typer.Option(help="1, or 2 for a two-channel SigMF recording. Default: 1.")
    ] = None,
    ampdu_frames: Annotated[
        int,
        typer.Option(min=1, max=MAX_AMPDU_FRAMES, help="The most frames in one ht or vht PPDU."),
    ] = MAX_AMPDU_FRAMES,
    payload_bytes: Annotated[
        int, typer.Option(min=1, help="The payload size of each frame.")
    ] = 1500,
    psdu: Annotated[
        bool,
        typer.Option("--psdu", help="The file is one PSDU, FCS included: transmit it unchanged."),
    ] = False,
    gap_us: Annotated[float, typer.Option(help="Silence after each PPDU.")] = 16,
    gain: Annotated[float, typer.Option(help="1 gives 0.113 of full scale, rms.")] = 1,
    sample_format: Annotated[
        str | None,
        typer.Option(
            "--format", help="cf32, ci16, ci8, cu8 or cf64. Default: the suffix, or cf32."
        ),
    ] = None,
    target: Annotated[str, typer.Option(help="host, or verilator for the Verilog.")] = "host",
    json: JsonOption = False,
) -> None:
    """Turn a file into samples of numbered 802.11 data frames. It never uses a radio."""
    is_stdout = is_standard_output(output)
    if json and is_stdout:
        raise ValueError("--json and the samples both need standard output")
    check_bandwidth(bandwidth)
    mcs_options = {
        "mcs": mcs,
        "coding": coding,
        "guard_interval_ns": guard_interval_ns,
        "spatial_streams": spatial_streams,
    }
    tx_vector = _make_tx_vector(phy, bandwidth, rate, mcs_options, Target.parse(target))
    if rate is None:
        rate = tx_vector.rate_mbps if tx_vector else min(wifi.RATES_MBPS) * bandwidth / 20
    transmit = _select_transmitter(target, tx_vector, rate, bandwidth)
    max_octets = MAX_MPDU_OCTETS[tx_vector.format if tx_vector else "non-ht"]
    max_payload = max_octets - (mac.QOS_OVERHEAD_OCTETS if tx_vector else mac.OVERHEAD_OCTETS)
    if payload_bytes > max_payload:
        raise ValueError(f"--payload-bytes must be 1 to {max_payload}, got {payload_bytes}")
    channel_count = tx_vector.spatial_streams if tx_vector else 1
    frame_count = 0
    with (
        nullcontext(sys.stdin.buffer) if file == STANDARD_STREAM else file.open("rb") as source,
        create_recording(output, bandwidth * 1e6, sample_format, channel_count) as writer,
    ):
        check_gain(gain, writer.format, rate, bandwidth, tx_vector)
        frames = (
            read_psdu(source, max_octets)
            if psdu
            else read_data_frames(source, payload_bytes, is_qos=bool(tx_vector))
        )
        ppdus = (
            aggregate_frames(frames, tx_vector, ampdu_frames)
            if tx_vector
            else ([f] for f in frames)
        )
        for index, mpdus in enumerate(ppdus):
            state = index % SCRAMBLER_STATE_COUNT + 1
            writer.write(transmit(mpdus, gain=gain, pad_after_us=gap_us, scrambler_state=state))
            frame_count += len(mpdus)
        if not frame_count:
            raise ValueError(f"{file} is empty")
    sample_count = writer.sample_count
    seconds = sample_count / bandwidth / 1e6
    if json:
        print_json(
            {"frames": frame_count, "samples": sample_count, "seconds": seconds, "rate_mbps": rate}
        )
        return
    summary = f"{frame_count} frames at {rate:g} Mb/s: {sample_count} samples, {seconds:.6g} s"
    typer.echo(summary, err=is_stdout)


def _make_tx_vector(
    phy: str | None,
    bandwidth_mhz: float,
    rate_mbps: float | None,
    options: dict[str, Any],
    target: Target,
) -> wifi.TxVector | None:
    """Return the parameters of HT or VHT, or None for non-HT. An option that is None is unset."""
    if phy not in (None, "non-ht", "ht", "vht"):
        raise ValueError(f"--phy must be non-ht, ht or vht, got {phy!r}")
    fields = {name: value for name, value in options.items() if value is not None}
    if bandwidth_mhz in WIDE_BANDWIDTHS_MHZ:
        fields["bandwidth"] = bandwidth_mhz
    if phy == "non-ht" and fields:
        name, value = next(iter(fields.items()))
        raise ValueError(f"--{name.replace('_', '-')} {value} needs --phy ht or vht")
    if phy in (None, "non-ht") and not fields:
        return None
    if rate_mbps is not None:
        raise ValueError(
            "--rate applies only to non-ht, at up to 20 MHz; for ht and vht give --mcs"
        )
    fields.pop("bandwidth", None)
    fields.setdefault("mcs", 8 if phy == "ht" and fields.get("spatial_streams") == 2 else 0)
    if not target.is_host:
        phy = phy or "ht"
        fields.setdefault("coding", "bcc")
    return wifi.TxVector(phy or "vht", bandwidth_mhz=int(bandwidth_mhz), **fields)


def _select_transmitter(
    target: str, tx_vector: wifi.TxVector | None, rate_mbps: float, bandwidth_mhz: float
) -> Callable[..., Samples]:
    """Return a function of a PPDU's frames and of the keyword arguments of `wifi.transmit`."""
    transmit: Callable[..., Samples] = wifi.transmit
    transmit_ppdu: Callable[..., Samples] = wifi.transmit_ppdu
    if not Target.parse(target).is_host:
        from agilephy.offload import wifi as offloaded

        transmit = partial(offloaded.transmit, target=target)
        transmit_ppdu = partial(offloaded.transmit_ppdu, target=target)
    if tx_vector:
        return partial(transmit_ppdu, tx_vector=tx_vector)
    return lambda mpdus, **options: transmit(
        mpdus[0], rate_mbps, bandwidth_mhz=bandwidth_mhz, **options
    )

#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-3.0-or-later
"""One endpoint of the learning link on a USRP."""

import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer
from gnuradio import agilephy, gr, network
from gnuradio.agilephy.backends.ports import NO_KEY_MESSAGE
from gnuradio.agilephy.backends.running import run_flowgraph

from agilephy import link
from agilephy.cli import programs
from agilephy.cli.options import make_output_option
from agilephy.link.apps.watchdog import ProgressWatchdog
from agilephy.util.csv_writer import open_csv_log
from agilephy.util.device_address import DeviceAddress

MAX_UDP_BYTES = 65_507  # The largest UDP payload over IPv4.


class StatusPrinter:
    """Prints one counter report per second of the watchdog's clock."""

    def __init__(self, watchdog: ProgressWatchdog) -> None:
        self._watchdog, self._printed_s = watchdog, 0

    def __call__(self, report: link.CounterReport) -> None:
        row, elapsed_s = report.row, self._watchdog.elapsed_s
        if int(elapsed_s) > self._printed_s:
            self._printed_s = int(elapsed_s)
            print(
                f"{elapsed_s:5.0f} s  channel {row['channel']:3}  {row['rate_mbps']:4.1f} Mb/s  "
                f"SNR {row['snr_db']:4.1f} dB  goodput {row['goodput_mbps']:4.1f} Mb/s",
                file=sys.stderr,
            )


def main(
    role: Annotated[str, typer.Argument(help="leader at one end, follower at the other.")],
    device: programs.DeviceOption,
    channels: programs.ChannelsOption,
    send: Annotated[
        Path | None, typer.Option(help="Send this file, and exit when the peer has saved it.")
    ] = None,
    save: Annotated[
        Path | None, make_output_option(help="Save the peer's file to this path, and exit.")
    ] = None,
    udp_in: Annotated[
        int, typer.Option(min=0, max=65535, help="Send the datagrams from this loopback UDP port.")
    ] = 0,
    udp_out: Annotated[
        int, typer.Option(min=0, max=65535, help="Forward received data to this loopback UDP port.")
    ] = 0,
    tun: Annotated[str, typer.Option(help="Carry the IP packets of this TUN interface.")] = "",
    tap: Annotated[str, typer.Option(help="Carry the Ethernet frames of this TAP interface.")] = "",
    saturate: Annotated[bool, typer.Option("--saturate", help="Send test packets.")] = False,
    seconds: Annotated[float, typer.Option(help="Exit after this duration.")] = float("inf"),
    give_up_s: Annotated[float, typer.Option(help="The timeout without progress.")] = 60,
    counters: Annotated[
        Path | None, make_output_option(help="Write the counters to this CSV file.")
    ] = None,
    pcap: Annotated[
        Path | None, make_output_option(help="Write the link's frames to this pcap file.")
    ] = None,
    policy: Annotated[str, typer.Option(help="The leader's channel selection policy.")] = "default",
    rate_control: Annotated[
        str, typer.Option(help="default, minstrel-ht, thompson, fixed:MCS or module:Class.")
    ] = "default",
    link_id: Annotated[int, typer.Option(help="Distinguishes links that share channels.")] = 0,
    key_file: programs.KeyFileOption = None,
    open_link: Annotated[
        bool,
        typer.Option("--open", help="Carry data without a key: anyone can read and inject it."),
    ] = False,
    tx_gain_db: programs.TxGainOption = None,
    rx_gain_db: programs.RxGainOption = None,
    tx_antenna: programs.TxAntennaOption = "",
    rx_antenna: programs.RxAntennaOption = "",
    lo_offset_hz: programs.LoOffsetOption = 0,
    host_latency_ms: programs.HostLatencyOption = None,
    retune_ms: programs.RetuneOption = None,
    timed: programs.TimedOption = None,
    phy: programs.PhyOption = "",
    target: programs.PhyTargetOption = "host",
) -> None:
    """Run one endpoint of the link. It TRANSMITS on the channels that you name."""
    DeviceAddress(device).check_identified()
    if (udp_in or udp_out) and not (key_file or open_link):
        raise ValueError(NO_KEY_MESSAGE)
    graph = gr.top_block()
    watchdog = ProgressWatchdog(seconds, give_up_s, has_transfer=bool(send or save))
    apps = [watchdog, link.Watch(link.CounterReport, StatusPrinter(watchdog))]
    with ExitStack() as stack:
        if counters:
            log = stack.enter_context(open_csv_log(counters))
            apps.append(link.Watch(link.CounterReport, lambda report: log.write_record(report.row)))
        if pcap:
            apps.append(stack.enter_context(closing(link.FrameCapture(pcap))))
        block = agilephy.transceiver(
            role,
            device,
            channels=channels,
            policy=policy,
            rate_control=rate_control,
            target=target,
            phy=phy,
            send_path=send or "",
            save_path=save or "",
            saturate=saturate,
            tun=tun,
            tap=tap,
            link_id=link_id,
            key_file=key_file or "",
            open_link=open_link,
            tx_gain_db=tx_gain_db,
            rx_gain_db=rx_gain_db,
            tx_antenna=tx_antenna,
            rx_antenna=rx_antenna,
            lo_offset_hz=lo_offset_hz,
            host_latency_ms=host_latency_ms,
            retune_ms=retune_ms,
            timed_retunes=timed,
            apps=apps,
        )
        graph.connect(block)
        if udp_in:
            server = network.socket_pdu("UDP_SERVER", "127.0.0.1", str(udp_in), MAX_UDP_BYTES)
            graph.msg_connect(server, "pdus", block, "data_in")
        if udp_out:
            client = network.socket_pdu("UDP_CLIENT", "127.0.0.1", str(udp_out), MAX_UDP_BYTES)
            graph.msg_connect(block, "data_out", client, "pdus")
        run_flowgraph(graph, [block], lambda: watchdog.should_stop(block.done))
    totals = block.endpoint.counters
    print(
        f"{totals.packets_acked} packets sent, {totals.packets_received} received", file=sys.stderr
    )
    if failure := watchdog.describe_failure(block.done, block.endpoint):
        print(f"error: the link did not finish: {failure}", file=sys.stderr)
        raise typer.Exit(1)


if __name__ == "__main__":
    programs.run_program(main)

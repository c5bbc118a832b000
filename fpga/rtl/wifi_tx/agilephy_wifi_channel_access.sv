// SPDX-License-Identifier: GPL-3.0-or-later
// Listen before talk, after the DCF of 10.3.4. A request is evaluated on each report of the
// receiver from `turnaround` samples before its time on. It is granted if the channel has been idle
// for DIFS and no backoff remains. Otherwise it draws a backoff, and is deferred until that has
// elapsed in idle slots, or expires after `max_deferral` ticks. A timed request within DIFS of the
// previous burst continues that TXOP, and needs only an idle channel.
// Format:     `sideband` is {toggle, busy, time}, new every REPORT_SAMPLES samples, from any clock.
// Latency:    7 clocks from a report to `granted` or `expired`.
`default_nettype none

module agilephy_wifi_channel_access (
    input  wire         clk,
    input  wire         rst,
    input  wire  [63:0] sideband,
    input  wire         enabled,
    input  wire  [ 9:0] turnaround,
    input  wire  [ 7:0] ticks_per_sample,
    input  wire  [31:0] max_deferral,
    input  wire  [ 9:0] contention_window,
    input  wire         request_valid,
    input  wire         timed,
    input  wire  [63:0] ticks,
    input  wire         sample_sent,
    output logic        granted,  // Until `request_valid` falls; qualifies the next two.
    output logic        has_time,
    output logic [63:0] start_time,
    output logic        deferred,  // Pulses when a request is granted after its time.
    output logic        expired,  // Pulses when a request is to be dropped.
    output logic        timed_out  // With `expired`, if the receiver has stopped reporting.
);
    `include "agilephy_wifi_tx.vh"
    // In reports. DIFS is 680 samples on the air, of which the turnaround is the last part.
    localparam [7:0] DIFS_END = 8'(512 / REPORT_SAMPLES);
    localparam [7:0] SLOT_END = DIFS_END + 8'(180 / REPORT_SAMPLES) - 1'b1;

    logic [61:0] earliest_time, lateness;
    // Until the end of the last burst, in the receiver's time. It stops at -512, which is DIFS.
    logic signed [17:0] own_samples;
    logic [17:0] turnaround_ticks;
    logic [16:0] silent_clocks;
    logic [15:0] lfsr;
    logic [9:0] backoff_slots;
    logic [7:0] idle_reports;
    logic [3:0] report, evaluating;  // Bit n: a report arrived n clocks ago.
    logic [2:0] toggle;
    logic busy, had_request, pending, was_denied, has_txop, is_due, is_overdue, is_clear;

    wire is_sending = !own_samples[17];
    wire is_within_difs = is_sending || own_samples[9];
    wire is_idle = !busy && !is_sending;

    always_ff @(posedge clk) begin
        lfsr <= {lfsr[14:0], ^(lfsr & 16'hb400)};
        toggle <= {toggle[1:0], sideband[63]};
        report <= {report[2:0], toggle[2] != toggle[1]};
        evaluating <= {evaluating[2:0], toggle[2] != toggle[1] && pending};
        turnaround_ticks <= 18'(turnaround) * 18'(ticks_per_sample);
        silent_clocks <= report[0] || !pending ? '0 : silent_clocks + 1'b1;
        {deferred, expired, timed_out} <= '0;

        if (report[0]) {busy, earliest_time} <=
            {sideband[62], sideband[61:0] + 62'(turnaround_ticks)};
        if (report[1]) begin
            lateness <= earliest_time - start_time[61:0];
            idle_reports <= !is_idle ? '0 : idle_reports == SLOT_END ? DIFS_END
                : idle_reports + 1'b1;
            if (is_idle && idle_reports == SLOT_END && backoff_slots != 0)
                backoff_slots <= backoff_slots - 1'b1;
        end
        if (report[2]) begin
            is_due <= !has_time || !lateness[61];
            is_overdue <= has_time && (lateness[60:32] != 0 || lateness[31:0] >= max_deferral);
            is_clear <= is_idle && (has_txop && timed || idle_reports >= DIFS_END
                && backoff_slots == 0);
        end
        own_samples <= own_samples + (report[3] && is_within_difs
            ? (sample_sent ? 18'(1 - REPORT_SAMPLES) : 18'(0 - REPORT_SAMPLES)) : 18'(sample_sent));
        if (!is_within_difs) has_txop <= 0;

        if (evaluating[3] && pending && is_due) begin
            if (!has_time || was_denied && is_clear) start_time <= 64'(earliest_time);
            has_time <= 1;
            if (is_clear) begin
                {pending, granted, deferred, has_txop} <= {2'b01, was_denied, 1'b1};
                own_samples <= 18'(turnaround);
            end else begin
                {pending, expired, was_denied, has_txop} <= {!is_overdue, is_overdue, 2'b10};
                if (!was_denied && backoff_slots == 0)
                    backoff_slots <= lfsr[9:0] & contention_window;
            end
        end
        if (silent_clocks[16] && pending) {pending, expired, timed_out} <= 3'b011;
        if (pending && !enabled) {pending, granted, own_samples} <= {2'b01, 18'(turnaround)};
        had_request <= request_valid;
        if (!had_request) {pending, start_time, has_time} <= {1'b1, ticks, timed};
        if (!request_valid) {pending, granted, was_denied, expired, timed_out} <= '0;
        if (rst) begin
            {lfsr, own_samples} <= {16'd1, -18'sd1024};
            {idle_reports, backoff_slots, has_txop, report} <= '0;
        end
    end
endmodule

`default_nettype wire

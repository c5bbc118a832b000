// SPDX-License-Identifier: GPL-3.0-or-later
// Clocks a Verilated module that has the ports of a core's unit module (fpga/templates).
// agilephy/offload/simulation.py calls it through ctypes, which releases the GIL.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <vector>

#include "Vtop.h"

namespace {

constexpr int kResetCycles = 32;
constexpr int kAcknowledgeCycles = 10000;
constexpr int kDeadlineCheckCycles = 1024;  // Reading the wall clock costs more than a tick.
constexpr std::size_t kMaxSidebandChanges = 1 << 16;  // Bounds the memory if nothing pops them.
constexpr std::int64_t kNoTime = -1;
constexpr std::chrono::milliseconds kTimeSlice{100};  // Bounds the latency of Ctrl-C.

enum RunResult { kDone, kPaused, kIdle, kStalled };

struct Word {
    std::uint64_t data;
    std::int64_t time;
    std::int64_t cycle;
    bool last;
};

/// A sideband port has `value` from `cycle` on.
struct SidebandChange {
    std::int64_t cycle;
    std::uint64_t value;
};

struct Status {
    std::int64_t cycle;
    std::int64_t complete_words;    // Output words up to and including the latest tlast.
    std::int64_t sent_words;        // Input words that the module has accepted.
    std::int64_t max_input_delay;   // Maximum cycles from a word's due cycle to its transfer.
    std::int64_t hold_violations;   // Output words that changed or lost tvalid while stalled.
    std::int64_t sideband_changes;  // Changes of the sideband output that have not been popped.
};

struct SingleThreadContext : VerilatedContext {
    SingleThreadContext() { threads(1); }
};

struct Harness {
    SingleThreadContext context;
    Vtop top{&context};
    Status status{};
    std::vector<Word> input, output;
    std::int64_t packet_count = 0, idle_cycles = 0, input_interval = 0, due_cycle = 0;
    std::uint64_t random_state = 0;
    double gap_probability = 0, stall_probability = 0;
    bool input_valid = false, output_stalled = false;
    Word stalled_word{};
    std::deque<SidebandChange> input_changes, output_changes;
    std::uint64_t sideband_value = 0;  // Of the output, in the previous cycle.

    bool has_pending_input() const {
        return status.sent_words < static_cast<std::int64_t>(input.size());
    }

    std::uint64_t next_random() {  // SplitMix64.
        std::uint64_t z = random_state += 0x9e3779b97f4a7c15;
        z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
        z = (z ^ z >> 27) * 0x94d049bb133111eb;
        return z ^ z >> 31;
    }

    bool draw_bernoulli(double probability) {
        return probability > 0 && (next_random() >> 11) * 0x1p-53 < probability;
    }

    void drive_inputs() {
        input_valid = input_valid || (has_pending_input() && status.cycle >= due_cycle &&
                                      !draw_bernoulli(gap_probability));
        top.s_axis_tvalid = input_valid;
        if (input_valid) {
            const Word& word = input[status.sent_words];
            top.s_axis_tdata = word.data;
            top.s_axis_tlast = word.last;
            top.s_axis_ttime = word.time;
            top.s_axis_thas_time = word.time != kNoTime;
        } else if (gap_probability >
                   0) {  // Random data, which a correct core ignores while tvalid is low.
            top.s_axis_tdata = top.s_axis_ttime = next_random();
            top.s_axis_tlast = top.s_axis_thas_time = top.s_axis_tdata >> 63;
        }
        top.m_axis_tready = !draw_bernoulli(stall_probability);
        for (; !input_changes.empty() && input_changes[0].cycle <= status.cycle;
             input_changes.pop_front())
            top.sideband_in = input_changes[0].value;
    }

    void sample_outputs() {
        ++idle_cycles;
        if (top.sideband_out != sideband_value) {
            sideband_value = top.sideband_out;
            if (output_changes.size() == kMaxSidebandChanges) output_changes.pop_front();
            output_changes.push_back({status.cycle, sideband_value});
            status.sideband_changes = output_changes.size();
        }
        if (input_valid && top.s_axis_tready) {
            input[status.sent_words++].cycle = status.cycle;
            if (input_interval)
                status.max_input_delay = std::max(status.max_input_delay, status.cycle - due_cycle);
            due_cycle += input_interval;
            input_valid = false;
            idle_cycles = 0;
        }
        const Word word{
            top.m_axis_tdata,
            top.m_axis_thas_time ? static_cast<std::int64_t>(top.m_axis_ttime) : kNoTime,
            status.cycle, top.m_axis_tlast != 0};
        if (output_stalled && !top.core_rst) {
            status.hold_violations += !top.m_axis_tvalid || word.data != stalled_word.data ||
                                      word.last != stalled_word.last ||
                                      word.time != stalled_word.time;
        }
        output_stalled = top.m_axis_tvalid && !top.m_axis_tready;
        stalled_word = word;
        if (top.m_axis_tvalid && top.m_axis_tready) {
            output.push_back(word);
            packet_count += word.last;
            if (word.last) status.complete_words = output.size();
            idle_cycles = 0;
        }
    }

    void tick() {
        drive_inputs();
        top.clk = 0;
        top.eval();
        sample_outputs();
        top.clk = 1;
        top.eval();
        ++status.cycle;
    }

    /// Ticks until `finished()` or for kTimeSlice of wall time. Returns whether it finished.
    template <typename Condition>
    bool tick_until(Condition finished) {
        const auto deadline = std::chrono::steady_clock::now() + kTimeSlice;
        while (!finished()) {
            tick();
            if (status.cycle % kDeadlineCheckCycles == 0 &&
                std::chrono::steady_clock::now() > deadline)
                return false;
        }
        return true;
    }

    /// Returns whether the access was acknowledged.
    bool access_register(bool write, std::uint32_t word_address, std::uint32_t value) {
        top.ctrlport_req_wr = write;
        top.ctrlport_req_rd = !write;
        top.ctrlport_req_addr = word_address * 4 & 0xfffff;
        top.ctrlport_req_data = value;
        tick();
        top.ctrlport_req_wr = top.ctrlport_req_rd = 0;
        for (int i = 0; i < kAcknowledgeCycles && !top.ctrlport_resp_ack; ++i) tick();
        return top.ctrlport_resp_ack;
    }
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

/// Drops the words that are queued in either direction.
void harness_clear_queues(Harness* harness) {
    harness->input.clear();
    harness->output.clear();
    harness->status.sent_words = harness->status.complete_words = harness->packet_count = 0;
    harness->input_valid = false;
}

Harness* harness_create() {
    auto* harness = new Harness;
    for (int i = 0; i < 2 * kResetCycles; ++i) {
        harness->top.rst = i < kResetCycles;
        harness->tick();
    }
    while (harness->top.core_rst) harness->tick();
    harness_clear_queues(harness);
    harness->status = {};
    harness->output_changes.clear();
    harness->sideband_value = 0;
    return harness;
}

void harness_destroy(Harness* harness) {
    Verilated::threadContextp(&harness->context);  // Verilator's destructors look for it there.
    delete harness;
}

Status* harness_get_status(Harness* harness) { return &harness->status; }

void harness_set_backpressure(Harness* harness, std::uint32_t seed, double gap_probability,
                              double stall_probability) {
    harness->random_state = seed;
    harness->gap_probability = gap_probability;
    harness->stall_probability = stall_probability;
    harness->idle_cycles = 0;
}

void harness_set_input_interval(Harness* harness, std::int64_t cycles) {
    harness->input_interval = cycles;
    harness->due_cycle = harness->status.cycle;
    harness->status.max_input_delay = 0;
}

void harness_send(Harness* harness, const Word* words, std::int64_t count) {
    if (!harness->has_pending_input()) {
        harness->input.clear();
        harness->status.sent_words = 0;
        harness->due_cycle = std::max(harness->due_cycle, harness->status.cycle);
    }
    harness->input.insert(harness->input.end(), words, words + count);
    harness->idle_cycles = 0;
}

RunResult harness_run_to(Harness* harness, std::int64_t cycle) {
    return harness->tick_until([&] { return harness->status.cycle >= cycle; }) ? kDone : kPaused;
}

/// Runs until all input is accepted and `packet_count` packets are output, or no word has been
/// transferred for `timeout_cycles`.
RunResult harness_wait_for_packets(Harness* harness, std::int64_t packet_count,
                                   std::int64_t timeout_cycles) {
    const auto done = [&] {
        return !harness->has_pending_input() && harness->packet_count >= packet_count;
    };
    if (!harness->tick_until([&] { return done() || harness->idle_cycles > timeout_cycles; }))
        return kPaused;
    harness->idle_cycles = 0;
    return done() ? kDone : harness->has_pending_input() ? kStalled : kIdle;
}

/// Moves the complete packets to `words`, whose length is `complete_words`.
void harness_pop_packets(Harness* harness, Word* words) {
    const auto end = harness->output.begin() + harness->status.complete_words;
    std::copy(harness->output.begin(), end, words);
    harness->output.erase(harness->output.begin(), end);
    harness->status.complete_words = harness->packet_count = 0;
}

/// Writes each input word's transfer cycle to `cycles`, whose length is `sent_words`.
void harness_get_sent_cycles(Harness* harness, std::int64_t* cycles) {
    for (std::int64_t i = 0; i < harness->status.sent_words; ++i)
        cycles[i] = harness->input[i].cycle;
}

/// Queues `count` changes of the sideband input, in order of their cycles.
void harness_drive_sideband(Harness* harness, const SidebandChange* changes, std::int64_t count) {
    harness->input_changes.insert(harness->input_changes.end(), changes, changes + count);
}

/// Moves the sideband output's changes to `changes`, whose length is `sideband_changes`.
void harness_pop_sideband_changes(Harness* harness, SidebandChange* changes) {
    std::copy(harness->output_changes.begin(), harness->output_changes.end(), changes);
    harness->output_changes.clear();
    harness->status.sideband_changes = 0;
}

bool harness_poke(Harness* harness, std::uint32_t address, const std::uint32_t* values,
                  std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) {
        if (!harness->access_register(true, address + i, values[i])) return false;
    }
    harness->idle_cycles = 0;
    return true;
}

/// Returns -1 if the read was not acknowledged.
std::int64_t harness_peek(Harness* harness, std::uint32_t address) {
    return harness->access_register(false, address, 0)
               ? std::int64_t{harness->top.ctrlport_resp_data}
               : -1;
}

}  // extern "C"
#pragma GCC visibility pop

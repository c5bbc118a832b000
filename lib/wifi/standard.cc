// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/standard.h"

#include <bitset>
#include <sstream>
#include <stdexcept>
#include <string_view>

namespace agilephy::wifi {
namespace {

Rate make_rate(int mbps, std::uint8_t signal_bits, std::size_t n_bpsc, CodeRate code_rate,
               float threshold_snr_db) {
    constexpr std::size_t kInterleaverColumns = 16;
    const std::size_t n_cbps = kDataCarrierCount * n_bpsc;
    const std::string_view mask = get_puncturing_mask(code_rate);
    Rate rate{
        mbps, signal_bits, n_bpsc, code_rate, count_data_bits(n_cbps, code_rate), threshold_snr_db,
        {}};
    for (std::size_t index = 0, k = 0; k < n_cbps; ++index) {
        if (mask[index % mask.size()] == '0') continue;
        rate.coded_bit_index[interleave_bit(k++, n_cbps, n_bpsc, kInterleaverColumns)] =
            static_cast<std::uint16_t>(index);
    }
    return rate;
}

constexpr unsigned step_scrambler(unsigned& state) {
    const unsigned bit = (state >> 6 ^ state >> 3) & 1;
    state = (state << 1 | bit) & 127;
    return bit;
}

/// One period of octets for each key, padded by one octet to a multiple of the vector size.
using ScramblerSequences = std::array<std::array<std::uint8_t, kScramblerPeriod + 1>, 128>;

ScramblerSequences make_scrambler_sequences() {
    ScramblerSequences sequences{};
    for (unsigned initial = 0; initial < 128; ++initial) {
        unsigned state = initial;
        for (auto& octet : sequences[compute_scrambler_key(initial)]) {
            for (int bit = 0; bit < 8; ++bit) octet |= step_scrambler(state) << bit;
        }
    }
    return sequences;
}

constexpr auto kPilotPolarity = [] {
    std::array<bool, kScramblerPeriod> inverted{};
    unsigned state = 127;
    for (bool& bit : inverted) bit = step_scrambler(state);
    return inverted;
}();

constexpr unsigned kLengthShift = 5, kParityShift = 17;

unsigned compute_parity(std::uint32_t bits) {
    return std::bitset<kParityShift + 1>(bits).count() & 1;
}

}  // namespace

const std::array<Rate, 8>& get_rates() {
    static const std::array<Rate, 8> table{make_rate(6, 0b1011, 1, CodeRate::k1_2, -0.3f),
                                           make_rate(9, 0b1111, 1, CodeRate::k3_4, 2.2f),
                                           make_rate(12, 0b1010, 2, CodeRate::k1_2, 2.8f),
                                           make_rate(18, 0b1110, 2, CodeRate::k3_4, 5.3f),
                                           make_rate(24, 0b1001, 4, CodeRate::k1_2, 8.1f),
                                           make_rate(36, 0b1101, 4, CodeRate::k3_4, 11.5f),
                                           make_rate(48, 0b1000, 6, CodeRate::k2_3, 15.6f),
                                           make_rate(54, 0b1100, 6, CodeRate::k3_4, 17.1f)};
    return table;
}

void check_bandwidth(double bandwidth_mhz) {
    if (bandwidth_mhz != 20 && bandwidth_mhz != 10 && bandwidth_mhz != 5) {
        std::ostringstream message;
        message << "the bandwidth must be 20, 10 or 5 MHz, got " << bandwidth_mhz;
        throw std::invalid_argument(message.str());
    }
}

const Rate& find_rate(double mbps, double bandwidth_mhz) {
    check_bandwidth(bandwidth_mhz);
    for (const Rate& rate : get_rates()) {
        if (rate.mbps * bandwidth_mhz / 20 == mbps) return rate;
    }
    std::ostringstream message;
    message << "the rate in a " << bandwidth_mhz << " MHz channel must be one of";
    for (const Rate& rate : get_rates()) message << ' ' << rate.mbps * bandwidth_mhz / 20;
    message << " Mb/s, got " << mbps;
    throw std::invalid_argument(message.str());
}

std::uint32_t pack_signal(const SignalField& header) {
    const auto bits =
        static_cast<std::uint32_t>(header.rate->signal_bits | header.octets << kLengthShift);
    return bits | compute_parity(bits) << kParityShift;
}

SignalField parse_signal(std::uint32_t bits) {
    const std::size_t octets = bits >> kLengthShift & kMaxPsduOctets;
    if (octets == 0 || compute_parity(bits)) return {};
    for (const Rate& rate : get_rates()) {
        if (rate.signal_bits == (bits & 15)) return {&rate, octets};
    }
    return {};
}

std::uint8_t compute_scrambler_key(unsigned initial_state) {
    unsigned key = 0;
    for (int bit = 0; bit < 7; ++bit) key |= step_scrambler(initial_state) << bit;
    return static_cast<std::uint8_t>(key);
}

void scramble(std::uint8_t key, std::uint8_t* __restrict octets, std::size_t n) {
    static const ScramblerSequences sequences = make_scrambler_sequences();
    const std::uint8_t* __restrict sequence = sequences[key & 127].data();
    for (std::size_t offset = 0; offset < n; offset += kScramblerPeriod) {
        const std::size_t count = std::min(kScramblerPeriod, n - offset);
        for (std::size_t i = 0; i < count; ++i) octets[offset + i] ^= sequence[i];
    }
}

bool is_pilot_inverted(std::size_t symbol) { return kPilotPolarity[symbol % kScramblerPeriod]; }

}  // namespace agilephy::wifi

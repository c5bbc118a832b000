// SPDX-License-Identifier: GPL-3.0-or-later
// Constants and tables of the OFDM PHY (IEEE 802.11-2020, clause 17).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "simd/lanes.h"
#include "wifi/ppdu/mcs.h"

namespace agilephy::wifi {

constexpr std::size_t kSampleNs = 50;  ///< The sample period in 20 MHz.
constexpr std::size_t kFftSize = 64;
constexpr std::size_t kGuardSamples = 16;
constexpr std::size_t kSymbolSamples = kFftSize + kGuardSamples;
constexpr std::size_t kStfPeriod = 16;
constexpr std::size_t kStfSamples = 160;
constexpr std::size_t kLtfGuardSamples = 32;
constexpr std::size_t kPreambleSamples = 320;
constexpr std::size_t kCarrierCount = 52;
constexpr std::size_t kDataCarrierCount = 48;
constexpr std::size_t kServiceOctets = 2;
constexpr std::size_t kTailBits = 6;
constexpr std::size_t kSignalOctets = 3;
constexpr std::size_t kFcsOctets = 4;
constexpr std::size_t kMaxPsduOctets = 4095;
constexpr std::size_t kScramblerPeriod = 127;

/// Maps a carrier index (0 to 51, in ascending frequency) to its subcarrier number (-26 to 26).
constexpr int get_subcarrier_number(std::size_t carrier) {
    return static_cast<int>(carrier) - (carrier < kCarrierCount / 2 ? 26 : 25);
}
constexpr std::size_t get_fft_bin(std::size_t carrier) {
    return static_cast<std::size_t>(get_subcarrier_number(carrier) + 64) % kFftSize;
}

constexpr std::array<std::uint8_t, 4> kPilotCarriers{5, 19, 32, 46};
constexpr std::array<float, 4> kPilotValues{1, 1, 1, -1};
constexpr std::array<std::uint8_t, kDataCarrierCount> kDataCarriers = [] {
    std::array<std::uint8_t, kDataCarrierCount> carriers{};
    for (std::size_t carrier = 0, pilots = 0; carrier < kCarrierCount; ++carrier) {
        if (pilots < 4 && carrier == kPilotCarriers[pilots]) {
            ++pilots;
        } else {
            carriers[carrier - pilots] = static_cast<std::uint8_t>(carrier);
        }
    }
    return carriers;
}();

/// Equation 17-8.
constexpr std::array<float, kCarrierCount> kLtfValues{
    1, 1,  -1, -1, 1, 1,  -1, 1,  -1, 1,  1,  1,  1,  1,  1, -1, -1, 1,  1, -1, 1, -1, 1, 1, 1, 1,
    1, -1, -1, 1,  1, -1, 1,  -1, 1,  -1, -1, -1, -1, -1, 1, 1,  -1, -1, 1, -1, 1, -1, 1, 1, 1, 1};

/// A row of Table 17-4.
struct Rate {
    int mbps;                  ///< In a 20 MHz channel.
    std::uint8_t signal_bits;  ///< R1 to R4, R1 lowest.
    std::size_t n_bpsc;
    CodeRate code_rate;
    std::size_t n_dbps;
    float threshold_snr_db;  ///< The SNR at which an ideal receiver has 10% PER.
    /// For each bit of each data carrier, its index in the symbol's unpunctured stream
    /// A0 B0 A1 B1 ...: puncturing (17.3.5.6) and interleaving (17.3.5.7) in one table.
    std::array<std::uint16_t, 6 * kDataCarrierCount> coded_bit_index;
};

/// The position of bit k of a symbol's n_cbps after the BCC interleaver with n_col columns
/// (17.3.5.7, 19.3.11.8.3).
constexpr std::size_t interleave_bit(std::size_t k, std::size_t n_cbps, std::size_t n_bpsc,
                                     std::size_t n_col) {
    const std::size_t s = std::max<std::size_t>(n_bpsc / 2, 1),
                      i = n_cbps / n_col * (k % n_col) + k / n_col;
    return s * (i / s) + (i + n_cbps - n_col * i / n_cbps) % s;
}

const std::array<Rate, 8>& get_rates();
inline const Rate& get_signal_rate() { return get_rates()[0]; }

/// \throws std::invalid_argument unless the channel is 20, 10 or 5 MHz wide.
void check_bandwidth(double bandwidth_mhz);

/// Returns the rate whose bit rate is `mbps` in a channel of `bandwidth_mhz`.
/// \throws std::invalid_argument, listing the valid values.
const Rate& find_rate(double mbps, double bandwidth_mhz);

/// The content of the SIGNAL field.
struct SignalField {
    const Rate* rate = nullptr;
    std::size_t octets = 0;

    std::size_t count_symbols() const {
        return (8 * (kServiceOctets + octets) + kTailBits + rate->n_dbps - 1) / rate->n_dbps;
    }
    /// The PPDU length in samples, excluding the one sample that windowing adds.
    std::size_t count_samples() const {
        return kPreambleSamples + kSymbolSamples * (1 + count_symbols());
    }
};

/// Returns the SIGNAL bits (17.3.4), with the first transmitted bit in the LSB.
std::uint32_t pack_signal(const SignalField& header);
/// Parses the SIGNAL bits. The result's `rate` is null if RATE, LENGTH or parity is invalid.
SignalField parse_signal(std::uint32_t bits);

/// Returns the key of a scrambling sequence: its first seven bits, which start the SERVICE field.
std::uint8_t compute_scrambler_key(unsigned initial_state);
/// XORs the sequence onto n octets, in place.
void scramble(std::uint8_t key, std::uint8_t* octets, std::size_t n);

/// Whether the pilots of a symbol are negated (17.3.5.10); the SIGNAL symbol is number 0.
bool is_pilot_inverted(std::size_t symbol);

/// Whether the last four octets are the CRC-32 of the others (9.2.4.8).
bool is_fcs_valid(const std::uint8_t* psdu, std::size_t n);

}  // namespace agilephy::wifi

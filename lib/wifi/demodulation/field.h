// SPDX-License-Identifier: GPL-3.0-or-later
// The description of a run of OFDM symbols, which is all that the demodulator knows of a format.
#pragma once

#include <vector>

#include "wifi/antennas.h"
#include "wifi/demodulation/smoother.h"
#include "wifi/fft.h"
#include "wifi/ppdu/header.h"

namespace agilephy::wifi {

/// The carriers of a field. They are symmetric about DC, and contiguous on each side of it.
struct FieldLayout {
    FftPlan fft;
    std::vector<std::uint16_t> data_carriers, pilot_carriers;
    std::vector<Sample> rotation;  ///< The tone rotation of each carrier.
    GainSmoother smoother;
    bool has_shared_pilots;        ///< All space-time streams send the same pilot values.
    std::size_t pilot_period = 0;  ///< In symbols.
    /// [space-time stream][pilot][pilot_period + kLanes], polarity included.
    std::vector<float> pilot_values;

    std::size_t count_carriers() const { return fft.get_subcarriers().size(); }
    const float* get_pilot_values(std::size_t stream, std::size_t pilot) const {
        return &pilot_values[(stream * pilot_carriers.size() + pilot) * (pilot_period + kLanes)];
    }
};

/// The 52 carriers of clause 17. Index 0 of the pilot sequence is L-SIG.
const FieldLayout& get_non_ht_layout();
/// The 56 carriers of HE-SIG-A. Index 0 of the pilot sequence is L-SIG.
const FieldLayout& get_he_signal_layout();
/// The layout of a DATA field in a stream of `stream_mhz` >= header.bandwidth_mhz MS/s. Index 0 of
/// the pilot sequence is the first data symbol. The result is cached.
const FieldLayout& get_data_layout(const PpduHeader& header, std::size_t stream_mhz);

/// The LLRs of each BCC encoder. LDPC uses only the first buffer.
using LlrBuffers = std::array<std::int8_t*, 2>;

/// The correspondence between constellation points and coded bits.
struct BitMapping {
    const std::uint16_t* bit_map;  ///< See BitMap.
    std::size_t n_bpscs;
    std::size_t llrs_per_symbol;  ///< Over all encoders, with the punctured bits of BCC.
    std::size_t n_ss = 1;
    std::size_t n_es = 1;
    bool dcm = false;

    /// Returns the LLRs `symbols` symbols after `llrs`.
    LlrBuffers advance(LlrBuffers llrs, std::size_t symbols) const {
        for (std::size_t i = 0; i < n_es; ++i) llrs[i] += symbols * (llrs_per_symbol / n_es);
        return llrs;
    }
};

/// Equally spaced symbols that share one channel estimate.
struct Field {
    const FieldLayout* layout;
    BitMapping mapping;
    std::size_t symbols;
    std::size_t first_symbol;    ///< The first symbol's index in the pilot sequence.
    std::size_t symbol_samples;  ///< With the guard interval.
    double symbol_duration;      ///< In units of 4 us.
    std::ptrdiff_t offset;       ///< The first FFT window's offset in the waveform.
    /// The offset of the FFT window to which the channel estimate's phase refers.
    std::ptrdiff_t reference_offset;
    double start_time;  ///< The first symbol's delay from the training's midpoint, in symbols.
    /// FFT windows follow the sample clock's drift by at most this many samples.
    std::ptrdiff_t max_window_shift = 0;
    /// The offset past the PPDU's last sample, which a shifted FFT window must not read beyond.
    std::ptrdiff_t end_offset = PTRDIFF_MAX;
    /// If not null, the fraction of each FFT window that was blanked, [batch].
    const Row* blanked_fractions = nullptr;

    float get_blanked_fraction(std::size_t symbol) const {
        return blanked_fractions ? blanked_fractions[symbol / kLanes][symbol % kLanes] : 0;
    }
};

/// Samples, and the corrections that the preamble gave.
struct Waveform {
    SampleView samples;
    PerAntenna<Sample> dc;
    float gain;
    double cfo_turns;  ///< Per sample. It includes the channel's offset in a wider stream.
    float snr = 1;     ///< Of the preamble, which determines the accuracy of `cfo_turns`.
};

}  // namespace agilephy::wifi

// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/transmitter.h"

#include <stdexcept>
#include <string>

#include "wifi/encoder.h"
#include "wifi/modulator.h"
#include "wifi/ppdu/ampdu.h"

namespace agilephy::wifi {
namespace {

std::uint8_t make_scrambler_key(long scrambler_state) {
    if (scrambler_state < 1 || scrambler_state > 127) {
        throw std::invalid_argument("the scrambler state must be 1 to 127, got " +
                                    std::to_string(scrambler_state));
    }
    return compute_scrambler_key(static_cast<unsigned>(scrambler_state));
}

/// Writes n_sym symbols of the encoder's field on the legacy carriers.
/// \param qbpsk_mask  Bit i rotates the data carriers of symbol i by 90 degrees.
void write_legacy_symbols(Modulator& modulator, const Encoder& encoder, std::size_t n_sym,
                          unsigned qbpsk_mask = 0) {
    const CarrierLayout& layout = modulator.get_layout();
    ComplexRow* const batch = modulator.get_batch();
    for (std::size_t row = 0; row < count_rows(n_sym); ++row) {
        const std::size_t first = row * kLanes, n = count_active_lanes(row, n_sym);
        encoder.map_legacy_symbols(first, n, batch);
        for (std::size_t lane = 0; qbpsk_mask >> lane; ++lane) {
            if (!(qbpsk_mask >> lane & 1)) continue;
            for (const std::size_t c : kDataCarriers)
                std::swap(batch[c].re[lane], batch[c].im[lane]);
        }
        for (std::size_t c = kCarrierCount; c < layout.subcarriers.size(); ++c)
            batch[c] = batch[c - kCarrierCount];
        modulator.write_symbols(n, 800);
    }
}

/// Writes the STF of the given duration, which has the same carriers in every format.
void write_stf(Modulator& modulator, std::size_t duration_ns) {
    const auto& subcarriers = modulator.get_layout().subcarriers;
    const float amplitude = std::sqrt(static_cast<float>(subcarriers.size()) /
                                      (12 * modulator.get_bandwidth_mhz() / 20));
    modulator.write_training(0, duration_ns, [&](std::size_t carrier) {
        return amplitude * get_stf_value(subcarriers[carrier], modulator.get_bandwidth_mhz());
    });
}

void write_legacy_training(Modulator& modulator) {
    write_stf(modulator, 8000);
    modulator.write_training(
        1600, 8000, [&](std::size_t carrier) { return modulator.get_layout().ltf[carrier]; });
}

/// Writes the second STF, the LTFs and, in VHT, the encoder's VHT-SIG-B.
void write_mimo_preamble(Modulator& modulator, const Encoder& encoder, const PpduHeader& header,
                         std::size_t stream) {
    const CarrierLayout& layout = modulator.get_layout();
    const auto& pilots = layout.pilot_carriers;
    write_stf(modulator, 4000);
    for (std::size_t symbol = 0; symbol < header.n_ltf; ++symbol) {
        modulator.write_training(800, 4000, [&](std::size_t carrier) {
            const bool is_pilot = std::binary_search(pilots.begin(), pilots.end(), carrier);
            return layout.ltf[carrier] * get_ltf_sign(header.format, stream, symbol, is_pilot);
        });
    }
    if (header.format != Format::kVht) return;
    encoder.map_symbols(0, 1, 0, layout.data_carriers.data(), modulator.get_batch());
    for (std::size_t p = 0; p < pilots.size(); ++p) {
        modulator.get_batch()[pilots[p]] = {{get_vht_sig_b_pilot_value(p)}, {}};
    }
    modulator.write_symbols(1, 800);
}

void write_data_symbols(Modulator& modulator, const Encoder& encoder, const PpduHeader& header,
                        std::size_t stream) {
    const CarrierLayout& layout = modulator.get_layout();
    for (std::size_t row = 0; row < count_rows(header.n_sym); ++row) {
        const std::size_t first = row * kLanes, n = count_active_lanes(row, header.n_sym);
        encoder.map_symbols(first, n, stream, layout.data_carriers.data(), modulator.get_batch());
        for (std::size_t p = 0; p < layout.pilot_carriers.size(); ++p) {
            ComplexRow& pilot = modulator.get_batch()[layout.pilot_carriers[p]] = {};
            for (std::size_t lane = 0; lane < n; ++lane)
                pilot.re[lane] = get_pilot_value(header, stream, first + lane, p);
        }
        modulator.write_symbols(n, header.guard_interval_ns);
    }
}

std::size_t convert_padding_to_samples(const char* name, double duration_us, double bandwidth_mhz) {
    if (!(duration_us >= 0 && duration_us <= Transmitter::kMaxPadUs)) {
        throw std::invalid_argument(std::string(name) + " must be 0 to 1000000 us, got " +
                                    std::to_string(duration_us));
    }
    return static_cast<std::size_t>(std::lround(duration_us * bandwidth_mhz));
}

}  // namespace

const std::array<Sample, kPreambleSamples>& get_preamble() {
    static const auto preamble = [] {
        std::array<Sample, kPreambleSamples> samples;
        Modulator modulator(Format::kNonHt, 20, 0, 1, samples.data());
        write_legacy_training(modulator);
        return samples;
    }();
    return preamble;
}

Transmitter::Transmitter(const TransmitOptions& options)
    : bandwidth_mhz_(options.bandwidth_mhz), gain_(static_cast<float>(options.gain)) {
    if (bandwidth_mhz_ != 40 && bandwidth_mhz_ != 80) check_bandwidth(bandwidth_mhz_);
    if (!(gain_ > 0 && std::isfinite(gain_))) {
        throw std::invalid_argument("the gain must be a positive factor, got " +
                                    std::to_string(options.gain));
    }
    pad_before_samples_ = convert_padding_to_samples("the padding before a frame",
                                                     options.pad_before_us, bandwidth_mhz_);
    pad_after_samples_ = convert_padding_to_samples("the padding after a frame",
                                                    options.pad_after_us, bandwidth_mhz_);
}

SignalField Transmitter::make_header(std::size_t octets, double rate_mbps) const {
    if (octets < 1 || octets > kMaxPsduOctets) {
        throw std::invalid_argument("a PSDU must be 1 to 4095 bytes, got " +
                                    std::to_string(octets));
    }
    return {&find_rate(rate_mbps, bandwidth_mhz_), octets};
}

void Transmitter::modulate(const SignalField& header, const std::uint8_t* psdu,
                           long scrambler_state, Sample* burst) const {
    const std::uint8_t scrambler_key = make_scrambler_key(scrambler_state);
    Sample* const out = std::fill_n(burst, pad_before_samples_, Sample{});
    const auto& training = get_preamble();
    for (std::size_t t = 0; t < kPreambleSamples; ++t) out[t] = gain_ * training[t];
    Modulator modulator(Format::kNonHt, 20, 0, gain_, out + kPreambleSamples);
    Encoder encoder;
    encoder.set_signal(pack_signal(header));
    write_legacy_symbols(modulator, encoder, 1);
    const std::size_t n_sym = header.count_symbols(), end = header.count_samples();
    encoder.set_data(header, psdu, scrambler_key);
    write_legacy_symbols(modulator, encoder, n_sym);
    std::fill_n(out + end, 1 + pad_after_samples_, Sample{});

    // Windowing (17.3.2.5): a boundary sample is the mean of the periodic extensions of both parts.
    const auto window_boundary = [&](std::size_t t) {
        out[t] = 0.5f * (out[t] + out[t - kFftSize]);
    };
    out[0] *= 0.5f;
    window_boundary(kStfSamples);
    for (std::size_t t = kPreambleSamples; t <= end; t += kSymbolSamples) window_boundary(t);
}

void Transmitter::modulate(const PpduHeader& header, const MpduList& mpdus, long scrambler_state,
                           Sample* const* bursts) const {
    const std::uint8_t scrambler_key = make_scrambler_key(scrambler_state);
    const bool is_vht = header.format == Format::kVht;
    Encoder signal_encoder, sig_b_encoder, data_encoder;
    signal_encoder.set_signal(pack_signal({&get_signal_rate(), header.lsig_length}),
                              is_vht ? pack_vht_sig_a(header) : pack_ht_sig(header));
    std::uint8_t* const service = data_encoder.reserve_data(header.n_sym, header.n_dbps);
    if (is_vht) {
        const VhtSigB sig_b =
            pack_vht_sig_b(count_ampdu_octets(header.format, mpdus), header.bandwidth_mhz);
        sig_b_encoder.set_vht_sig_b(sig_b, header.bandwidth_mhz);
        service[1] = sig_b.crc;
    }
    write_psdu(header, mpdus, service + kServiceOctets);
    data_encoder.encode_data(header, scrambler_key);

    // Direct mapping: each stream has a chain of its own, with an equal share of the power.
    const float gain = gain_ / std::sqrt(static_cast<float>(header.n_ss));
    for (std::size_t chain = 0; chain < header.n_ss; ++chain) {
        Modulator modulator(Format::kNonHt, header.bandwidth_mhz, kLegacyCyclicShiftNs[chain], gain,
                            std::fill_n(bursts[chain], pad_before_samples_, Sample{}));
        write_legacy_training(modulator);
        write_legacy_symbols(modulator, signal_encoder, 3, is_vht ? 0b100 : 0b110);
        modulator.set_format(header.format, kCyclicShiftNs[chain]);
        write_mimo_preamble(modulator, sig_b_encoder, header, chain);
        write_data_symbols(modulator, data_encoder, header, chain);
        std::fill_n(modulator.get_end(), pad_after_samples_, Sample{});
    }
}

}  // namespace agilephy::wifi

// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/ppdu/carriers.h"

#include <string>

#include "wifi/standard.h"

namespace agilephy::wifi {
namespace {

// The signs of HE-LTF on the subcarriers that it uses, in ascending order (IEEE 802.11ax-2021,
// Equations 27-41 to 27-43).
constexpr std::string_view kHeLtf1x =
    "-++-+-++++--+++---+--++--+--+--++++++-----+---+--+--+-+-----";
constexpr std::string_view kHeLtf2x =
    "---++-+----+-+--++-+++++-+-+--++-+----+-+++--+-----+---+++--++-++-++-++--+-++++-+-"
    "++--+-----+-++--++-+----+-+++--+-----+-+";
constexpr std::string_view kHeLtf4x =
    "--+-+-+++-+++--+-----++----++-+-++++-+--++-++++--+---++++-++----+--++-+----+-+----"
    "--++-----+--+++-+++-+-+-----+++---+-+++-+-+-++-+++--+--+-+-+++-+++--+-----++------"
    "+-+----+-++--+----++-+++++++-++----+--++-+----+-+--++++--+++++-++---+---+-+-++";

/// The pilot patterns, which rotate by one position each symbol (Tables 19-19, 19-20 and 21-21).
/// One stream uses the first 4, 6 or 8 signs of kPilots.
constexpr std::string_view kPilots = "+++--+++";
constexpr std::string_view kTwoStreamHtPilots[2][2]{{"++--", "+--+"}, {"++----", "+++-++"}};

constexpr float parse_sign(char sign) { return sign == '+' ? 1 : -1; }

/// The signs of the HT or VHT LTF on its used subcarriers (Equations 21-36 to 21-38).
std::string make_ltf_signs(std::size_t bandwidth_mhz) {
    std::string legacy;
    for (const float value : kLtfValues) legacy += value > 0 ? '+' : '-';
    if (bandwidth_mhz == 20) return "++" + legacy + "--";
    const std::string subchannel = legacy.insert(kCarrierCount / 2, "+");
    if (bandwidth_mhz == 40) return subchannel + "---+" + "-++-" + subchannel;
    const std::string half = subchannel + "---++-+-++-" + subchannel;
    return half + "+-+-" + "+--+" + half;
}

int get_center_subcarrier(std::size_t subchannel, std::size_t bandwidth_mhz) {
    return 64 * static_cast<int>(subchannel) + 32 - 32 * static_cast<int>(bandwidth_mhz / 20);
}

void append_carrier(CarrierLayout& layout, std::size_t bandwidth_mhz, int subcarrier, bool is_pilot,
                    float ltf) {
    (is_pilot ? layout.pilot_carriers : layout.data_carriers)
        .push_back(static_cast<std::uint16_t>(layout.subcarriers.size()));
    layout.subcarriers.push_back(subcarrier);
    layout.ltf.push_back(ltf);
    // Equations 21-14 to 21-16.
    layout.rotation.push_back(bandwidth_mhz == 40 && subcarrier >= 0     ? Sample(0, 1)
                              : bandwidth_mhz == 80 && subcarrier >= -64 ? Sample(-1)
                                                                         : Sample(1));
}

CarrierLayout make_legacy_layout(std::size_t bandwidth_mhz) {
    CarrierLayout layout{};
    layout.fft_size = kFftSize * bandwidth_mhz / 20;
    for (std::size_t subchannel = 0; subchannel < bandwidth_mhz / 20; ++subchannel) {
        for (std::size_t c = 0; c < kCarrierCount; ++c) {
            append_carrier(
                layout, bandwidth_mhz,
                get_center_subcarrier(subchannel, bandwidth_mhz) + get_subcarrier_number(c),
                std::count(kPilotCarriers.begin(), kPilotCarriers.end(), c), kLtfValues[c]);
        }
    }
    return layout;
}

/// The layout uses the subcarriers +-first onwards, and has pilots at +-pilots.
CarrierLayout make_layout(std::size_t bandwidth_mhz, std::size_t fft_size, int first,
                          std::initializer_list<int> pilots, std::string_view ltf_signs) {
    CarrierLayout layout{};
    layout.fft_size = fft_size;
    const int last = first + static_cast<int>(ltf_signs.size() / 2) - 1;
    for (int k = -last; k <= last; ++k) {
        if (std::abs(k) < first) continue;
        append_carrier(layout, bandwidth_mhz, k,
                       std::count(pilots.begin(), pilots.end(), std::abs(k)),
                       parse_sign(ltf_signs[layout.subcarriers.size()]));
    }
    return layout;
}

std::vector<float> make_he_ltf(int subcarrier_step, std::string_view signs) {
    std::vector<float> values;
    std::size_t index = 0;
    for (const int k : get_carrier_layout(Format::kHe, 20).subcarriers) {
        values.push_back(k % subcarrier_step ? 0 : parse_sign(signs[index++]));
    }
    return values;
}

constexpr std::size_t count_pilots(std::size_t bandwidth_mhz) { return 4 + bandwidth_mhz / 40 * 2; }

}  // namespace

const CarrierLayout& get_carrier_layout(Format format, std::size_t bandwidth_mhz) {
    static const CarrierLayout layouts[]{
        make_legacy_layout(20),
        make_legacy_layout(40),
        make_legacy_layout(80),
        make_layout(20, 64, 1, {7, 21}, make_ltf_signs(20)),
        make_layout(40, 128, 2, {11, 25, 53}, make_ltf_signs(40)),
        make_layout(80, 256, 2, {11, 39, 75, 103}, make_ltf_signs(80)),
        make_layout(20, 256, 2, {22, 48, 90, 116}, kHeLtf4x)};
    return layouts[format == Format::kHe ? 6
                                         : (format == Format::kNonHt ? 0 : 3) + bandwidth_mhz / 40];
}

const std::vector<float>& get_he_ltf(std::size_t ltf_size) {
    static const std::vector<float> sequences[]{make_he_ltf(4, kHeLtf1x), make_he_ltf(2, kHeLtf2x),
                                                make_he_ltf(1, kHeLtf4x)};
    return sequences[ltf_size / 2];
}

Sample get_stf_value(int subcarrier, std::size_t bandwidth_mhz) {
    constexpr float kSigns[]{1, -1, 1, -1, -1, 1, 0, -1, -1, 1, 1, 1, 1};  // Equation 17-6.
    const int k = (subcarrier - get_center_subcarrier(0, bandwidth_mhz) + 32) % 64 - 32;
    if (k % 4 || std::abs(k) > 24) return 0;
    return kSigns[k / 4 + 6] * std::sqrt(0.5f) * Sample(1, 1);
}

float get_pilot_value(const PpduHeader& header, std::size_t stream, std::size_t symbol,
                      std::size_t pilot) {
    const bool is_ht = header.format == Format::kHt;
    const std::string_view pattern =
        is_ht && header.n_sts == 2     ? kTwoStreamHtPilots[header.bandwidth_mhz / 40][stream]
        : header.format == Format::kHe ? kPilots
                                       : kPilots.substr(0, count_pilots(header.bandwidth_mhz));
    // The polarity sequence starts at L-SIG, and advances with each SIG symbol.
    const float polarity = is_pilot_inverted(symbol + (is_ht ? 3 : 4)) ? -1 : 1;
    return polarity * parse_sign(pattern[(symbol + pilot) % pattern.size()]);
}

float get_vht_sig_b_pilot_value(std::size_t pilot) {
    return (is_pilot_inverted(3) ? -1 : 1) * parse_sign(kPilots[pilot]);
}

}  // namespace agilephy::wifi

// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/demodulation/field.h"

#include <tuple>

#include "wifi/cache.h"
#include "wifi/ppdu/carriers.h"

namespace agilephy::wifi {
namespace {

/// \param get_value Returns the pilot value of (stream, symbol, pilot).
template <class PilotFunction>
FieldLayout make_layout(const CarrierLayout& carriers, std::size_t oversampling, std::size_t n_sts,
                        std::size_t pilot_period, const PilotFunction& get_value) {
    FieldLayout layout{FftPlan(carriers.fft_size * oversampling, carriers.subcarriers),
                       carriers.data_carriers,
                       carriers.pilot_carriers,
                       carriers.rotation,
                       GainSmoother(carriers.subcarriers),
                       true,
                       pilot_period,
                       {}};
    for (std::size_t stream = 0; stream < n_sts; ++stream) {
        for (std::size_t pilot = 0; pilot < carriers.pilot_carriers.size(); ++pilot) {
            for (std::size_t symbol = 0; symbol < pilot_period + kLanes; ++symbol) {
                const float value = get_value(stream, symbol, pilot);
                layout.pilot_values.push_back(value);
                layout.has_shared_pilots &= value == get_value(0, symbol, pilot);
            }
        }
    }
    return layout;
}

FieldLayout make_signal_layout(Format format) {
    return make_layout(get_carrier_layout(format, 20), 1, 1, kScramblerPeriod,
                       [](std::size_t, std::size_t symbol, std::size_t pilot) {
                           return is_pilot_inverted(symbol) ? -kPilotValues[pilot]
                                                            : kPilotValues[pilot];
                       });
}

}  // namespace

const FieldLayout& get_non_ht_layout() {
    static const FieldLayout layout = make_signal_layout(Format::kNonHt);
    return layout;
}

const FieldLayout& get_he_signal_layout() {
    static const FieldLayout layout = make_signal_layout(Format::kHt);
    return layout;
}

const FieldLayout& get_data_layout(const PpduHeader& header, std::size_t stream_mhz) {
    const std::tuple key{header.format, header.bandwidth_mhz, header.n_sts, stream_mhz};
    return get_cached(key, [&] {
        const CarrierLayout& carriers = get_carrier_layout(header.format, header.bandwidth_mhz);
        return make_layout(carriers, stream_mhz / header.bandwidth_mhz, header.n_sts,
                           kScramblerPeriod * carriers.pilot_carriers.size(),
                           [&](std::size_t stream, std::size_t symbol, std::size_t pilot) {
                               return get_pilot_value(header, stream, symbol, pilot);
                           });
    });
}

}  // namespace agilephy::wifi

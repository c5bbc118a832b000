// SPDX-License-Identifier: GPL-3.0-or-later
#include "wifi/impairments/symbol_noise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wifi/impairments/symbol_noise.cc"
#include <hwy/foreach_target.h>

#include "simd/ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {

using namespace wifi;

void run_weight_symbols(const Field& field, const ComplexRow* points, const Row& interference,
                        float llr_per_sinr, Row* sinr) {
    const std::size_t carriers = field.layout->count_carriers(), n_bpscs = field.mapping.n_bpscs,
                      rows = field.mapping.n_ss * carriers;
    const float k_mod = compute_k_mod(n_bpscs),
                max_level = static_cast<float>((1 << (n_bpscs + 1) / 2) - 1),
                count = static_cast<float>(field.mapping.n_ss * field.layout->data_carriers.size());
    const auto get_distance = [&](V level) HWY_ATTR {
        const V nearest =
            hn::Round((level - splat(1.0f)) * splat(0.5f)) * splat(2.0f) + splat(1.0f);
        return level - hn::Clamp(nearest, splat(-max_level), splat(max_level));
    };
    for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
        V error_energy = hn::Zero(df), mean_sinr = error_energy;
        for (std::size_t first = 0; first < rows; first += carriers) {
            for (const std::size_t c : field.layout->data_carriers) {
                const C point = load(points[first + c], lane),
                        error{get_distance(point.re),
                              n_bpscs > 1 ? get_distance(point.im) : point.im};
                const V weight = load(sinr[first + c].v + lane);
                error_energy = error_energy + squared_magnitude(error) * weight;
                mean_sinr = mean_sinr + weight;
            }
        }
        // The first standard deviation of the measurement above 1 is ignored.
        const V noise = hn::Max(
                    error_energy * splat(k_mod * k_mod / (count + std::sqrt(count))),
                    splat(1.0f) + mean_sinr * splat(1 / count) * load(interference.v + lane)),
                factor = splat(llr_per_sinr) / noise;
        for (std::size_t i = 0; i < rows; ++i)
            store(load(sinr[i].v + lane) * factor, sinr[i].v + lane);
    }
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(run_weight_symbols);

namespace wifi {

void weight_symbols(const Field& field, const ComplexRow* points, const Row& interference,
                    float llr_per_sinr, Row* sinr) {
    HWY_DYNAMIC_DISPATCH(run_weight_symbols)(field, points, interference, llr_per_sinr, sinr);
}

}  // namespace wifi
}  // namespace agilephy
#endif

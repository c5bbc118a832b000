// SPDX-License-Identifier: GPL-3.0-or-later
#include <zlib.h>

#include "wifi/standard.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "wifi/fcs.cc"
#include <hwy/foreach_target.h>

#include "simd/ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace agilephy::HWY_NAMESPACE {

/// x^exponent modulo the CRC-32 polynomial, bit-reversed and shifted for carry-less multiplication.
constexpr std::uint64_t compute_fold_factor(int exponent) {
    std::uint32_t remainder = 1u << 31;
    while (exponent--) remainder = remainder >> 1 ^ (remainder & 1 ? 0xedb88320 : 0);
    return std::uint64_t{remainder} << 1;
}

/// Folds the message to 32 octets with the same CRC, by carry-less multiplication where that is an
/// instruction. zlib takes these and the remaining octets.
unsigned long compute_crc32(const std::uint8_t* octets, std::size_t n) {
    constexpr std::size_t kFoldOctets = 32;
    unsigned long crc = 0;
    if (HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128 && n >= 2 * kFoldOctets) {
        const hn::Full128<std::uint64_t> d;
        const hn::Full128<std::uint8_t> d8;
        static constexpr std::uint64_t kFactors[]{compute_fold_factor(8 * kFoldOctets + 32),
                                                  compute_fold_factor(8 * kFoldOctets - 32)},
            kInitialState[]{0xffffffff, 0};
        const auto factors = hn::LoadU(d, kFactors);
        const auto load_block = [&](std::size_t offset) HWY_ATTR {
            return hn::BitCast(d, hn::LoadU(d8, octets + offset));
        };
        auto first = hn::Xor(load_block(0), hn::LoadU(d, kInitialState)), second = load_block(16);
        const auto fold = [&](auto sum, std::size_t offset) HWY_ATTR {
            return hn::Xor(hn::Xor(hn::CLMulLower(sum, factors), load_block(offset)),
                           hn::CLMulUpper(sum, factors));
        };
        std::size_t offset = kFoldOctets;
        for (; offset + kFoldOctets <= n; offset += kFoldOctets) {
            first = fold(first, offset);
            second = fold(second, offset + 16);
        }
        std::uint8_t folded[kFoldOctets];
        hn::StoreU(hn::BitCast(d8, first), d8, folded);
        hn::StoreU(hn::BitCast(d8, second), d8, folded + 16);
        crc = crc32(0xffffffff, folded, kFoldOctets);
        octets += offset;
        n -= offset;
    }
    return crc32(crc, octets, static_cast<unsigned>(n));
}

}  // namespace agilephy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace agilephy {
HWY_EXPORT(compute_crc32);

bool wifi::is_fcs_valid(const std::uint8_t* psdu, std::size_t n) {
    constexpr unsigned long kResidue = 0x2144df1c;  // The CRC-32 of any message with its own CRC.
    return n >= kFcsOctets && HWY_DYNAMIC_DISPATCH(compute_crc32)(psdu, n) == kResidue;
}

}  // namespace agilephy
#endif

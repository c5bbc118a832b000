// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/transmitter.h"

#include <gnuradio/io_signature.h>

namespace agilephy::blocks {
namespace {

const pmt::pmt_t kPsduPort = pmt::intern("psdu"), kTxSob = pmt::intern("tx_sob"),
                 kTxEob = pmt::intern("tx_eob");
const pmt::pmt_t kTxTime = pmt::intern("tx_time"), kTxCommand = pmt::intern("tx_command");
const pmt::pmt_t kRate = pmt::intern("rate_mbps");
const pmt::pmt_t kPadBefore = pmt::intern("pad_before_us"), kPadAfter = pmt::intern("pad_after_us");
const pmt::pmt_t kFormat = pmt::intern("format"), kMcs = pmt::intern("mcs"),
                 kCoding = pmt::intern("coding"), kGuardInterval = pmt::intern("guard_interval_ns"),
                 kStreams = pmt::intern("spatial_streams"),
                 kMpduOctets = pmt::intern("mpdu_octets");

constexpr std::uint64_t kScramblerStates = 127;
constexpr long kOutputBufferSamples = 1 << 16;
constexpr std::size_t kQueueEntryOverheadOctets = 256;  // Bounds the memory used by small PDUs.

double get_number(const pmt::pmt_t& metadata, const pmt::pmt_t& key, double fallback) {
    const pmt::pmt_t value = pmt::dict_ref(metadata, key, pmt::PMT_NIL);
    if (pmt::is_null(value)) return fallback;
    if (!pmt::is_real(value) && !pmt::is_integer(value)) {
        throw std::invalid_argument(pmt::symbol_to_string(key) + " must be a number");
    }
    return pmt::to_double(value);
}

long get_integer(const pmt::pmt_t& metadata, const pmt::pmt_t& key, long fallback) {
    const pmt::pmt_t value = pmt::dict_ref(metadata, key, pmt::PMT_NIL);
    if (pmt::is_null(value)) return fallback;
    if (!pmt::is_integer(value))
        throw std::invalid_argument(pmt::symbol_to_string(key) + " must be an integer");
    return pmt::to_long(value);
}

std::string get_string(const pmt::pmt_t& metadata, const pmt::pmt_t& key,
                       const std::string& fallback) {
    const pmt::pmt_t value = pmt::dict_ref(metadata, key, pmt::PMT_NIL);
    if (pmt::is_null(value)) return fallback;
    if (!pmt::is_symbol(value))
        throw std::invalid_argument(pmt::symbol_to_string(key) + " must be a symbol");
    return pmt::symbol_to_string(value);
}

/// Splits a PDU's bytes as its mpdu_octets says, or returns them as one MPDU.
wifi::MpduList split_mpdus(const pmt::pmt_t& pdu) {
    std::size_t size = 0;
    const std::uint8_t* const data = pmt::u8vector_elements(pmt::cdr(pdu), size);
    std::string_view rest(reinterpret_cast<const char*>(data), size);
    const pmt::pmt_t lengths = pmt::dict_ref(pmt::car(pdu), kMpduOctets, pmt::PMT_NIL);
    if (pmt::is_null(lengths)) return {rest};
    const std::invalid_argument error(
        "mpdu_octets must be a vector of integers whose sum is the PDU's length");
    if (!pmt::is_vector(lengths)) throw error;
    wifi::MpduList mpdus;
    for (std::size_t i = 0; i < pmt::length(lengths); ++i) {
        const pmt::pmt_t length = pmt::vector_ref(lengths, i);
        if (!pmt::is_integer(length) ||
            static_cast<std::size_t>(pmt::to_long(length)) > rest.size())
            throw error;
        mpdus.push_back(rest.substr(0, static_cast<std::size_t>(pmt::to_long(length))));
        rest.remove_prefix(mpdus.back().size());
    }
    if (!rest.empty()) throw error;
    return mpdus;
}

std::size_t count_ports(const wifi::TxVector& tx_vector) {
    if (tx_vector.format != "non-ht") return wifi::make_header(tx_vector).n_ss;
    if (tx_vector.spatial_streams != 1) {
        throw std::invalid_argument("spatial_streams must be 1 for non-ht, got " +
                                    std::to_string(tx_vector.spatial_streams));
    }
    return 1;
}

gr::io_signature::sptr make_output_signature(std::size_t port_count) {
    return gr::io_signature::make(static_cast<int>(port_count), static_cast<int>(port_count),
                                  sizeof(Sample));
}

/// Rejects a tx_time value that would make a USRP sink throw and stop.
void validate_tx_time(const pmt::pmt_t& time) {
    if (pmt::is_null(time)) return;
    if (pmt::is_tuple(time) && pmt::length(time) == 2) {
        const pmt::pmt_t full_seconds = pmt::tuple_ref(time, 0);
        if ((pmt::is_uint64(full_seconds) ||
             (pmt::is_integer(full_seconds) && pmt::to_long(full_seconds) >= 0)) &&
            pmt::is_real(pmt::tuple_ref(time, 1))) {
            return;
        }
    }
    throw std::invalid_argument("tx_time must be a tuple (full_secs, frac_secs)");
}

}  // namespace

Transmitter::Transmitter(double rate_mbps, const wifi::TransmitOptions& options, double queue_mb,
                         const wifi::TxVector& tx_vector)
    : gr::sync_block("agilephy_transmitter", gr::io_signature::make(0, 0, 0),
                     make_output_signature(count_ports(tx_vector))),
      options_(options),
      tx_vector_(tx_vector),
      port_count_(count_ports(tx_vector)),
      queue_limit_octets_(queue_mb * 1e6),
      mcs_(tx_vector.mcs) {
    if (!(queue_mb > 0)) throw std::invalid_argument("queue_mb must be positive");
    set_gain(options.gain);
    set_rate_mbps(rate_mbps);
    set_min_output_buffer(kOutputBufferSamples);
    message_port_register_in(kPsduPort);
    set_msg_handler(kPsduPort, [this](const pmt::pmt_t& message) { enqueue_pdu(message); });
}

void Transmitter::set_rate_mbps(double rate_mbps) {
    if (tx_vector_.format == "non-ht") wifi::find_rate(rate_mbps, options_.bandwidth_mhz);
    rate_mbps_ = rate_mbps;
}

void Transmitter::set_mcs(long mcs) {
    wifi::TxVector tx_vector = tx_vector_;
    tx_vector.mcs = mcs;
    if (tx_vector.format == "ht") tx_vector.spatial_streams = 1;
    if (count_ports(tx_vector) > port_count_) {
        throw std::invalid_argument("mcs " + std::to_string(mcs) + " needs two outputs");
    }
    mcs_ = mcs;
}

void Transmitter::set_gain(double gain) {
    wifi::TransmitOptions options = options_;
    options.gain = gain;
    const wifi::Transmitter validator(options);
    gain_ = gain;
}

void Transmitter::count_error(std::atomic<std::uint64_t>& counter, const char* reason) {
    const std::uint64_t n = ++counter;
    // Logs only at powers of two, to bound the log rate.
    if ((n & (n - 1)) == 0) d_logger->error("{} (count: {})", reason, n);
}

Transmitter::QueuedFrame Transmitter::parse_pdu(const pmt::pmt_t& message) const {
    if (!pmt::is_pair(message) || !pmt::is_dict(pmt::car(message)) ||
        !pmt::is_u8vector(pmt::cdr(message))) {
        throw std::invalid_argument("a message is not a PDU of bytes");
    }
    const pmt::pmt_t metadata = pmt::car(message);
    validate_tx_time(pmt::dict_ref(metadata, kTxTime, pmt::PMT_NIL));
    QueuedFrame frame{message,
                      wifi::Transmitter({options_.bandwidth_mhz, gain_,
                                         get_number(metadata, kPadBefore, options_.pad_before_us),
                                         get_number(metadata, kPadAfter, options_.pad_after_us)}),
                      {},
                      {},
                      split_mpdus(message)};
    const std::string format = get_string(metadata, kFormat, tx_vector_.format);
    if (format == "non-ht") {
        if (frame.mpdus.size() != 1) throw std::invalid_argument("an A-MPDU needs ht or vht");
        frame.non_ht_header = frame.transmitter.make_header(
            frame.mpdus[0].size(), get_number(metadata, kRate, rate_mbps_));
        return frame;
    }
    const wifi::TxVector tx_vector{
        format,
        get_string(metadata, kCoding, tx_vector_.coding),
        get_integer(metadata, kMcs, mcs_),
        tx_vector_.bandwidth_mhz,
        get_integer(metadata, kGuardInterval, tx_vector_.guard_interval_ns),
        get_integer(metadata, kStreams, format == "ht" ? 1 : tx_vector_.spatial_streams)};
    frame.header = wifi::fit_mpdus(wifi::make_header(tx_vector), frame.mpdus);
    if (frame.header.n_ss > port_count_)
        throw std::invalid_argument("two spatial streams need two outputs");
    return frame;
}

void Transmitter::enqueue_pdu(const pmt::pmt_t& message) {
    try {
        QueuedFrame frame = parse_pdu(message);
        if (static_cast<double>(queued_octets_) >= queue_limit_octets_) {
            count_error(dropped_count_, "dropped a PDU: the queue has reached queue_mb");
            return;
        }
        queued_octets_ += pmt::length(pmt::cdr(message)) + kQueueEntryOverheadOctets;
        queue_.push_back(std::move(frame));
    } catch (const std::exception& error) {
        count_error(rejected_count_, error.what());
    }
}

void Transmitter::add_tag(std::uint64_t offset, const pmt::pmt_t& key, const pmt::pmt_t& value) {
    for (unsigned port = 0; port < port_count_; ++port) add_item_tag(port, offset, key, value);
}

void Transmitter::add_start_tags(const QueuedFrame& frame, std::uint64_t first) {
    add_tag(first, kTxSob, pmt::PMT_T);
    for (const pmt::pmt_t& key : {kTxTime, kTxCommand}) {
        const pmt::pmt_t value = pmt::dict_ref(pmt::car(frame.pdu), key, pmt::PMT_NIL);
        if (!pmt::is_null(value)) add_tag(first, key, value);
    }
}

void Transmitter::modulate_front(Sample* const* outputs, std::size_t length) {
    const QueuedFrame& frame = queue_.front();
    const auto scrambler_state = static_cast<long>(sent_count_++ % kScramblerStates + 1);
    if (frame.non_ht_header.rate) {
        frame.transmitter.modulate(frame.non_ht_header,
                                   reinterpret_cast<const std::uint8_t*>(frame.mpdus[0].data()),
                                   scrambler_state, outputs[0]);
    } else {
        frame.transmitter.modulate(frame.header, frame.mpdus, scrambler_state, outputs);
    }
    if (frame.header.n_ss < port_count_) std::fill_n(outputs[1], length, Sample{});
    queued_octets_ -= pmt::length(pmt::cdr(frame.pdu)) + kQueueEntryOverheadOctets;
    queue_.pop_front();
}

int Transmitter::work(int n, gr_vector_const_void_star&, gr_vector_void_star& outputs) {
    // The scheduler may detect that the sender is done before it dispatches the last PDUs.
    while (const pmt::pmt_t message = delete_head_nowait(kPsduPort)) enqueue_pdu(message);

    const auto capacity = static_cast<std::size_t>(n);
    std::size_t produced = 0;
    const auto get_output = [&](std::size_t port) {
        return static_cast<Sample*>(outputs[port]) + produced;
    };
    while (produced < capacity && (!bursts_[0].empty() || !queue_.empty())) {
        if (bursts_[0].empty()) {
            const QueuedFrame& frame = queue_.front();
            const std::size_t length =
                frame.non_ht_header.rate
                    ? frame.transmitter.count_burst_samples(frame.non_ht_header)
                    : frame.transmitter.count_burst_samples(frame.header);
            const bool fits = length <= capacity - produced;
            Sample* targets[wifi::kMaxStreams]{};
            for (std::size_t port = 0; port < port_count_; ++port) {
                if (!fits) bursts_[port].resize(length);
                targets[port] = fits ? get_output(port) : bursts_[port].data();
            }
            add_start_tags(frame, nitems_written(0) + produced);
            modulate_front(targets, length);
            if (fits) produced += length;
        }
        const std::size_t copy_count =
            std::min(bursts_[0].size() - burst_offset_, capacity - produced);
        for (std::size_t port = 0; port < port_count_; ++port) {
            std::copy_n(bursts_[port].data() + burst_offset_, copy_count, get_output(port));
        }
        produced += copy_count;
        burst_offset_ += copy_count;
        if (burst_offset_ == bursts_[0].size()) {
            add_tag(nitems_written(0) + produced - 1, kTxEob, pmt::PMT_T);
            for (auto& burst : bursts_) burst.clear();
            burst_offset_ = 0;
        }
    }
    return static_cast<int>(produced);
}

}  // namespace agilephy::blocks

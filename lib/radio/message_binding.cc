// SPDX-License-Identifier: GPL-3.0-or-later
#include "radio/message_binding.h"

#include <gnuradio/block.h>
#include <gnuradio/block_detail.h>
#include <gnuradio/block_registry.h>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

namespace agilephy::radio {
namespace {

namespace py = pybind11;

/// Converts between symbols and Python strings, each only once. Like GNU Radio's symbol table, it
/// never shrinks. The GIL guards it.
class SymbolCache {
   public:
    static SymbolCache& get_instance() {
        static auto* const cache = new SymbolCache;  // Never destroyed: Python is finalized first.
        return *cache;
    }

    pmt::pmt_t get_symbol(py::handle name) {
        if (PyObject* const index = PyDict_GetItem(symbol_indices_.ptr(), name.ptr())) {
            return symbols_[PyLong_AsSize_t(index)];
        }
        const pmt::pmt_t symbol = pmt::intern(name.cast<std::string>());
        symbols_.push_back(symbol);
        symbol_indices_[name] = symbols_.size() - 1;
        return symbol;
    }

    py::object get_name(const pmt::pmt_t& symbol) {
        py::object& name = names_[symbol.get()];
        if (!name) {
            const std::string text = pmt::symbol_to_string(symbol);
            name = py::reinterpret_steal<py::object>(
                PyUnicode_DecodeUTF8(text.data(), text.size(), "replace"));
        }
        return name;
    }

   private:
    py::dict symbol_indices_;
    std::vector<pmt::pmt_t> symbols_;
    std::unordered_map<const pmt::pmt_base*, py::object> names_;
};

pmt::pmt_t make_dict(const py::object& values);

pmt::pmt_t convert_to_pmt(py::handle value) {
    if (PyFloat_CheckExact(value.ptr())) return pmt::from_double(PyFloat_AS_DOUBLE(value.ptr()));
    if (PyLong_CheckExact(value.ptr())) return pmt::from_long(value.cast<long>());
    if (PyBool_Check(value.ptr())) return pmt::from_bool(value.cast<bool>());
    if (PyUnicode_CheckExact(value.ptr())) return SymbolCache::get_instance().get_symbol(value);
    if (PyDict_CheckExact(value.ptr())) return make_dict(py::reinterpret_borrow<py::dict>(value));
    if (value.is_none()) return pmt::PMT_NIL;
    if (py::isinstance<pmt::pmt_base>(value)) return value.cast<pmt::pmt_t>();
    return py::module_::import("pmt").attr("to_pmt")(value).cast<pmt::pmt_t>();
}

pmt::pmt_t make_dict(const py::object& values) {
    pmt::pmt_t result = pmt::PMT_NIL;
    for (const auto [key, value] : py::dict(values)) {
        result = pmt::acons(convert_to_pmt(key), convert_to_pmt(value), result);
    }
    return result;
}

template <typename Element>
py::array_t<Element> copy_elements(const pmt::pmt_t& vector) {
    std::size_t size_bytes = 0;
    const void* const elements = pmt::uniform_vector_elements(vector, size_bytes);
    return py::array_t<Element>(size_bytes / sizeof(Element),
                                static_cast<const Element*>(elements));
}

py::object convert_value(const pmt::pmt_t& value) {
    if (value->is_real()) return py::float_(pmt::to_double(value));
    if (value->is_integer()) return py::int_(pmt::to_long(value));
    if (value->is_uint64()) return py::int_(pmt::to_uint64(value));
    if (value->is_bool()) return py::bool_(pmt::to_bool(value));
    if (value->is_symbol()) return SymbolCache::get_instance().get_name(value);
    if (value->is_s32vector()) return py::cast(pmt::s32vector_elements(value));
    if (value->is_f32vector()) return py::cast(pmt::f32vector_elements(value));
    if (value->is_f64vector()) return py::cast(pmt::f64vector_elements(value));
    if (value->is_c32vector()) return copy_elements<std::complex<float>>(value);
    if (value->is_c64vector()) return copy_elements<std::complex<double>>(value);
    if (!value->is_tuple()) return py::cast(value);
    py::tuple items(pmt::length(value));
    for (std::size_t i = 0; i < items.size(); ++i)
        items[i] = convert_value(pmt::tuple_ref(value, i));
    return items;
}

py::object get_fields(const pmt::pmt_t& message) {
    if (!message->is_pair()) return py::none();
    pmt::pmt_t items = pmt::cdr(message)->is_uniform_vector() ? pmt::car(message)
                       : pmt::car(message)->is_pair()         ? message
                                                              : pmt::list1(message);
    py::dict fields;
    for (; items->is_pair(); items = pmt::cdr(items)) {
        const pmt::pmt_t item = pmt::car(items);
        if (!item->is_pair()) break;
        const pmt::pmt_t key = pmt::car(item), value = pmt::cdr(item);
        if (!key->is_symbol() || value->is_null()) continue;
        // As for pmt::dict_ref, the first entry of a key is the valid one.
        if (!PyDict_SetDefault(fields.ptr(), SymbolCache::get_instance().get_name(key).ptr(),
                               convert_value(value).ptr())) {
            throw py::error_already_set();
        }
    }
    return fields;
}

py::object get_vector(const pmt::pmt_t& message) {
    const pmt::pmt_t vector = message->is_pair() ? pmt::cdr(message) : message;
    return vector->is_uniform_vector() ? convert_value(vector) : py::none();
}

pmt::pmt_t make_pdu(const py::object& payload, py::handle metadata) {
    const auto data = py::reinterpret_steal<py::bytes>(PyBytes_FromObject(payload.ptr()));
    if (!data) throw py::error_already_set();
    const auto octets = data.cast<std::string_view>();
    const pmt::pmt_t vector = pmt::make_u8vector(octets.size(), 0);
    std::size_t size = 0;
    std::copy(octets.begin(), octets.end(),
              static_cast<char*>(pmt::uniform_vector_writable_elements(vector, size)));
    return pmt::cons(convert_to_pmt(metadata), vector);
}

pmt::pmt_t make_float_pdu(const std::vector<float>& values, py::handle metadata) {
    return pmt::cons(convert_to_pmt(metadata), pmt::init_f32vector(values.size(), values));
}

py::bytes get_pdu_bytes(const pmt::pmt_t& pdu) {
    if (!(pmt::is_pair(pdu) && pmt::is_u8vector(pmt::cdr(pdu)))) {
        throw py::value_error("expected a PDU of bytes, got " +
                              pmt::write_string(pdu).substr(0, 60));
    }
    std::size_t size = 0;
    const std::uint8_t* const octets = pmt::u8vector_elements(pmt::cdr(pdu), size);
    return {reinterpret_cast<const char*>(octets), size};
}

/// Returns the number of messages that the block `alias` has yet to handle on `port`.
std::size_t count_pending_messages(const pmt::pmt_t& alias, const pmt::pmt_t& port) {
    const auto block = gr::cast_to_block_sptr(global_block_registry.block_lookup(alias));
    if (!block || !block->detail() || block->detail()->done() || block->finished()) return 0;
    return block->nmsgs(port);
}

/// An output message port. It does not own its block, so that it does not change count_owners().
class OutputPort {
   public:
    OutputPort(gr::basic_block& block, const std::string& name)
        : block_(block.weak_from_this()), name_(pmt::intern(name)) {
        block.message_port_register_out(name_);
    }

    bool is_connected() const { return get_subscribers()->is_pair(); }

    void publish(py::handle message) const {
        if (is_connected()) get_block()->message_port_pub(name_, convert_to_pmt(message));
    }

    std::size_t get_max_queue_length() const {
        std::size_t max_length = 0;
        for (pmt::pmt_t rest = get_subscribers(); rest->is_pair(); rest = pmt::cdr(rest)) {
            max_length =
                std::max(max_length, count_pending_messages(pmt::caar(rest), pmt::cdar(rest)));
        }
        return max_length;
    }

   private:
    gr::basic_block_sptr get_block() const { return gr::basic_block_sptr(block_); }
    pmt::pmt_t get_subscribers() const { return get_block()->message_subscribers(name_); }

    const std::weak_ptr<gr::basic_block> block_;
    const pmt::pmt_t name_;
};

}  // namespace

void bind_messages(py::module_& module) {
    using namespace py::literals;
    module.def("convert_value", &convert_value, "value"_a.none(false),
               "Return a number, a Boolean, a symbol or a tuple as a Python value, an s32, f32 or "
               "f64 vector as a list, a complex vector as an array, and any other PMT unchanged.");
    module.def("get_fields", &get_fields, "message"_a.none(false),
               "Return a dictionary, a PDU's metadata or a (key . value) pair as a dict of "
               "`convert_value` values; None for any other message.");
    module.def("get_vector", &get_vector, "message"_a.none(false),
               "Return `convert_value` of a uniform vector or of a PDU's payload; None for any "
               "other message.");
    module.def("get_pdu_bytes", &get_pdu_bytes, "pdu"_a.none(false),
               "Return the payload of a PDU of bytes.");
    module.def("make_dict", &make_dict, "values"_a,
               "Return a mapping as a PMT dictionary. A value may be a PMT.");
    module.def("make_pdu", &make_pdu, "payload"_a, "metadata"_a = py::none(),
               "Return a PDU with `payload` as a u8vector. `metadata` is a dict or a PMT.");
    module.def("make_float_pdu", &make_float_pdu, "values"_a, "metadata"_a = py::none(),
               "Return a PDU with `values` as an f32vector. `metadata` is a dict or a PMT.");
    module.def("count_pending_messages", &count_pending_messages, "alias"_a.none(false),
               "port"_a.none(false),
               "Return the number of messages that a running block has yet to handle on a port.");
    py::class_<OutputPort>(module, "OutputPort", "Registers an output message port of a block.")
        .def(py::init<gr::basic_block&, const std::string&>(), "block"_a, "name"_a)
        .def_property_readonly("is_connected", &OutputPort::is_connected)
        .def("publish", &OutputPort::publish, "message"_a,
             "Publish a PMT or a Python value, which is converted only if the port is connected.")
        .def("get_max_queue_length", &OutputPort::get_max_queue_length,
             "Return the number of messages that the slowest subscriber has yet to handle.");
}

}  // namespace agilephy::radio

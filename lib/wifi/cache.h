// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <map>
#include <mutex>

namespace agilephy::wifi {

/// Returns the table for `key`, calling make_table() at its first use. Each call site has its own
/// cache, which is never freed, so the keys must be few. Thread-safe.
template <class Key, class Factory>
const auto& get_cached(const Key& key, const Factory& make_table) {
    static std::mutex mutex;
    // Threads that still run during exit may read the tables.
    static auto& tables = *new std::map<Key, decltype(make_table())>;
    const std::lock_guard lock(mutex);
    const auto entry = tables.find(key);
    return (entry != tables.end() ? entry : tables.emplace(key, make_table()).first)->second;
}

}  // namespace agilephy::wifi

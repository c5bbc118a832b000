// SPDX-License-Identifier: GPL-3.0-or-later
// agilephy.bandit._kernels_bandit. A table is `Arms.table`, which is updated in place.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <cstdint>

#include "bandit/thompson.h"

namespace py = pybind11;

namespace agilephy::bandit {
namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

/// Returns the data of `array`. Unlike a converted copy, it can be updated in place.
double* get_mutable_data(py::array& array) {
    if (!py::isinstance<py::array_t<double, py::array::c_style>>(array)) {
        throw py::value_error("expected a contiguous float64 array");
    }
    return static_cast<double*>(array.mutable_data());
}

/// Calls `function(run_table, run_index)` for each run of a table [fields, (runs,) arms].
template <class Function>
void for_each_run(py::array& table, std::size_t field_count, const Function& function) {
    if (table.ndim() < 2 || static_cast<std::size_t>(table.shape(0)) < field_count) {
        throw py::value_error("the table lacks the rule's fields");
    }
    double* const data = get_mutable_data(table);
    const std::size_t arm_count = table.shape(table.ndim() - 1);
    const std::size_t cell_count = table.size() / table.shape(0);
    for (std::size_t run = 0; run * arm_count < cell_count; ++run) {
        function(RunTable{data + run * arm_count, arm_count, cell_count}, run);
    }
}

/// Calls `function(run_table, values)` with each run's part of `values`, [(runs,) arms].
template <class Function>
void transform_runs(py::array& table, std::size_t field_count, py::array& values,
                    const Function& function) {
    if (values.size() * table.shape(0) != table.size()) {
        throw py::value_error("expected one value for each run and arm");
    }
    double* const data = get_mutable_data(values);
    for_each_run(table, field_count, [&](RunTable run, std::size_t index) {
        function(run, data + index * run.arm_count);
    });
}

/// Calls `function(run_table, arm, reward)` for each run. A single run's values are scalars.
template <class Function>
void for_each_reward(py::array& table, std::size_t field_count, py::handle arms, py::handle rewards,
                     const Function& function) {
    const auto apply = [&](const std::int64_t* arm_data, const double* reward_data) {
        for_each_run(table, field_count, [&](RunTable run, std::size_t index) {
            const auto arm = static_cast<std::size_t>(arm_data[index]);
            if (arm >= run.arm_count) throw py::value_error("an arm is out of range");
            function(run, arm, reward_data[index]);
        });
    };
    if (table.ndim() == 2) {
        const auto arm = arms.cast<std::int64_t>();
        const auto reward = rewards.cast<double>();
        return apply(&arm, &reward);
    }
    const auto arm_array = arms.cast<Array<std::int64_t>>();
    const auto reward_array = rewards.cast<Array<double>>();
    if (table.ndim() != 3 || arm_array.size() != table.shape(1) ||
        reward_array.size() != table.shape(1)) {
        throw py::value_error("expected one arm and one reward for each run");
    }
    apply(arm_array.data(), reward_array.data());
}

}  // namespace

PYBIND11_MODULE(_kernels_bandit, module) {
    module.doc() = "Thompson sampling. Private: use agilephy.bandit.";
    module.def("update_posteriors", [](py::array table, double alpha) {
        for_each_run(table, kThompsonFieldCount,
                     [&](RunTable run, std::size_t) { update_posteriors(run, alpha); });
    });
    module.def("sample_posteriors", [](py::array table, py::array samples) {
        transform_runs(table, kThompsonFieldCount, samples, sample_posteriors);
    });
    module.def("prioritize_probes", [](py::array table, double slot, py::array scores) {
        transform_runs(table, kCusumFieldCount, scores,
                       [&](RunTable run, double* values) { prioritize_probes(run, slot, values); });
    });
    module.def("record_reward",
               [](py::array table, py::handle arms, py::handle rewards, double alpha) {
                   for_each_reward(table, kThompsonFieldCount, arms, rewards,
                                   [&](RunTable run, std::size_t arm, double reward) {
                                       record_reward(run, arm, reward, alpha);
                                   });
               });
    module.def("record_cusum_reward",
               [](py::array table, py::handle arms, py::handle rewards, double slot, double alpha,
                  double threshold, double probe_slots) {
                   const CusumParameters parameters{alpha, threshold, probe_slots};
                   for_each_reward(table, kCusumFieldCount, arms, rewards,
                                   [&](RunTable run, std::size_t arm, double reward) {
                                       record_cusum_reward(run, arm, reward, slot, parameters);
                                   });
               });
}

}  // namespace agilephy::bandit

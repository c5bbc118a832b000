// SPDX-License-Identifier: GPL-3.0-or-later
#include "cqi/feature_extractor.h"
#include "cqi/tree_model.h"

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cstdint>
#include <tuple>

namespace py = pybind11;
using namespace agilephy::cqi;

namespace {

template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

Array<float> process_rows(FeatureExtractor& extractor, const Array<std::uint32_t>& ue_indices,
                          const Array<double>& times, const std::vector<Array<double>>& columns) {
    const py::ssize_t row_count = ue_indices.size();
    const auto has_row_count = [&](const Array<double>& column) {
        return column.size() == row_count;
    };
    if (columns.size() != extractor.input_count() || !has_row_count(times) ||
        !std::all_of(columns.begin(), columns.end(), has_row_count)) {
        throw py::value_error("expected one column per input, each with one value per row");
    }
    Array<float> features({row_count, static_cast<py::ssize_t>(extractor.feature_count())});
    float* output = features.mutable_data();
    std::vector<double> report(columns.size());
    {
        py::gil_scoped_release gil_release;
        for (py::ssize_t row = 0; row < row_count; ++row, output += extractor.feature_count()) {
            for (std::size_t input_index = 0; input_index < report.size(); ++input_index) {
                report[input_index] = columns[input_index].data()[row];
            }
            extractor.process_report(ue_indices.data()[row], times.data()[row], report.data(),
                                     output);
        }
    }
    return features;
}

std::pair<Array<float>, bool> process_report(FeatureExtractor& extractor, std::uint32_t ue_index,
                                             double time, const std::vector<double>& report) {
    if (report.size() != extractor.input_count()) {
        throw py::value_error("expected one value per input");
    }
    Array<float> features({std::size_t{1}, extractor.feature_count()});
    const bool is_complete =
        extractor.process_report(ue_index, time, report.data(), features.mutable_data());
    return {features, is_complete};
}

using NodeFields = std::tuple<float, std::uint32_t, std::uint32_t, std::uint32_t>;

TreeModel create_tree_model(const std::vector<NodeFields>& fields, std::vector<std::uint32_t> roots,
                            std::vector<double> leaf_scores, std::vector<double> base_scores,
                            std::vector<std::int64_t> classes, std::size_t feature_count,
                            std::vector<double> forecast_weights, std::vector<double> class_layer) {
    std::vector<TreeNode> nodes;
    for (const auto& [threshold, feature_index, left, right] : fields) {
        nodes.push_back({threshold, feature_index, {left, right}});
    }
    return TreeModel({std::move(nodes), std::move(roots), std::move(leaf_scores),
                      std::move(base_scores), std::move(classes), feature_count,
                      std::move(forecast_weights), std::move(class_layer)});
}

py::tuple predict_rows(const TreeModel& model, const Array<float>& rows) {
    if (rows.ndim() != 2 || static_cast<std::size_t>(rows.shape(1)) != model.feature_count()) {
        throw py::value_error("expected rows with one value per feature");
    }
    Array<std::int64_t> labels(rows.shape(0));
    Array<float> probabilities(rows.shape(0));
    Array<double> forecasts(model.is_forecast() ? rows.shape(0) : 0);
    {
        py::gil_scoped_release gil_release;
        model.predict(rows.data(), rows.shape(0), labels.mutable_data(),
                      probabilities.mutable_data(), forecasts.mutable_data());
    }
    return py::make_tuple(labels, probabilities,
                          model.is_forecast() ? py::object(forecasts) : py::none());
}

py::tuple predict_row(const TreeModel& model, const Array<float>& row) {
    if (static_cast<std::size_t>(row.size()) != model.feature_count()) {
        throw py::value_error("expected one value per feature");
    }
    std::int64_t label;
    float probability;
    double forecast;
    model.predict(row.data(), 1, &label, &probability, &forecast);
    return py::make_tuple(label, probability,
                          model.is_forecast() ? py::cast(forecast) : py::none());
}

}  // namespace

PYBIND11_MODULE(_kernels_cqi, module) {
    py::enum_<FeatureKind>(module, "FeatureKind")
        .value("last", FeatureKind::last)
        .value("mean", FeatureKind::mean)
        .value("rate", FeatureKind::rate)
        .value("nonnegative", FeatureKind::nonnegative)
        .value("deviation", FeatureKind::deviation)
        .value("age", FeatureKind::age)
        .value("predicted_change", FeatureKind::predicted_change)
        .value("prediction_error", FeatureKind::prediction_error);
    py::class_<FeatureSpec>(module, "FeatureSpec")
        .def(py::init<std::size_t, FeatureKind, bool, double, std::size_t>());
    py::class_<FeatureExtractor>(module, "FeatureExtractor")
        .def(py::init<std::vector<FeatureSpec>>())
        .def("process_report", &process_report)
        .def("process_rows", &process_rows)
        .def("reset_ue", &FeatureExtractor::reset_ue);
    py::class_<TreeModel>(module, "TreeModel")
        .def(py::init(&create_tree_model))
        .def("predict_rows", &predict_rows)
        .def("predict_row", &predict_row);
}

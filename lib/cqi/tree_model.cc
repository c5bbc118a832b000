// SPDX-License-Identifier: GPL-3.0-or-later
#include "cqi/tree_model.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

namespace agilephy::cqi {
namespace {

constexpr double kMaxCqi = 15;
constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();

void require(bool condition, const char* message) {
    if (!condition) {
        throw std::invalid_argument(message);
    }
}

/// ONNX's tree operator rounds its sums to float32.
double round_score(double sum) { return static_cast<float>(sum); }

bool is_finite(const float* values, std::size_t count) {
    unsigned is_invalid = 0;
    for (std::size_t i = 0; i < count; ++i) {
        is_invalid |= !(std::abs(values[i]) <= std::numeric_limits<float>::max());
    }
    return !is_invalid;
}

}  // namespace

TreeModel::TreeModel(TreeParameters parameters)
    : model_(std::move(parameters)),
      heights_(model_.nodes.size()),
      score_masks_(model_.nodes.size()) {
    const std::size_t node_count = model_.nodes.size();
    const std::size_t class_count = model_.classes.size();
    const std::size_t score_count = is_forecast() ? 1 : class_count;
    require(class_count > 0 && class_count <= kMaxClassCount, "expected 1 to 16 classes");
    require(model_.base_scores.size() == score_count &&
                model_.leaf_scores.size() == node_count * score_count,
            "the number of scores does not match the classes");
    require(!is_forecast() || (model_.forecast_weights.size() == feature_count() + 1 &&
                               model_.class_layer.size() == 2 * class_count),
            "the forecast's weights do not match the features and classes");
    for (const std::uint32_t root : model_.roots) {
        require(root < node_count, "a root index is out of range");
    }
    for (std::size_t index = node_count; index-- > 0;) {
        const TreeNode& node = model_.nodes[index];
        require(node.feature_index < feature_count(), "a feature index is out of range");
        for (const std::uint32_t child : node.children) {
            require(child >= index && child < node_count, "a child index is out of range");
            heights_[index] = std::max(heights_[index], heights_[child] + (child != index));
            score_masks_[index] |= score_masks_[child];
        }
        for (std::size_t i = 0; i < score_count; ++i) {
            if (model_.leaf_scores[index * score_count + i] != 0) score_masks_[index] |= 1u << i;
        }
    }
    if (model_.roots.size() == 1 && !is_forecast()) {
        leaf_labels_.resize(node_count);
        leaf_probabilities_.resize(node_count);
        BlockScores scores;
        for (std::size_t index = 0; index < node_count; ++index) {
            for (std::size_t i = 0; i < score_count; ++i) {
                scores[i][0] = round_score(model_.leaf_scores[index * score_count + i] +
                                           model_.base_scores[i]);
            }
            select_classes(scores, 1, &leaf_labels_[index], &leaf_probabilities_[index]);
        }
    }
}

void TreeModel::find_leaves(std::uint32_t root, const float* rows, std::size_t row_count,
                            std::uint32_t* leaves) const {
    const std::size_t stride = feature_count();
    std::fill_n(leaves, row_count, root);
    for (std::uint32_t level = heights_[root]; level > 0; --level) {
        for (std::size_t row = 0; row < row_count; ++row) {
            const TreeNode& node = model_.nodes[leaves[row]];
            leaves[row] = node.children[rows[row * stride + node.feature_index] > node.threshold];
        }
    }
}

void TreeModel::sum_scores(const float* rows, std::size_t row_count, BlockScores& scores) const {
    const std::size_t score_count = model_.base_scores.size();
    for (std::size_t i = 0; i < score_count; ++i) std::fill_n(scores[i], row_count, 0.0);
    std::uint32_t leaves[kBlockRows];
    for (const std::uint32_t root : model_.roots) {
        find_leaves(root, rows, row_count, leaves);
        for (std::size_t i = 0; i < score_count; ++i) {
            if (!(score_masks_[root] >> i & 1)) continue;
            for (std::size_t row = 0; row < row_count; ++row) {
                scores[i][row] += model_.leaf_scores[leaves[row] * score_count + i];
            }
        }
    }
    for (std::size_t i = 0; i < score_count; ++i) {
        for (std::size_t row = 0; row < row_count; ++row) {
            scores[i][row] = round_score(scores[i][row] + model_.base_scores[i]);
        }
    }
}

/// Computes the forecasts from the regression's `scores`, and replaces those by the class scores.
void TreeModel::apply_forecast(const float* rows, std::size_t row_count, BlockScores& scores,
                               double* forecasts) const {
    const std::size_t stride = feature_count(), class_count = model_.classes.size();
    double* const sums = scores[0];
    const double correction_weight = model_.forecast_weights.back();
    for (std::size_t row = 0; row < row_count; ++row) sums[row] *= correction_weight;
    for (std::size_t i = 0; i < stride; ++i) {
        const double weight = model_.forecast_weights[i];
        if (weight == 0) continue;
        for (std::size_t row = 0; row < row_count; ++row) {
            sums[row] += weight * rows[row * stride + i];
        }
    }
    for (std::size_t row = 0; row < row_count; ++row) {
        forecasts[row] = std::min(std::max(0.0, sums[row]), kMaxCqi);
    }
    for (std::size_t i = 0; i < class_count; ++i) {
        const double bias = model_.class_layer[i], weight = model_.class_layer[class_count + i];
        for (std::size_t row = 0; row < row_count; ++row) {
            scores[i][row] = bias + weight * forecasts[row];
        }
    }
}

/// Writes each row's first class with the highest score, and that class's softmax output.
void TreeModel::select_classes(const BlockScores& scores, std::size_t row_count,
                               std::int64_t* labels, float* probabilities) const {
    const std::size_t class_count = model_.classes.size();
    if (class_count == 2) {  // The softmax is then a logistic function, with one exponential.
        for (std::size_t row = 0; row < row_count; ++row) {
            const double margin = scores[1][row] - scores[0][row];
            labels[row] = model_.classes[margin > 0];
            probabilities[row] = static_cast<float>(-std::abs(margin));
        }
        for (std::size_t row = 0; row < row_count; ++row) {
            probabilities[row] = std::exp(probabilities[row]);
        }
        for (std::size_t row = 0; row < row_count; ++row) {
            probabilities[row] = 1 / (1 + probabilities[row]);
        }
        return;
    }
    for (std::size_t row = 0; row < row_count; ++row) {
        std::size_t best = 0;
        for (std::size_t i = 1; i < class_count; ++i) {
            if (scores[i][row] > scores[best][row]) best = i;
        }
        float sum = 0;
        for (std::size_t i = 0; i < class_count; ++i) {
            sum += std::exp(static_cast<float>(scores[i][row] - scores[best][row]));
        }
        labels[row] = model_.classes[best];
        probabilities[row] = 1 / sum;
    }
}

void TreeModel::predict(const float* rows, std::size_t row_count, std::int64_t* labels,
                        float* probabilities, double* forecasts) const {
    const std::size_t stride = feature_count();
    for (std::size_t start = 0; start < row_count; start += kBlockRows) {
        const std::size_t count = std::min(kBlockRows, row_count - start);
        const float* const block = rows + start * stride;
        const bool is_block_finite = is_finite(block, count * stride);
        if (leaf_labels_.empty()) {
            BlockScores scores;
            sum_scores(block, count, scores);
            if (is_forecast()) apply_forecast(block, count, scores, forecasts + start);
            select_classes(scores, count, labels + start, probabilities + start);
        } else {
            std::uint32_t leaves[kBlockRows];
            find_leaves(model_.roots[0], block, count, leaves);
            for (std::size_t row = 0; row < count; ++row) {
                labels[start + row] = leaf_labels_[leaves[row]];
                probabilities[start + row] = leaf_probabilities_[leaves[row]];
            }
        }
        if (is_block_finite) continue;
        for (std::size_t row = start; row < start + count; ++row) {
            if (is_finite(rows + row * stride, stride)) continue;
            labels[row] = -1;
            probabilities[row] = kMissing;
            if (is_forecast()) forecasts[row] = kMissing;
        }
    }
}

}  // namespace agilephy::cqi

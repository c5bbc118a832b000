// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace agilephy::cqi {

/// A leaf is its own child on both sides.
struct TreeNode {
    float threshold;  ///< A feature at most this value selects `children[0]`.
    std::uint32_t feature_index;
    std::uint32_t children[2];
};

/// The parameters of a model file whose method is a tree or boosted trees.
struct TreeParameters {
    std::vector<TreeNode> nodes;        ///< Every child follows its parent.
    std::vector<std::uint32_t> roots;   ///< The index of each root.
    std::vector<double> leaf_scores;    ///< [nodes][scores]; a forecast has one score.
    std::vector<double> base_scores;    ///< [scores].
    std::vector<std::int64_t> classes;  ///< The label of each class score.
    std::size_t feature_count;
    /// The forecast's weight of each feature, then of the score. Empty in a classifier.
    std::vector<double> forecast_weights;
    /// [2][classes], the biases and weights from the forecast to the class scores.
    std::vector<double> class_layer;
};

/// Evaluates a tree model's ONNX graph, without onnxruntime's cost per call and per row.
/// Keeps no state between calls, so threads may call it concurrently.
class TreeModel {
   public:
    static constexpr std::size_t kMaxClassCount = 16;

    /// \throws std::invalid_argument if an index or a size is inconsistent.
    explicit TreeModel(TreeParameters parameters);

    /// \param[in]  rows       [row_count][feature_count()].
    /// \param[out] labels     `row_count` values, as are the other outputs. A row that is not
    ///                        finite gets the label -1, and NaN in the others.
    /// \param[out] forecasts  Not accessed unless `is_forecast()`.
    void predict(const float* rows, std::size_t row_count, std::int64_t* labels,
                 float* probabilities, double* forecasts) const;

    std::size_t feature_count() const { return model_.feature_count; }
    bool is_forecast() const { return !model_.forecast_weights.empty(); }

   private:
    /// The number of rows that descend a tree together, one level at a time, so that their loads
    /// overlap and no branch depends on the data.
    static constexpr std::size_t kBlockRows = 64;
    using BlockScores = double[kMaxClassCount][kBlockRows];

    void find_leaves(std::uint32_t root, const float* rows, std::size_t row_count,
                     std::uint32_t* leaves) const;
    void sum_scores(const float* rows, std::size_t row_count, BlockScores& scores) const;
    void apply_forecast(const float* rows, std::size_t row_count, BlockScores& scores,
                        double* forecasts) const;
    void select_classes(const BlockScores& scores, std::size_t row_count, std::int64_t* labels,
                        float* probabilities) const;

    TreeParameters model_;
    std::vector<std::uint32_t> heights_;  ///< By node: the longest path down to a leaf.
    /// By node: bit i is set if a leaf below it has a nonzero score i. A boosted tree has only one.
    std::vector<std::uint32_t> score_masks_;
    // By node, in a classifier with only one tree.
    std::vector<std::int64_t> leaf_labels_;
    std::vector<float> leaf_probabilities_;
};

}  // namespace agilephy::cqi

// SPDX-License-Identifier: GPL-3.0-or-later
// MLP-BP and RMLP-BP: one hidden ReLU layer that learns online by backpropagation.
// In fixed point this is the bit-exact model of the `predictor` core.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "predict/axes.h"
#include "predict/history.h"

namespace agilephy::predict {

struct NetworkSettings {
    std::size_t n_inputs, n_hidden, horizon;
    double learning_rate, penalty;
    bool recurrent;  ///< The first input is the network's previous output.
    bool output_relu;
    /// For each hidden neuron, then the output: its weights, its bias.
    std::vector<double> weights;
};

template <class Format>
class Network {
   public:
    Network(Format format, const NetworkSettings& settings)
        : format_(format),
          settings_(settings),
          rate_(format.encode(settings.learning_rate)),
          penalty_(format.encode(settings.penalty)),
          samples_(settings.horizon + settings.n_inputs),
          outputs_(settings.horizon),
          inputs_(settings.n_inputs + 1, format.encode(1)),
          hidden_(settings.n_hidden + 1, format.encode(1)) {
        reset_weights();
    }

    void initialize(double x) {
        samples_.fill(format_.encode(x));
        outputs_.fill(format_.encode(x));
    }

    /// Trains on the inputs of `horizon` samples ago with target x, then predicts.
    double step(double x, bool) {
        samples_.push(format_.encode(x));
        // Constant sizes let the compiler unroll the loops.
        const bool has_default_sizes =
            settings_.n_inputs == kDefaultSize && settings_.n_hidden == kDefaultSize;
        Value y = has_default_sizes ? train_and_predict<kDefaultSize>() : train_and_predict<0>();
        if (!(std::abs(format_.decode(y)) <= kMaxMagnitude)) {  // Learning has diverged.
            reset_weights();
            y = samples_[0];
        }
        outputs_.push(y);
        return format_.decode(y);
    }

   private:
    using Value = typename Format::Value;
    static constexpr std::size_t kDefaultSize = 4;

    /// `ConstantSize` is the number of inputs and of hidden neurons, or 0.
    template <std::size_t ConstantSize>
    [[gnu::flatten]] Value train_and_predict() {
        const std::size_t n_inputs = ConstantSize ? ConstantSize : settings_.n_inputs;
        const std::size_t n_hidden = ConstantSize ? ConstantSize : settings_.n_hidden;
        const Value prediction = forward(settings_.horizon, n_inputs, n_hidden);
        backpropagate(format_.narrow(rate_ * (samples_[0] - prediction)), n_inputs, n_hidden);
        return forward(0, n_inputs, n_hidden);
    }

    void reset_weights() {
        weights_.clear();
        for (const double weight : settings_.weights) weights_.push_back(format_.encode(weight));
    }

    /// `inputs` and `weights` have `count` values and a bias.
    Value compute_neuron(const Value* weights, const Value* inputs, std::size_t count) const {
        Value total = 0;
        for (std::size_t i = 0; i <= count; ++i) total += weights[i] * inputs[i];
        return format_.narrow(total);
    }

    Value forward(std::size_t age, std::size_t n_inputs, std::size_t n_hidden) {
        inputs_[0] = settings_.recurrent ? outputs_[age] : samples_[age];
        for (std::size_t i = 1; i < n_inputs; ++i)
            inputs_[i] = samples_[age + i - settings_.recurrent];
        const Value* weights = weights_.data();
        for (std::size_t j = 0; j < n_hidden; ++j, weights += n_inputs + 1) {
            hidden_[j] = std::max<Value>(compute_neuron(weights, inputs_.data(), n_inputs), 0);
        }
        const Value y = compute_neuron(weights, hidden_.data(), n_hidden);
        return settings_.output_relu ? std::max<Value>(y, 0) : y;
    }

    /// `gradient` is the learning rate times the error. It passes an output ReLU unchanged, which
    /// would otherwise stay inactive permanently.
    void backpropagate(Value gradient, std::size_t n_inputs, std::size_t n_hidden) {
        Value* const output = &weights_[n_hidden * (n_inputs + 1)];
        for (std::size_t j = 0; j < n_hidden; ++j) {
            const Value delta = hidden_[j] > 0 ? format_.narrow(gradient * output[j]) : 0;
            update_weights(&weights_[j * (n_inputs + 1)], delta, inputs_.data(), n_inputs);
        }
        update_weights(output, gradient, hidden_.data(), n_hidden);
    }

    void update_weights(Value* __restrict weights, Value gradient, const Value* inputs,
                        std::size_t count) const {
        for (std::size_t i = 0; i <= count; ++i) {
            const Value change = gradient * inputs[i] - penalty_ * weights[i];
            weights[i] = format_.narrow(format_.widen(weights[i]) + change);
        }
    }

    Format format_;
    NetworkSettings settings_;
    Value rate_, penalty_;
    History<Value> samples_, outputs_;
    std::vector<Value> inputs_, hidden_;  // Each ends in a one, for the bias.
    std::vector<Value> weights_;
};

}  // namespace agilephy::predict

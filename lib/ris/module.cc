// SPDX-License-Identifier: GPL-3.0-or-later
#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "ris/exact_solver.h"
#include "ris/rate_annealer.h"

namespace py = pybind11;
using agilephy::Complex;
using agilephy::ExactSolver;
using agilephy::kLanes;
using agilephy::RateAnnealer;

namespace {

using ComplexArray = py::array_t<Complex, py::array::c_style | py::array::forcecast>;
using Pattern = py::array_t<std::int64_t>;

Pattern solve(const ExactSolver& solver, const ComplexArray& cascade, Complex direct) {
    Pattern pattern(std::vector<py::ssize_t>(cascade.shape(), cascade.shape() + cascade.ndim()));
    std::int64_t* out = pattern.mutable_data();
    {
        py::gil_scoped_release release_gil;
        solver.solve(cascade.data(), cascade.size(), direct, out);
    }
    return pattern;
}

/// Solves for far-field directions on a rectangular grid with a fixed incident field.
struct GridSolver {
    ExactSolver solver;
    std::vector<double> x_rad, y_rad;  // Column and row coordinates times the wavenumber.
    std::vector<Complex> incident;     // Row by row; 0 at a cell that cannot switch.
    std::vector<Complex> stuck;        // The field reflected by such a cell; 0 at the others.

    Pattern steer(double u, double v, Complex direct) const {
        Pattern pattern(incident.size());
        std::int64_t* out = pattern.mutable_data();
        {
            py::gil_scoped_release release_gil;
            std::vector<Complex> column_phasors(x_rad.size()), cascade(incident.size());
            for (std::size_t c = 0; c < column_phasors.size(); ++c)
                column_phasors[c] = std::polar(1., u * x_rad[c]);
            std::size_t n = 0;
            for (const double y : y_rad) {
                const Complex row_phasor = std::polar(1., v * y);
                for (const Complex column : column_phasors) {
                    const Complex outgoing = row_phasor * column;
                    direct += stuck[n] * outgoing;
                    cascade[n] = incident[n] * outgoing;
                    ++n;
                }
            }
            solver.solve(cascade.data(), n, direct, out);
        }
        return pattern;
    }
};

GridSolver make_grid_solver(const ExactSolver& solver, std::vector<double> x_rad,
                            std::vector<double> y_rad, const ComplexArray& incident,
                            const ComplexArray& stuck) {
    const py::ssize_t n_cells = x_rad.size() * y_rad.size();
    if (incident.size() != n_cells || stuck.size() != n_cells) {
        throw std::invalid_argument("incident and stuck need one value for each cell");
    }
    return {solver,
            std::move(x_rad),
            std::move(y_rad),
            {incident.data(), incident.data() + n_cells},
            {stuck.data(), stuck.data() + n_cells}};
}

/// Returns `values`, [users, subcarriers, cells], times `scale` in the layout of
/// RateAnnealer::cascade.
std::vector<agilephy::ComplexRow> pack_rows(const py::array_t<Complex>& values, double scale) {
    const auto view = values.unchecked<3>();
    const py::gil_scoped_release release_gil;
    const std::size_t user_count = view.shape(0), cell_count = view.shape(2);
    const std::size_t row_count = agilephy::count_rows(view.shape(1));
    std::vector<agilephy::ComplexRow> rows(cell_count * user_count * row_count);
    for (std::size_t user = 0; user < user_count; ++user) {
        for (std::size_t row = 0; row < row_count; ++row) {
            const std::size_t lane_count = agilephy::count_active_lanes(row, view.shape(1));
            for (std::size_t cell = 0; cell < cell_count; ++cell) {
                auto& out = rows[(cell * user_count + user) * row_count + row];
                for (std::size_t lane = 0; lane < lane_count; ++lane) {
                    const Complex value = view(user, row * kLanes + lane, cell) * scale;
                    out.re[lane] = static_cast<float>(value.real());
                    out.im[lane] = static_cast<float>(value.imag());
                }
            }
        }
    }
    return rows;
}

RateAnnealer make_rate_annealer(const py::array_t<Complex>& cascade,
                                const py::array_t<Complex>& direct,
                                std::vector<agilephy::Sample> states, double scale,
                                std::size_t rows_per_product) {
    if (cascade.ndim() != 3 || direct.ndim() != 3 || direct.shape(0) != cascade.shape(0) ||
        direct.shape(1) != cascade.shape(1) || direct.shape(2) != 1 || !cascade.size() ||
        !rows_per_product) {
        throw std::invalid_argument(
            "cascade must be [users, subcarriers, cells], direct [users, subcarriers, 1], and "
            "rows_per_product above 0");
    }
    return {static_cast<std::size_t>(cascade.shape(0)),
            agilephy::count_rows(cascade.shape(1)),
            static_cast<std::size_t>(cascade.shape(2)),
            std::move(states),
            pack_rows(cascade, scale),
            pack_rows(direct, scale),
            rows_per_product};
}

std::pair<double, Pattern> anneal(const RateAnnealer& annealer, const Pattern& initial,
                                  const py::array_t<double>& sweeps, std::size_t max_descent_sweeps,
                                  std::uint32_t seed) {
    const auto sweep_view = sweeps.unchecked<2>();
    const auto initial_view = initial.unchecked<1>();
    if (static_cast<std::size_t>(initial.size()) != annealer.cell_count || !sweeps.shape(0) ||
        sweeps.shape(1) != 2) {
        throw std::invalid_argument("initial must be [cells], and sweeps [n, 2] with n above 0");
    }
    std::vector<agilephy::AnnealingSweep> schedule;
    for (py::ssize_t i = 0; i < sweeps.shape(0); ++i)
        schedule.push_back({sweep_view(i, 0), sweep_view(i, 1)});
    Pattern pattern(initial.size());
    std::int64_t* out = pattern.mutable_data();
    for (py::ssize_t cell = 0; cell < initial.size(); ++cell) {
        out[cell] = initial_view(cell);
        if (static_cast<std::size_t>(out[cell]) >= annealer.states.size())
            throw std::invalid_argument("initial must hold indices of states");
    }
    double objective;
    {
        const py::gil_scoped_release release_gil;
        objective = annealer.anneal(schedule, max_descent_sweeps, seed, out);
    }
    return {objective, pattern};
}

}  // namespace

PYBIND11_MODULE(_kernels_ris, module) {
    module.doc() = "The solvers' kernels. Private: use agilephy.ris.";
    py::class_<ExactSolver>(module, "ExactSolver")
        .def(py::init<std::vector<Complex>>())
        .def("solve", &solve);
    py::class_<GridSolver>(module, "GridSolver")
        .def(py::init(&make_grid_solver))
        .def("steer", &GridSolver::steer);
    py::class_<RateAnnealer>(module, "RateAnnealer")
        .def(py::init(&make_rate_annealer))
        .def("anneal", &anneal);
}

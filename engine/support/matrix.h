#pragma once

#include <span>
#include <vector>

namespace runnel {

/// A dense row-major table of doubles, zero at first.
class Matrix {
 public:
  Matrix() = default;
  Matrix(size_t rows, size_t columns) : rows_(rows), columns_(columns), cells_(rows * columns) {}
  explicit Matrix(std::span<const double> row)
      : rows_(1), columns_(row.size()), cells_(row.begin(), row.end()) {}

  size_t rows() const { return rows_; }
  size_t columns() const { return columns_; }
  double& operator()(size_t row, size_t column) { return cells_[row * columns_ + column]; }
  double operator()(size_t row, size_t column) const { return cells_[row * columns_ + column]; }
  std::span<double> row(size_t index) { return {cells_.data() + index * columns_, columns_}; }
  std::span<const double> row(size_t index) const { return {cells_.data() + index * columns_, columns_}; }

 private:
  size_t rows_ = 0;
  size_t columns_ = 0;
  std::vector<double> cells_;
};

}  // namespace runnel

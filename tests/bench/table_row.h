#pragma once

#include <filesystem>
#include <functional>
#include <map>

#include "engine/tensor/shape.h"

namespace runnel::bench {

/// A line of a CSV file. What is missing or malformed throws `InputError`.
class Row {
 public:
  Row(const std::vector<std::string>& columns, const std::vector<std::string>& cells);

  bool has(const std::string& column) const { return cells_.contains(column); }
  const std::string& cell(const std::string& column) const;
  int64_t whole(const std::string& column, int64_t smallest = 1) const;
  double real(const std::string& column) const;
  /// A cell such as "2x8x4", which must multiply to `extent`.
  Shape factors(const std::string& column, size_t count, int64_t extent) const;

 private:
  std::map<std::string, std::string> cells_;
};

/// An `InputError` of `visit` is given the line's number.
void for_each_row(const std::filesystem::path& path, const std::function<void(const Row&)>& visit);

}  // namespace runnel::bench

#include "tests/bench/table_row.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "engine/support/error.h"
#include "engine/support/files.h"

namespace runnel::bench {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text + separator);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

template <class Number>
Number parse(const std::string& column, const std::string& text, Number smallest) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value >= smallest) || value > 1e12) {
    throw InputError(fmt::format("{} cannot be '{}'", column, text));
  }
  return value;
}

}  // namespace

Row::Row(const std::vector<std::string>& columns, const std::vector<std::string>& cells) {
  if (cells.size() != columns.size()) {
    throw InputError(fmt::format("it has {} cells, and the header {}", cells.size(), columns.size()));
  }
  for (size_t c = 0; c < cells.size(); ++c) cells_[columns[c]] = cells[c];
}

const std::string& Row::cell(const std::string& column) const {
  if (!has(column)) throw InputError(fmt::format("the table has no column '{}'", column));
  return cells_.at(column);
}

int64_t Row::whole(const std::string& column, int64_t smallest) const {
  return parse(column, cell(column), smallest);
}

double Row::real(const std::string& column) const { return parse(column, cell(column), 1e-9); }

Shape Row::factors(const std::string& column, size_t count, int64_t extent) const {
  Shape values;
  double total = 1;
  for (const std::string& part : split(cell(column), 'x')) {
    total *= static_cast<double>(values.emplace_back(parse(column, part, int64_t{1})));
  }
  if (values.size() != count || total != static_cast<double>(extent)) {
    throw InputError(fmt::format("{} = {} is not {} factors of {}", column, cell(column), count, extent));
  }
  return values;
}

void for_each_row(const std::filesystem::path& path, const std::function<void(const Row&)>& visit) {
  std::vector<std::string> columns;
  size_t number = 0;
  std::string text = read_file(path);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  for (std::string line : split(text, text.find('\n') == std::string::npos ? '\r' : '\n')) {
    ++number;
    // No cell holds more than a name, so spaces, quotes and letter case carry no meaning.
    std::erase_if(line, [](char letter) { return letter == ' ' || letter == '\r' || letter == '"'; });
    std::ranges::transform(line, line.begin(), [](unsigned char letter) { return std::tolower(letter); });
    if (line.find_first_not_of(",;\t") == std::string::npos) continue;
    const size_t separator = line.find_first_of(";\t");
    const std::vector<std::string> cells =
        split(line, separator == std::string::npos ? ',' : line[separator]);
    try {
      if (columns.empty()) {
        columns = cells;
      } else {
        visit(Row(columns, cells));
      }
    } catch (const InputError& error) {
      throw InputError(fmt::format("line {} of '{}': {}", number, path.string(), error.what()));
    }
  }
}

}  // namespace runnel::bench

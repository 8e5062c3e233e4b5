#pragma once

#include "engine/import/text/syntax.h"

namespace runnel::text {

struct Token {
  enum class Kind : uint8_t { Word, Number, Sign, LineEnd, FileEnd };
  Kind kind;
  Position at;
  std::string text;
  long double number = 0;
};

/// Ends in a `LineEnd` and a `FileEnd`. A line goes on inside brackets, and after a comma or an operator.
std::vector<Token> tokenize(std::string_view source);

}  // namespace runnel::text

#pragma once

#include <string>
#include <vector>

#include "engine/support/error.h"

/// The syntax of an expression file; docs/expressions.md describes it.
namespace runnel::text {

/// Both count from 1, and a column is a character.
struct Position {
  int line = 1;
  int column = 1;
};

/// Its message is the position, and then the reason.
class TextError : public InputError {
 public:
  TextError(Position where, const std::string& why);

  Position at;
  std::string reason;
};

/// Throws `TextError`.
[[noreturn]] void fail(Position at, const std::string& message);

struct Expression;

/// A name that is being introduced, with the sizes that follow it, if any.
struct Binding {
  Position at;
  std::string name;
  std::vector<Expression> sizes;
};

struct Expression {
  enum class Kind : uint8_t {
    Number,
    Name,
    Element,    ///< The operands are its indices.
    Padded,     ///< An element, and the number that it reads outside its tensor.
    Call,       ///< Operators too, by their signs.
    Reduction,  ///< Of the one operand over `axes`.
  };
  Kind kind;
  Position at;
  std::string name{};
  long double number = 0;  ///< It holds every 64-bit integer.
  std::vector<Expression> operands{};
  std::vector<Binding> axes{};
};

/// `size`, `input`, `const` or `output`, and one name.
struct Declaration {
  std::string keyword;
  std::string type;  ///< May be empty.
  Binding binding;
};

struct Definition {
  Position at;
  std::string name;
  std::vector<Binding> axes;
  Expression value;
};

struct Program {
  std::vector<Declaration> declarations;
  std::vector<Definition> definitions;
};

Program parse(std::string_view source);

}  // namespace runnel::text

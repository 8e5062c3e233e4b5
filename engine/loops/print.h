#pragma once

#include "engine/loops/nest.h"

namespace runnel {

/// The buffers, then each region as indented pseudo-code. Works on symbolic and concrete nests.
std::string to_string(const LoopNest& nest);

/// The first line of a statement, without its body.
std::string headline(const Statement& statement);
const char* scope_name(Scope scope);
const char* loop_word(LoopKind kind);

}  // namespace runnel

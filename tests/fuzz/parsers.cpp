#include "tests/fuzz/parsers.h"

#include <unistd.h>

#include "engine/import/operator_string.h"
#include "engine/import/text/expression_file.h"
#include "engine/io/npy.h"
#include "engine/measure/protocol.h"
#include "engine/support/files.h"
#include "sessions/analysis/wording.h"
#include "sessions/log/log_text.h"

namespace runnel::testing {
namespace {

template <class Refusal = InputError, class Read>
bool accepts(Read read) {
  try {
    read();
    return true;
  } catch (const Refusal&) {
    return false;
  }
}

bool as_expressions(std::string_view bytes) {
  GivenInputs given;
  return accepts([&] { parse_expressions(bytes, {}, given); });
}

bool as_operator(std::string_view bytes) {
  GivenInputs given;
  return accepts([&] { parse_operator(std::string(bytes), given); });
}

bool as_tensor(std::string_view bytes) {
  return accepts([&] { read_tensor(MemoryFile(bytes).path()); });
}

bool as_model(std::string_view bytes) {
  GivenInputs given;
  return accepts([&] { import_onnx(MemoryFile(bytes).path(), {}, given); });
}

bool as_log(std::string_view bytes) {
  return !ends_in_header(bytes) && accepts([&] { summary_text(parse_log(intact_part(bytes), "log")); });
}

/// A stream of frames, each of which is read as a request and as a reply.
bool as_frames(std::string_view bytes) {
  const MemoryFile stream(bytes);
  lseek(stream.descriptor(), 0, SEEK_SET);
  const Channel channel(stream.descriptor(), -1);
  bool understood = false;
  const bool framed = accepts<ProtocolError>([&] {
    std::string banner;
    for (std::optional<Frame> frame = channel.receive({}, &banner); frame; frame = channel.receive()) {
      understood |= accepts<ProtocolError>([&] { protocol::decode_reply(*frame); });
      understood |= accepts<ProtocolError>([&] {
        protocol::encode(protocol::decode_request(*frame), protocol::decode_terms(*frame).timeout_s);
      });
    }
  });
  return framed && understood;
}

}  // namespace

const std::map<std::string, Parser>& parsers() {
  static const std::map<std::string, Parser> table{
      {"expressions", as_expressions}, {"operators", as_operator}, {"npy", as_tensor}, {"log", as_log},
      {"frames", as_frames},           {"onnx", as_model}};
  return table;
}

}  // namespace runnel::testing

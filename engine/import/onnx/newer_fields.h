#pragma once

#include <google/protobuf/message_lite.h>
#include <google/protobuf/unknown_field_set.h>

#include <vector>

#include "engine/support/error.h"

namespace runnel::onnx_import {

/// The bytes of each value of a field of texts or messages. Some fields are newer than the ONNX library, so
/// they are read by their numbers.
inline std::vector<std::string> newer_field(const google::protobuf::MessageLite& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  ensure(fields.ParseFromString(message.SerializeAsString()), "a message does not read back");
  std::vector<std::string> values;
  for (int at = 0; at < fields.field_count(); ++at) {
    const google::protobuf::UnknownField& field = fields.field(at);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      values.emplace_back(field.length_delimited());
  }
  return values;
}

}  // namespace runnel::onnx_import

#pragma once

#include <QTemporaryDir>
#include <QTest>
#include <filesystem>

#include "engine/support/error.h"

namespace runnel::testing {

/// The message of the `InputError` that `action` throws, or a note that it threw none.
template <class Action>
QString refusal_of(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(nothing was refused)";
}

inline std::filesystem::path path_in(const QTemporaryDir& folder, const char* name) {
  return folder.filePath(name).toStdString();
}
inline std::filesystem::path model_folder(const std::string& name) {
  return std::filesystem::path(RUNNEL_TEST_DIR) / "models" / name;
}

}  // namespace runnel::testing

#define VERIFY_CONTAINS(text, part)                              \
  do {                                                           \
    const auto whole_text = QString(text);                       \
    QVERIFY2(whole_text.contains(part), qPrintable(whole_text)); \
  } while (false)

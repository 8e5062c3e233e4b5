#pragma once

#include <QAbstractItemModelTester>
#include <QApplication>
#include <QTest>

#include "engine/backend/cuda/nvrtc.h"
#include "tests/gui/driver.h"

namespace runnel::testing {

/// The base of a suite that works the window on a small product: timed on the CPU, or predicted for a GPU.
class TunedWindow : public QObject {
 public:
  explicit TunedWindow(bool cuda) : cuda_(cuda) {}

 protected:
  /// Leaves the session "own" on show, and a shorter one in "other". Qt's tester watches every table.
  void tune() {
    if (cuda_ && !why_cuda_cannot_compile(80).empty()) QSKIP("This build has no NVRTC.");
    for (const ui::TableView* table : user_.window().findChildren<ui::TableView*>()) {
      new QAbstractItemModelTester(qobject_cast<QSortFilterProxyModel*>(table->model())->sourceModel(),
                                   table->model());
    }
    user_.start_session(workload(), "other", target(), 3);
    user_.finish();
    user_.start_session(workload(), "own", target(), cuda_ ? 12 : 48);
    user_.finish();
  }

  const SessionState& state() const { return user_.state(); }
  const Trial& selected() const { return state().trials()[user_.selection().trial().value()]; }
  static QString workload() { return "dense:m=60,n=90,k=128"; }
  QString target() const { return cuda_ ? "A100" : "CPU"; }
  /// A knob of the register tile, and one of the other axis.
  std::string tile() const { return cuda_ ? "m_virtual" : "m_reg"; }
  std::string other_tile() const { return cuda_ ? "n_thread" : "n_reg"; }

  bool cuda_;
  Driver user_;
};

template <class Suite>
int test_on_both_devices(int argc, char** argv) {
  const QApplication app(argc, argv);
  int failures = 0;
  for (const bool cuda : {false, true}) {
    Suite suite(cuda);
    failures += QTest::qExec(&suite, argc, argv);
  }
  return failures;
}

}  // namespace runnel::testing

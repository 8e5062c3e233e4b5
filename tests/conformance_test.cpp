#include "tests/support/conformance.h"

#include "tests/support/testing.h"

using namespace runnel::testing;

class ConformanceTest : public QObject {
  Q_OBJECT

 private slots:
  void initTestCase() {
    if (!std::filesystem::exists(kConformanceFolder) && !qEnvironmentVariableIsSet("CI"))
      QSKIP("it needs Debian's libonnx-testdata");
    QVERIFY2(std::filesystem::exists(kConformanceFolder), "install libonnx-testdata");
  }

  void each_case_passes_or_is_refused() {
    const Conformance result = run_conformance(kConformanceFolder);
    for (const auto& [name, fault] : result.wrong) qWarning("%s: %s", name.c_str(), fault.c_str());
    qInfo("%d passed, %zu refused", result.passed, result.refused.size());
    QCOMPARE(result.wrong.size(), 0);
    QVERIFY(result.passed >= 812);
    VERIFY_CONTAINS(result.refused.at("node/test_det_2d").c_str(), "Det node");
  }

  void so_does_each_with_a_range_for_a_length() {
    const Conformance result = run_conformance_over_ranges(
        kConformanceFolder, std::max(1, qEnvironmentVariableIntValue("RUNNEL_TEST_SEEDS")));
    for (const auto& [name, fault] : result.wrong) qWarning("%s: %s", name.c_str(), fault.c_str());

    qInfo("%d passed, %zu refused", result.passed, result.refused.size());
    QCOMPARE(result.wrong.size(), 0);
    QVERIFY(result.passed >= 727);
  }
};

QTEST_APPLESS_MAIN(ConformanceTest)
#include "conformance_test.moc"

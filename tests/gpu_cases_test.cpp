// What real_gpu_test does on a GPU where every kernel fails.

#include "engine/support/files.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;

class GpuCasesTest : public QObject {
  Q_OBJECT

 private slots:
  void a_fault_names_its_kernel_and_the_later_ones_still_run_data() {
    QTest::addColumn<QString>("fault");
    QTest::addColumn<QString>("reason");
    QTest::newRow("a wrong result") << "" << "element 0 is";
    QTest::newRow("a sticky error") << "sticky" << "CUDA_ERROR_ILLEGAL_ADDRESS";
    QTest::newRow("a hang") << "hang" << "it hangs";
  }
  void a_fault_names_its_kernel_and_the_later_ones_still_run() {
    QFETCH(const QString, fault);
    QFETCH(const QString, reason);
    const QTemporaryDir scratch;
    // With no seeds, the cases are the seven matrix instructions alone.
    const Outcome outcome =
        run_in(scratch.path(), "env",
               {QString("LD_LIBRARY_PATH=") + RUNNEL_STAND_IN_DIR, "STAND_IN_FAULT=" + fault,
                program("real_gpu_test"), "--seeds=0", "--networks=0", "--first=4", "--sources=kept",
                fault == "hang" ? "--timeout=0.5" : "--timeout=600"});
    VERIFY_CONTAINS(outcome.output, "FAIL case 4 (mma.u8.s8 alone, mma_tiles)");
    VERIFY_CONTAINS(outcome.output, "FAIL case 6 (mma.u8.u8 alone, mma_tiles)");
    VERIFY_CONTAINS(outcome.output, "3 of 7 cases failed");
    QCOMPARE(outcome.output.count(reason), 3);
    QCOMPARE(outcome.status, 1);
    VERIFY_CONTAINS(read_file(path_in(scratch, "kept/case_5.cu")).c_str(), "s32.s8.u8.s32");
  }
};

QTEST_GUILESS_MAIN(GpuCasesTest)
#include "gpu_cases_test.moc"

#include "engine/measure/runner.h"
#include "engine/tensor/operators.h"
#include "sessions/log/log.h"
#include "sessions/tuning/devices.h"
#include "tests/support/cuda_on_host.h"
#include "tests/support/programs.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

/// Children of this process get the stand-in driver; see stand_in/driver.cpp for its faults.
class CudaDriverTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;
  const QByteArray library_path_ = qgetenv("LD_LIBRARY_PATH");
  const QStringList run_dense_{"run", "dense:m=8,n=8,k=8", "--target", "cuda", "--repeat", "1"};
  Runner runner_{example_gpu(), [] { return false; }};
  RunnerTask task_{make_test_case(
      operators::elementwise({{"x", {4096}}}, [](const std::vector<Value>& v) { return v[0] * 2; }), false)};

  static KernelImage kernel(const char* behaviour, int64_t shared_bytes = 0) {
    return {behaviour, {}, {{"compute_y", 32, 128, shared_bytes}}, {}, 0, {}};
  }
  Measurement measure(const KernelImage& image) { return runner_.measure(task_, {&image}, {}).front(); }

  void expect_failure(const KernelImage& image, TrialStatus status, const char* reason) {
    const Measurement result = measure(image);
    VERIFY_CONTAINS(result.message.c_str(), reason);
    QCOMPARE(result.status, status);
    QCOMPARE(measure(kernel("double")).status, TrialStatus::Ok);
  }

  void expect_exit(const char* fault, int status, const char* reason) {
    qputenv("STAND_IN_FAULT", fault);
    const Outcome outcome = runnel_with(run_dense_);
    VERIFY_CONTAINS(outcome.errors, reason);
    QCOMPARE(outcome.status, status);
  }

 private slots:
  void init() {
    qputenv("LD_LIBRARY_PATH", RUNNEL_STAND_IN_DIR ":" + library_path_);
    qunsetenv("STAND_IN_FAULT");
  }

  void no_driver() {
    if (!probe_machine(true).why_no_gpu.starts_with("no NVIDIA driver")) QSKIP("this machine has a driver");
    qputenv("LD_LIBRARY_PATH", library_path_);
    expect_exit("", 2, "no NVIDIA driver is installed");
  }

  void no_device() {
    expect_exit("no_device", 2, "CUDA_ERROR_NO_DEVICE");
    QCOMPARE(runnel_with({"devices", "--json"}).json()["auto"].toString(), "cpu");
  }

  void a_driver_older_than_the_toolkit() { expect_exit("old_driver", 2, "supports CUDA 11.4"); }
  void no_memory_for_a_model() { expect_exit("no_memory", 1, "CUDA_ERROR_OUT_OF_MEMORY"); }

  // The stand-in has 4 GiB. Each of the five layers fits it, and their weights together do not.
  void a_model_too_large_for_the_gpu_is_refused_before_tuning() {
    write_file(path_in(scratch_, "large.rnl"), R"(size N = 16384
      input x[N]
      const a[N, N], b[N, N], c[N, N], d[N, N], e[N, N]
      p[i] = sum(k; a[i, k] * x[k])
      q[i] = sum(k; b[i, k] * p[k])
      r[i] = sum(k; c[i, k] * q[k])
      s[i] = sum(k; d[i, k] * r[k])
      y[i] = sum(k; e[i, k] * s[k]))");
    const Outcome outcome =
        runnel_with({"tune", scratch_.filePath("large.rnl"), "--session", scratch_.filePath("large")});
    VERIFY_CONTAINS(outcome.errors,
                    "the model is too large: it needs about 5.37 GB of memory, and the GPU has 4.29 GB");
    QCOMPARE(outcome.status, 2);
    QVERIFY(!is_session(path_in(scratch_, "large")));
  }

  void nvrtc_may_be_absent_or_come_from_pip() {
    if (under_address_sanitizer()) QSKIP("the sanitizer must be the first library to load");
    const auto without_toolkit = [&](const QStringList& arguments) {
      return run_in({}, "env",
                    QStringList{"LD_PRELOAD=" RUNNEL_STAND_IN_DIR "/libno_toolkit.so",
                                "PYTHONPATH=" + scratch_.filePath("site-packages"), program("runnel")} +
                        arguments);
    };
    if (without_toolkit(run_dense_).status == 0) QSKIP("this machine's Python has NVRTC");
    VERIFY_CONTAINS(without_toolkit(run_dense_).errors, "NVRTC " RUNNEL_CUDA_MAJOR " is not installed");
    QCOMPARE(without_toolkit({"run", "dense:m=8,n=8,k=8", "--repeat", "1", "--target", "cpu"}).status, 0);

    const std::filesystem::path folder = path_in(scratch_, "site-packages/nvidia/cuda_nvrtc/lib");
    std::filesystem::create_directories(folder);
    for (const auto& file :
         std::filesystem::directory_iterator(std::filesystem::path(RUNNEL_NVRTC).parent_path())) {
      if (file.path().filename().string().starts_with("libnvrtc"))
        create_symlink(file, folder / file.path().filename());
    }
    QCOMPARE(without_toolkit(run_dense_).errors, "");
  }

  void no_program_needs_nvrtc_to_start() {
    for (const char* name : {"runnel", "runnel-builder", "runnel-worker"}) {
      const Outcome needed = run_in({}, "readelf", {"-d", program(name)});
      QVERIFY2(needed.output.contains("libc.so") && !needed.output.contains("nvrtc"), name);
    }
  }

  void no_memory_for_a_candidate() {
    KernelImage greedy = kernel("double");
    greedy.extras = {{int64_t{1} << 33, false}};
    expect_failure(greedy, TrialStatus::RuntimeError, "CUDA_ERROR_OUT_OF_MEMORY");
  }

  void a_failed_launch() {
    expect_failure(kernel("bad_launch"), TrialStatus::RuntimeError, "LAUNCH_OUT_OF_RESOURCES");
  }
  void a_sticky_error() { expect_failure(kernel("sticky"), TrialStatus::RuntimeError, "ILLEGAL_ADDRESS"); }
  void a_kernel_that_writes_nothing() {
    expect_failure(kernel("idle"), TrialStatus::WrongResult, "never written");
  }
  void limits_are_read_before_a_launch() {
    expect_failure(kernel("few_threads"), TrialStatus::RuntimeError, "allows it 64");
  }
  void large_shared_memory_is_reserved_first() {
    QCOMPARE(measure(kernel("double", 90000)).status, TrialStatus::Ok);
  }

  void a_hang() {
    const double usual = std::exchange(task_.timeout_s, 0.5);
    const Measurement result = measure(kernel("hang"));
    task_.timeout_s = usual;
    QCOMPARE(result.status, TrialStatus::Timeout);
    QCOMPARE(measure(kernel("double")).status, TrialStatus::Ok);
  }

  // By the stand-in's clock, a kernel takes 1/64 ms, and a graph's launch 32 times as long.
  void a_timing_leaves_out_the_launch() {
    QCOMPARE(measure(kernel("double")).latency_ms().value_or(0), 0x1p-6);
  }

  // This kernel fails if a timed run finds its input in the cache.
  void cold_runs_share_a_launch_and_each_has_its_own_constants() {
    RunnerTask cold = task_;
    cold.test.key += " cold";
    cold.test.cold_constants = cold.test.arguments.front().constant = true;
    const KernelImage image = kernel("double_cold");
    QCOMPARE(runner_.measure(cold, {&image}, {}).front().latency_ms().value_or(0), 0x1p-6);
    QCOMPARE(measure(image).status, TrialStatus::RuntimeError);
  }

  void a_model_is_one_graph_on_the_chosen_device() {
    VERIFY_CONTAINS(runnel_with({"devices"}).output, "device 1: Stand-in, sm_86, 10 SMs");
    qputenv("STAND_IN_FAULT", "report");
    const Outcome outcome =
        runnel_with({"run", QString::fromStdString(model_folder("resnet50_dynamo") / "model.onnx"),
                     "--device", "1", "--repeat", "2"});
    // Two of the eight convolutions are stacked, and each product packs its weights once.
    VERIFY_CONTAINS(outcome.errors,
                    QRegularExpression(R"(device 1, 7 lone launches, [1-9]\d* graph launches, 0 leaks)"));
    VERIFY_CONTAINS(runnel_with(run_dense_ + QStringList{"--device", "2"}).errors, "there is no GPU 2");
  }

  void kernels_that_compute_nothing_are_never_ranked() {
    const Outcome outcome =
        runnel_with({"tune", "dense:m=32,n=32,k=32", "--session", scratch_.filePath("idle"), "--trials", "3",
                     "--cost-model", "analytic"});
    VERIFY_CONTAINS(outcome.errors, "on the cuda target");
    VERIFY_CONTAINS(outcome.errors, "Every trial of dense_32x32");
    QCOMPARE(outcome.status, 1);
    const SessionState state = read_session(path_in(scratch_, "idle"));
    QCOMPARE(state.trials().size(), 3);
    QCOMPARE(state.trials().back().result.status, TrialStatus::WrongResult);
    QVERIFY(state.best_trial(0) == nullptr);
  }
};

QTEST_GUILESS_MAIN(CudaDriverTest)
#include "cuda_driver_test.moc"

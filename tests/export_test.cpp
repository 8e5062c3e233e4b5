#include <QJsonArray>
#include <nlohmann/json.hpp>

#include "engine/backend/cuda/nvrtc.h"
#include "engine/io/npy.h"
#include "engine/runtime/device.h"
#include "engine/support/process.h"
#include "engine/target/host_cpu.h"
#include "engine/target/matrix_instructions.h"
#include "sessions/exports/tables.h"
#include "sessions/log/log.h"
#include "tests/support/onnx_fixture.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;
using namespace runnel::testing::onnx_text;

class ExportTest : public QObject {
  Q_OBJECT

  OnnxFixture onnx_;
  const QString folder_ = onnx_.folder.path();

  Outcome runnel_here(const QStringList& arguments) const {
    return run_in(folder_, program("runnel"), arguments);
  }
  QString text_of(const char* file) const {
    return QString::fromStdString(read_file(path_in(onnx_.folder, file)));
  }

  Outcome export_untuned(const QString& workload, const QString& output, const QStringList& more = {}) const {
    return runnel_here(
        QStringList{"export", "tuned", "--format", "library", "--workload", workload, "--output", output} +
        more);
  }

  /// The library's C sources are held to the compiler's warnings too.
  void expect_clean_sources(const QString& name) const {
    QCOMPARE(run_in(folder_ + "/" + name, "cc",
                    {"-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-I.",
                     "src/" + name + ".c", "example.c"})
                 .errors,
             "");
  }

 private slots:
  void initTestCase() {
    const std::string name = "\"*/ ?\?/\\n%s";
    onnx_.model_of(input("x", {40000}) + input(name, {1}, DataType::Int64) + floats("w", {3}, {7, 8, 9}) +
                   node("Gather", {"w", name}, "g") + node("Mul", {"x", "g"}, "y"));
    QCOMPARE(runnel_here({"tune", "model.onnx", "--session", "tuned", "--target", "cpu", "--trials", "6",
                          "--cost-model", "analytic"})
                 .status,
             0);
  }

  void libraries_serve_a_c_program_on_several_threads() {
    for (const QString name : {"first", "second"}) {
      const Outcome outcome = runnel_with({"export", folder_ + "/tuned", "--format", "library", "--output",
                                           folder_ + "/" + name, "--name", name, "--strict", "--json"});
      QVERIFY2(outcome.json()["tuned_kernels"].toInt() == 2, qPrintable(outcome.errors));
    }
    expect_clean_sources("first");
    const std::string weights = read_file(path_in(onnx_.folder, "first/first.weights"));
    write_file(path_in(onnx_.folder, "cut.weights"), weights.substr(0, weights.size() - 1));
    for (const QString ending : {".a", ".so"}) {
      const QStringList build{QString(RUNNEL_TEST_DIR) + "/library_client.c",
                              "-Ifirst",
                              "-Isecond",
                              "first/libfirst" + ending,
                              "second/libsecond" + ending,
                              "-pthread",
                              "-Wl,-rpath,first:second"};
      QCOMPARE(run_in(folder_, "cc", build).errors, "");
      const Outcome outcome = run_in(folder_, folder_ + "/a.out", {});
      QVERIFY2(outcome.status == 0, qPrintable(outcome.output));
    }
    QCOMPARE(run_in(folder_, "readelf", {"-d", "first/libfirst.so"})
                 .output.count(QRegularExpression(R"(NEEDED.*\[(?!libc\.|ld-))")),
             0);
    QCOMPARE(QJsonDocument::fromJson(text_of("first/export.json").toUtf8())["inputs"][1]["name"].toString(),
             "\"*/ ?\?/\n%s");
  }

  void the_example_builds_with_its_cmake_file() {
    QCOMPARE(runnel_here({"export", "tuned", "--format", "library", "--output", "a library"}).status, 0);
    const QString library = folder_ + "/a library";
    QCOMPARE(run_in(library, "cmake", {"-S", ".", "-B", "build", "-G", "Ninja"}).status, 0);
    QCOMPARE(run_in(library, "cmake", {"--build", "build"}).status, 0);
    VERIFY_CONTAINS(run_in(library, library + "/build/example", {"model.weights"}).output,
                    "output y, of shape 40000");
    QCOMPARE(runnel_here({"export", "tuned", "--format", "library", "--output", "a library"}).status, 0);
    QVERIFY(QFileInfo::exists(library + "/build/example_static"));
  }

  void the_example_reads_a_file_as_its_header_says() {
    write_file(path_in(onnx_.folder, "twice.rnl"), "input x[2, 3]\ny[i, j] = 2 * x[i, j]");
    export_untuned("twice.rnl", "twice");
    QCOMPARE(run_in(folder_, "cc", {"twice/example.c", "twice/libmodel.a"}).errors, "");
    const auto run_on = [&](const std::string& header, const std::string& bytes) {
      const std::string start =
          std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header;
      write_file(path_in(onnx_.folder, "x"), (header.empty() ? "" : start) + bytes);
      const Outcome outcome = run_in(folder_, folder_ + "/a.out", {"twice/model.weights", "x"});
      return outcome.status == 0 ? read_file(path_in(onnx_.folder, "output_0.bin"))
                                 : outcome.errors.toStdString();
    };
    const std::string rows = tensor_of({6}, {1, 2, 3, 4, 5, 6}).bytes;
    const std::string doubled = tensor_of({6}, {2, 4, 6, 8, 10, 12}).bytes;
    std::string big_endian = tensor_of({6}, {6, 5, 4, 3, 2, 1}).bytes;
    std::ranges::reverse(big_endian);
    QCOMPARE(run_on("", rows), doubled);
    QCOMPARE(run_on("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }", rows), doubled);
    QCOMPARE(run_on("{'descr': '>f4', 'fortran_order': False, 'shape': (2, 3), }", big_endian), doubled);
    QCOMPARE(run_on("{'descr': '<f4', 'fortran_order': True, 'shape': (2, 3), }",
                    tensor_of({6}, {1, 4, 2, 5, 3, 6}).bytes),
             doubled);
    QCOMPARE(run_on("{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }", rows + rows),
             "x has the type <f8, but x needs <f4\n");
    QCOMPARE(run_on("{'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }", rows),
             "x: it has another shape than the input\n");
    QCOMPARE(run_on("", rows + rows), "x: its data do not have the input's size\n");
  }

  void conversations_share_an_instance_and_nothing_else() {
    OnnxFixture sums;
    const Workload model = sums.model_of(
        input("x", {1, 4}) + open_input("past", {"before", "4"}) + "output { name: 'all' }" +
            node("Add", {"x", "x"}, "twice") + node("Concat", {"past", "twice"}, "all", {whole("axis", 0)}) +
            integers("rows", {1}, {0}) + node("ReduceSum", {"all", "rows"}, "y"),
        20);
    QCOMPARE(export_untuned(model.text.c_str(), "sums", {"--dim", "before=0..5"}).status, 0);
    const QString client = QString(RUNNEL_TEST_DIR) + "/conversation_client.c";
    QCOMPARE(run_in(folder_, "cc", {"-pthread", "-Isums", client, "sums/libmodel.a"}).errors, "");
    // The C library then overwrites all memory that is freed.
    const Outcome outcome = run_in(
        folder_, "env", {"GLIBC_TUNABLES=glibc.malloc.perturb=90:glibc.malloc.tcache_count=0", "./a.out"});
    QCOMPARE(outcome.output + outcome.errors, "all hold\n");
  }

  void damaged_weights_are_refused_and_an_export_mends_them() {
    QCOMPARE(export_untuned("dense:m=1,n=5,k=7", "sealed").status, 0);
    QCOMPARE(run_in(folder_, "cc", {"sealed/example.c", "sealed/libmodel.a"}).errors, "");
    const auto errors = [&] { return run_in(folder_, folder_ + "/a.out", {"sealed/model.weights"}).errors; };
    const std::filesystem::path file = path_in(onnx_.folder, "sealed/model.weights");
    const std::string weights = read_file(file);
    for (size_t at = weights.find('\n') + 1; at < weights.size(); at += 3) {
      std::string damaged = weights;
      damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
      write_file(file, damaged);
      VERIFY_CONTAINS(errors(), "bad weights file: the weights file is damaged");
    }
    QCOMPARE(export_untuned("dense:m=1,n=5,k=7", "sealed").status, 0);
    QCOMPARE(errors(), "");
  }

  void a_named_instruction_set_needs_nothing_more() {
    if (std::ranges::count(host_instruction_sets(), "avx2") == 0 || !is_installed("qemu-x86_64"))
      QSKIP("it needs AVX2 and qemu-user");
    const auto tune = [&](const QString& session, const QString& target) {
      return runnel_here({"tune", "dense:m=8,n=32,k=64,type=int8", "--session", session, "--target", target,
                          "--trials", "2", "--cost-model", "analytic"});
    };
    const auto on_plain_avx2 = [&](const QString& session) {
      runnel_here({"export", session, "--format", "library", "--output", "bytes"});
      run_in(folder_, "cc", {"bytes/example.c", "bytes/libmodel.a"});
      return run_in(folder_, "qemu-x86_64", {"-cpu", "Haswell", "a.out", "bytes/model.weights"});
    };
    const auto needs = [&] {
      return nlohmann::json::parse(text_of("bytes/export.json").toStdString())["needs"];
    };
    QCOMPARE(tune("plain", "cpu:avx2").status, 0);
    QCOMPARE(tune("plain", "auto").status, 0);
    QCOMPARE(on_plain_avx2("plain").status, 0);
    QVERIFY(needs()["instruction_set"] == "avx2" && needs()["extensions"].empty());
    const std::string glibc = needs()["glibc"];
    const QString versions =
        run_in(folder_, "sh", {"-c", "readelf -V bytes/libmodel.so | grep -o 'GLIBC_[0-9.]*' | sort -V"})
            .output;
    QVERIFY(versions.endsWith(QString::fromStdString("GLIBC_" + glibc + "\n")));
    VERIFY_CONTAINS(tune("other", "cpu:avx2+amx").errors, "no extension 'amx' of avx2");

    if (!runnel_with({"devices"}).output.contains("cpu:avx2+avx_vnni")) QSKIP("the rest needs AVX-VNNI");
    VERIFY_CONTAINS(tune("plain", "cpu:avx2+avx_vnni").errors, "the session is for cpu:avx2,");
    QCOMPARE(tune("wider", "CPU:avx2+AVXVNNI").status, 0);
    QCOMPARE(tune("wider", "cpu:avx2").status, 0);
    VERIFY_CONTAINS(on_plain_avx2("wider").errors, "lacks the instruction set avx2 with avx_vnni");
    QVERIFY(needs()["extensions"] == nlohmann::json::array({"avx_vnni"}));
  }

  void no_device_opens_for_an_extension_that_this_process_may_not_use() {
    Target target = probe_host_cpu();
    target.cpu.extensions = {std::ranges::find(cpu_extensions(), false, &CpuExtension::runs_here)->name};
    QVERIFY_THROWS_EXCEPTION(SystemError, open_device(target));
  }

  void a_file_replaces_only_an_earlier_one_of_its_kind() {
    write_file(path_in(onnx_.folder, "mine/notes"), "mine");
    const LogWriter foreign(path_in(onnx_.folder, "foreign"),
                            {{}, example_cpu(), {{"task", "", operator_task("softmax:m=2,n=3"), 1}}});
    std::filesystem::create_symlink("foreign/log.jsonl", path_in(onnx_.folder, "link"));
    const QString task = read_session(path_in(onnx_.folder, "tuned")).tasks().front().name.c_str();
    for (const QString format : {"jsonl", "csv", "t4", "html"}) {
      QStringList start{"export", "tuned", "--format", format};
      if (format == "t4") start << "--task" << task;
      for (const char* file : {"model.onnx", "mine/notes", "tuned/log.jsonl", "foreign/log.jsonl", "link"}) {
        const QString before = text_of(file);
        const Outcome outcome = runnel_here(start + QStringList{"--output", file});
        VERIFY_CONTAINS(outcome.errors, "choose another file");
        QVERIFY(outcome.status == 2 && text_of(file) == before);
      }
      write_file(path_in(onnx_.folder, qPrintable("again." + format)), "");
      for (int turn = 0; turn < 2; ++turn)
        QCOMPARE(runnel_here(start + QStringList{"--output", "again." + format}).errors, "");
    }
    VERIFY_CONTAINS(runnel_here({"model", "train", "tuned", "--output", "model.onnx"}).errors,
                    "not a cost model");
    const QStringList run{"run", "softmax:m=2,n=3", "--target", "cpu", "--repeat",
                          "1",   "--output",        "results"};
    for (int turn = 0; turn < 2; ++turn) QCOMPARE(runnel_here(run).status, 0);
    VERIFY_CONTAINS(runnel_here(run + QStringList{"--input", "x=./results/output_0.npy"}).errors,
                    "is an input of this run");
  }

  void a_library_replaces_only_what_an_export_wrote() {
    const auto export_as = [&](const char* folder, const char* name) {
      return export_untuned("softmax:m=2,n=3", folder, {"--name", name});
    };
    const auto expect_kept = [&](const char* name, const char* file, const char* cause) {
      write_file(path_in(onnx_.folder, file), "{}");
      const Outcome outcome = export_as(qPrintable(QString(file).section('/', 0, 0)), name);
      VERIFY_CONTAINS(outcome.errors, cause);
      QVERIFY(outcome.status == 2 && text_of(file) == "{}");
      std::filesystem::remove(path_in(onnx_.folder, file));
    };
    expect_kept("one", "project/export.json", "neither an empty folder");
    QCOMPARE(export_as("project", "one").status, 0);
    expect_kept("one", "project/CMakeLists.txt", "has changed since it was exported");
    expect_kept("one", "project/one.weights", "has changed since it was exported");
    expect_kept("two", "project/two.h", "no export wrote");
    write_file(path_in(onnx_.folder, "project/src/main.c"), "mine");
    QVERIFY(export_as("project", "two").status == 0 && export_as("project", "one").status == 0);
    QCOMPARE(text_of("project/src/main.c"), "mine");

    // A kill has left the old manifest beside new files.
    const std::string manifest = text_of("project/export.json").toStdString();
    QCOMPARE(export_untuned("softmax:m=2,n=5", "project", {"--name", "one"}).status, 0);
    write_file(path_in(onnx_.folder, "project/export.json"), manifest);
    QCOMPARE(export_untuned("softmax:m=2,n=5", "project", {"--name", "one"}).status, 0);

    std::filesystem::copy(RUNNEL_TEST_DIR "/releases/dc451e3/library", path_in(onnx_.folder, "earlier"));
    expect_kept("net", "earlier/net.weights", "has changed since it was exported");
    QCOMPARE(export_as("earlier", "net").status, 0);
  }

  void made_up_weights_are_named() {
    VERIFY_CONTAINS(export_untuned("dense:m=2,n=3,k=4", "made_up").output,
                    "random numbers in place of the weights 'w'");
    VERIFY_CONTAINS(text_of("made_up/export.json"), "random numbers in place of the weights 'w'");
    write_npy(path_in(onnx_.folder, "w.npy"), tensor_of({3, 4}, std::vector<float>(12)));
    const Outcome given = export_untuned("dense:m=2,n=3,k=4", "made_up", {"--input", "w=w.npy"});
    QVERIFY2(given.status == 0 && !(given.output + text_of("made_up/export.json")).contains("random"),
             qPrintable(given.errors));
  }

  void a_cuda_library_drives_the_stand_in_driver() {
    if (const std::string reason = why_cuda_cannot_compile(86); !reason.empty()) QSKIP(reason.c_str());
    QCOMPARE(runnel_here({"tune", "model.onnx", "--session", "gpu", "--target", "cuda:a100", "--predict-only",
                          "--trials", "1"})
                 .status,
             0);
    VERIFY_CONTAINS(
        runnel_here({"export", "gpu", "--format", "library", "--output", "net", "--name", "net"}).errors,
        "holds predictions");
    VERIFY_CONTAINS(text_of("net/src/kernels.cu"), "__global__");
    expect_clean_sources("net");
    QCOMPARE(run_in(folder_, "cc", {"net/example.c", "net/libnet.a", "-ldl"}).errors, "");
    const auto run_with = [&](const QString& fault) {
      return run_in(folder_, "env",
                    {"LD_LIBRARY_PATH=" RUNNEL_STAND_IN_DIR, "STAND_IN_FAULT=" + fault, "./a.out",
                     "net/net.weights"})
          .errors;
    };
    QCOMPARE(run_with("report"), "device 0, 0 lone launches, 1 graph launches, 0 leaks\n");
    VERIFY_CONTAINS(run_with("no_device"), "wrong device: cuInit gave CUDA_ERROR_NO_DEVICE");
    VERIFY_CONTAINS(run_with("no_memory"), "out of memory");
    QCOMPARE(run_with("newer_gpu"), "");  // It refuses the cubin, and takes the PTX.
  }

  void a_refused_export_changes_nothing() {
    const QStringList start{"export", "tuned", "--format", "library", "--output"};
    const QStringList before = QDir(folder_).entryList(QDir::AllEntries | QDir::Hidden);
    const std::vector<std::pair<QStringList, QString>> cases{
        {{"tuned"}, "neither an empty folder"},
        {{"new", "--name", "no name"}, "cannot name a library"},
        {{"new", "--workload", "gone.onnx"}, "gone.onnx"},
        {{"new", "--workload", "softmax:m=2,n=3", "--strict"}, "no such task"}};
    for (const auto& [arguments, cause] : cases) {
      const Outcome outcome = runnel_here(start + arguments);
      VERIFY_CONTAINS(outcome.errors, cause);
      QCOMPARE(outcome.status, 2);
    }
    QCOMPARE(QDir(folder_).entryList(QDir::AllEntries | QDir::Hidden), before);
  }

  void t4_has_a_document_for_each_task() {
    const QJsonArray files = runnel_here({"export", "tuned", "--format", "t4", "--output", "t4", "--json"})
                                 .json()["files"]
                                 .toArray();
    QCOMPARE(files.size(), 2);
    qsizetype results = 0;
    for (const auto& file : files) {
      const QJsonArray list =
          QJsonDocument::fromJson(text_of(qPrintable(file.toString())).toUtf8())["results"].toArray();
      results += list.size();
      QCOMPARE(list[0]["invalidity"].toString(), "correct");
      QVERIFY(list[0]["times"]["compilation"].toDouble() > 0 &&
              list[0]["times"]["compilation_time"].toDouble() > 0);
      QVERIFY(list[0]["measurements"][0]["value"].toDouble() > 0);
    }
    QCOMPARE(results, 6);
  }

  void a_failed_trial_has_the_keys_of_the_t4_schema() {
    const std::filesystem::path session = path_in(onnx_.folder, "failed");
    LogWriter(session, {{}, example_cpu(), {{"task", "", operator_task("softmax:m=2,n=3"), 1}}})
        .append(
            Trial{1, "task", "rows", {{"i_task", 2}}, "default", 1, 1, {TrialStatus::Crash, "it crashed"}});
    QCOMPARE(runnel_here({"export", "failed", "--format", "t4", "--output", "failed.json"}).status, 0);
    const QJsonObject result =
        QJsonDocument::fromJson(text_of("failed.json").toUtf8())["results"][0].toObject();
    for (const char* key :
         {"configuration", "times", "invalidity", "correctness", "measurements", "objectives"}) {
      QVERIFY2(result.contains(key), key);
    }
    const QJsonObject time = result["measurements"][0].toObject();
    QCOMPARE(time.keys(), (QStringList{"name", "unit", "value"}));
  }

  void no_csv_cell_is_a_formula() {
    const std::filesystem::path session = path_in(onnx_.folder, "named");
    LogWriter log(session, {{}, example_cpu(), {{"=1+1", "", operator_task("softmax:m=2,n=3"), 1}}});
    log.append(Trial{1, "=1+1", "rows", {{"i_task", 2}}, "default", 0.5, 1, {.samples_ms = {2, 4}}});
    log.append(Trial{2, "=1+1", "rows", {{"@k", 3}}, "random", 1, 1, {TrialStatus::Crash, " -a,\"b\"\n"}});
    export_csv(session, read_session(session), path_in(onnx_.folder, "log.csv"));
    QCOMPARE(
        text_of("log.csv"),
        "id,task,sketch,origin,status,elapsed_s,predicted_ms,latency_ms,samples_ms,message,'@k,i_task\r\n"
        "1,'=1+1,rows,default,ok,0.5,1,3,2 4,,,2\r\n"
        "2,'=1+1,rows,random,crash,1,1,,,\"' -a,\"\"b\"\"\n\",3,\r\n");
    VERIFY_CONTAINS(refusal_of([&] { export_csv(session, read_session(session), log_path(session)); }),
                    "own log");
  }
};

QTEST_GUILESS_MAIN(ExportTest)
#include "export_test.moc"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "engine/io/npy.h"
#include "engine/loops/print.h"
#include "engine/schedule/structure.h"
#include "engine/schedule/summation.h"
#include "engine/support/hash.h"
#include "engine/target/host_cpu.h"
#include "engine/target/matrix_instructions.h"
#include "engine/tensor/accuracy.h"
#include "sessions/analysis/inspection.h"
#include "sessions/log/log.h"
#include "sessions/log/resolution.h"
#include "tests/support/fault_cases.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;
namespace fs = std::filesystem;
using Json = nlohmann::json;

namespace {

fs::path releases() { return fs::path(RUNNEL_TEST_DIR) / "releases"; }
fs::path first_release() { return releases() / "dc451e3"; }
fs::path second_release() { return releases() / "0c6b66f"; }

Json json_in(const fs::path& file) { return Json::parse(read_file(file)); }
Json json_of(const Outcome& outcome) { return Json::parse(outcome.output.toStdString()); }

/// The two texts for people that CHANGELOG.md lists: a summary leads with other words, and equal labels are
/// numbered.
bool is_reworded(const Json& stored, const Json& now, const std::string& path) {
  if (!stored.is_string()) return false;
  const std::string before = stored, after = now;
  if (path == "/summary/") return after.ends_with("; " + before.substr(0, before.find(';')));
  return path.ends_with("/label/") && after.starts_with(before + " (");
}

/// The first place where `now` lacks a field of `stored` or has another type there, or with `values`, another
/// value. Empty if there is none.
std::string first_loss(const Json& stored, const Json& now, bool values, const std::string& path = "/") {
  if (stored.is_number() ? !now.is_number() : stored.type() != now.type()) return path + " has another type";
  if (values && is_reworded(stored, now, path)) return {};
  if (stored.is_primitive()) return values && stored != now ? path + " is " + now.dump() : "";
  if (stored.is_array()) {
    if (values ? stored.size() != now.size() : stored.empty() != now.empty())
      return path + " has another size";
    for (size_t at = 0; at < (values ? stored.size() : std::min<size_t>(stored.size(), 1)); ++at) {
      const std::string loss = first_loss(stored[at], now[at], values, fmt::format("{}{}/", path, at));
      if (!loss.empty()) return loss;
    }
    return {};
  }
  for (const auto& [name, field] : stored.items()) {
    if (name == "knobs" && !values) continue;  // They are the sketch's own.
    // A later release may adapt a schedule. The roofline is that of today's kernel.
    if (values && (name == "fate" || name == "roofline") && now.value("fate", "") == "adapted") continue;
    const std::string loss = now.contains(name) ? first_loss(field, now[name], values, path + name + "/")
                                                : path + name + " is gone";
    if (!loss.empty()) return loss;
  }
  return {};
}

/// An operator, or the file that a stored session names.
std::string workload_text_of(const fs::path& session) {
  const SessionHeader header = read_header(session);
  if (header.workload_path.empty()) return header.workload.text;
  const fs::path own = session.parent_path().parent_path() / header.workload.text;
  return fs::exists(own) ? own : fs::path(RUNNEL_TEST_DIR) / header.workload.text;
}

/// Whether this CPU has the session's instruction set, and each matrix instruction that it tried.
bool runs_here(const fs::path& session) {
  const SessionState state = read_session(session);
  const Target& stored = state.header().target;
  const std::vector<std::string> extensions = probe_host_cpu().cpu.extensions;
  const auto is_missed = [&](const MatrixInstruction* row) {
    return !row->extension.empty() && std::ranges::count(extensions, row->extension) == 0 &&
           std::ranges::count(state.trials(), row->name, &Trial::sketch) > 0;
  };
  return std::ranges::count(host_instruction_sets(), stored.cpu.isa) > 0 &&
         std::ranges::none_of(matrix_instructions_of(stored), is_missed);
}

bool runs_the_samples() { return std::ranges::count(host_instruction_sets(), "avx2") > 0; }

}  // namespace

/// The two promises: what a release stored still opens and runs as tuned, and what was written against it
/// still works.
class ReleasesTest : public QObject {
  Q_OBJECT

  std::unique_ptr<QTemporaryDir> scratch_;

  Outcome runnel_here(const QStringList& arguments) const {
    return run_in(scratch_->path(), program("runnel"), arguments);
  }

  /// Copies a stored CPU session, as if this machine's CPU had tuned it.
  QString adopt(const fs::path& session) const {
    const std::string log = read_file(log_path(session));
    Json header = Json::parse(log.substr(0, log.find('\n')));
    header.erase("crc");
    const Target host = probe_host_cpu();
    header["target"]["name"] = host.name;
    if (Json& facts = header["target"]["facts"]; facts.contains("extensions")) {
      auto shared = facts["extensions"].get<std::vector<std::string>>();
      std::erase_if(shared,
                    [&](const auto& name) { return std::ranges::count(host.cpu.extensions, name) == 0; });
      facts["extensions"] = shared;
    }
    const QString name = session.filename().c_str();
    write_file(log_path(path_in(*scratch_, qPrintable(name))), header.dump() + log.substr(log.find('\n')));
    return name;
  }
  QString adopt(const fs::path& release, const char* name) const {
    return adopt(release / "sessions" / name);
  }

  /// Each command's JSON must have the fields of the release's file of that name.
  void expect_fields(const fs::path& release, const std::map<std::string, QStringList>& commands) const {
    QCOMPARE(commands.size(), QDir(release / "json").entryList(QDir::Files).size());
    for (const auto& [name, arguments] : commands) {
      const Json now = json_of(runnel_here(arguments + QStringList{"--json"}));
      if (name == "devices" && now["auto"] == "cuda") continue;
      QCOMPARE(first_loss(json_in(release / "json" / (name + ".json")), now, false, name + "/"), "");
    }
  }

  /// For a workload with no stored output: the schedules of the session must give what the defaults do.
  void expect_output_of_defaults(const fs::path& session, const Json& tuned_run) const {
    QStringList run{"run",  workload_text_of(session).c_str(), "--target", "cpu", "--repeat", "1", "--output",
                    "plain"};
    run << "--precision" << json_in(session / "show.json").value("precision", "exact").c_str();
    const Json sizes = tuned_run.value("sizes", Json::object());
    for (const auto& [name, size] : sizes.items()) run << "--dim" << (name + "=" + size.dump()).c_str();
    QCOMPARE(runnel_here(run).status, 0);
    const std::vector<double> tuned = read_tensor(path_in(*scratch_, "output_0.npy")).doubles();
    const std::vector<float> narrow(tuned.begin(), tuned.end());
    QVERIFY(relative_error(narrow, read_tensor(path_in(*scratch_, "plain/output_0.npy")).doubles()) < 1e-4);
  }

  static void add_sessions(bool measured_only) {
    QTest::addColumn<std::string>("session");
    for (const fs::path& release : {first_release(), second_release()}) {
      for (const QString& name : QDir(release / "sessions").entryList(QDir::Dirs | QDir::NoDotAndDotDot)) {
        if (measured_only && name.startsWith("gpu_")) continue;
        QTest::addRow("%s %s", release.filename().c_str(), qPrintable(name))
            << (release / "sessions" / name.toStdString()).string();
      }
    }
  }

 private slots:
  void init() { scratch_ = std::make_unique<QTemporaryDir>(); }

  void a_session_shows_what_it_showed_data() { add_sessions(false); }
  void a_session_shows_what_it_showed() {
    QFETCH(const std::string, session);
    const fs::path folder = session;
    QCOMPARE(first_loss(json_in(folder / "show.json"),
                        json_of(runnel_here({"show", folder.c_str(), "--json"})), true),
             "");
  }

  void each_trial_is_shown_with_its_tiles_data() { add_sessions(false); }
  void each_trial_is_shown_with_its_tiles() {
    QFETCH(const std::string, session);
    const SessionState state = read_session(session);
    std::map<int, std::string> hashes;
    std::istringstream lines(read_file(fs::path(session) / "nests.txt"));
    for (int id = 0; lines >> id;) lines >> hashes[id];
    QCOMPARE(hashes.size(), state.trials().size());
    size_t knobs = 0, kept = 0;
    for (size_t task = 0; task < state.tasks().size(); ++task) {
      const SearchSpace space = space_of(state.tasks()[task], state.header().target);
      for (const size_t position : state.progress(task).trials) {
        const Trial& trial = state.trials()[position];
        const Resolution shown = resolve(state, trial, space);
        QVERIFY(!shown.is_as_timed && !shown.why_adapted.empty());
        QVERIFY(space[shown.schedule.sketch].is_legal(shown.schedule.knobs));
        const std::map<std::string, int64_t> today = space.named_knobs(shown.schedule);
        // The rules for a CPU's lone product of floats still give the very nests that were timed.
        const Stage& stage = space.computation().stages.front();
        const bool is_as_written =
            !sums_in_doubles(space.computation().tensors, stage) && !without_cancellation(stage.result);
        if (trial.sketch.starts_with("vector_") && is_product(stage) && is_as_written) {
          const std::string nest = to_string(space.concrete_nest(namesake_of(trial, space).value()));
          QCOMPARE(fmt::format("{:016x}", stable_hash(nest)), hashes.at(trial.id));
        }
        knobs += trial.knobs.size();
        for (const auto& knob : trial.knobs) kept += std::ranges::count(today, knob);
      }
    }
    // Some of a GPU's sketches have no successor with their knobs.
    if (state.header().target.kind == DeviceKind::Cpu)
      QVERIFY2(10 * kept >= 9 * knobs, qPrintable(QString("%1 of %2").arg(kept).arg(knobs)));
  }

  void a_session_runs_exports_and_resumes_as_tuned_data() { add_sessions(true); }
  void a_session_runs_exports_and_resumes_as_tuned() {
    QFETCH(const std::string, session);
    if (!runs_here(session)) QSKIP("this CPU lacks the session's instructions");
    const QString adopted = adopt(session);
    const fs::path workload = workload_text_of(session);
    QStringList run{"run", workload.c_str(), "--session", adopted, "--strict", "--repeat",
                    "1",   "--output",       ".",         "--json"};
    const std::string ending = workload.string().find("/faults/") == std::string::npos ? ".npy" : "_0.npy";
    const fs::path input = workload.parent_path() / ("input" + ending);
    if (fs::exists(input)) run << "--input" << input.c_str();
    const Outcome outcome = runnel_here(run);
    QCOMPARE(outcome.errors, "");
    if (!fs::exists(input)) expect_output_of_defaults(session, json_of(outcome));
    if (fs::exists(input) && ending == ".npy") {
      QVERIFY(relative_error(read_tensor(path_in(*scratch_, "output_0.npy")).floats(),
                             read_tensor(workload.parent_path() / "expected.npy").doubles()) < 1e-4);
    }
    if (ending == "_0.npy") {
      QCOMPARE(fault_in(read_tensor(path_in(*scratch_, "output_0.npy")), workload.parent_path()), "");
    }
    QCOMPARE(runnel_here({"export", adopted, "--format", "library", "--output", "library", "--strict",
                          "--workload", workload.c_str()})
                 .status,
             0);
    const Outcome resumed =
        runnel_here({"tune", workload.c_str(), "--session", adopted, "--trials", "1", "--without", "refits"});
    QVERIFY2(resumed.status == 0 && resumed.errors.contains("Resuming"), qPrintable(resumed.errors));
  }

  void commands_keep_their_json_fields() {
    if (!runs_the_samples()) QSKIP("the stored sessions are for AVX2");
    const QString resnet = (model_folder("resnet50_dynamo") / "model.onnx").c_str();
    const QString bert = (model_folder("bert_base_dynamo") / "model.onnx").c_str();
    const std::map<std::string, QStringList> commands{
        {"devices", {"devices"}},
        {"export_library",
         {"export", adopt(first_release(), "bert_base_dynamo"), "--format", "library", "--output", "net",
          "--workload", bert}},
        {"export_t4",
         {"export", adopt(first_release(), "cpu_softmax"), "--format", "t4", "--output", "t4.json"}},
        {"model_score", {"model", "score", adopt(first_release(), "cpu_conv2d")}},
        {"run",
         {"run", resnet, "--session", adopt(first_release(), "resnet50_dynamo"), "--profile", "--repeat",
          "2"}},
        {"run_untuned", {"run", "softmax:m=24,n=100", "--target", "cpu", "--repeat", "2"}},
        {"show_details", {"show", adopt(first_release(), "cpu_scalar"), "--loops", "--features", "--source"}},
        {"tasks", {"tasks", resnet}},
        {"tune", {"tune", "softmax:m=24,n=100", "--target", "cpu", "--session", "new", "--trials", "2"}},
        {"tune_predicted",
         {"tune", "softmax:m=24,n=100", "--target", "cpu", "--predict-only", "--session", "p", "--trials",
          "2"}}};
    expect_fields(first_release(), commands);
  }

  void commands_keep_their_json_fields_for_ranges_and_advice() {
    if (!runs_the_samples()) QSKIP("the stored sessions are for AVX2");
    const QString rows = (second_release() / "workloads" / "rows.onnx").c_str();
    const QString tuned = adopt(second_release(), "cpu_rows_range");
    expect_fields(
        second_release(),
        {{"compare_range", {"compare", rows, "--session", tuned, "--turns", "1", "--python", RUNNEL_PYTHON}},
         {"export_library",
          {"export", tuned, "--format", "library", "--output", "library", "--workload", rows}},
         {"run_range", {"run", rows, "--session", tuned, "--repeat", "2", "--profile"}},
         {"show_advice",
          {"show", adopt(second_release(), "cpu_attention"), "--advice", "--history", "--passes"}},
         {"tune_range",
          {"tune", rows, "--dim", "length=0..40", "--target", "cpu", "--trials", "2", "--session", "new"}}});
  }

  void a_client_with_sizes_runs_a_new_library() {
    if (!runs_the_samples()) QSKIP("the stored sessions are for AVX2");
    const fs::path stored = second_release() / "library";
    QCOMPARE(
        runnel_here({"export", adopt(second_release(), "cpu_rows_range"), "--format", "library", "--output",
                     "library", "--workload", (second_release() / "workloads" / "rows.onnx").c_str()})
            .status,
        0);
    QCOMPARE(first_loss(json_in(stored / "export.json"), json_in(path_in(*scratch_, "library/export.json")),
                        false),
             "");
    fs::copy_file(stored / "client.c", path_in(*scratch_, "library/client.c"));
    for (const fs::path& client : {stored / "client.c", path_in(*scratch_, "library/client.c")}) {
      QCOMPARE(run_in(scratch_->path(), "cc", {client.c_str(), "library/libmodel.a"}).errors, "");
      QCOMPARE(run_in(scratch_->path(), scratch_->filePath("a.out"), {}).output, "all hold\n");
    }
  }

  void a_client_of_the_release_runs_a_new_library() {
    if (!runs_the_samples()) QSKIP("the stored sessions are for AVX2");
    const fs::path model = model_folder("bert_base_dynamo");
    QCOMPARE(runnel_here({"export", adopt(first_release(), "bert_base_dynamo"), "--format", "library",
                          "--output", "net", "--name", "net", "--workload", (model / "model.onnx").c_str()})
                 .status,
             0);
    Json stored = json_in(first_release() / "library" / "export.json");
    const Json manifest = json_in(path_in(*scratch_, "net/export.json"));
    QCOMPARE(first_loss(stored, manifest, false), "");
    QVERIFY(stored["inputs"] == manifest["inputs"] && stored["outputs"] == manifest["outputs"]);

    // In its own folder the client finds the release's header, and in the other the new one.
    fs::copy_file(first_release() / "library" / "example.c", path_in(*scratch_, "net/client.c"));
    for (const fs::path& client :
         {first_release() / "library" / "example.c", path_in(*scratch_, "net/client.c")}) {
      QCOMPARE(run_in(scratch_->path(), "cc", {client.c_str(), "net/libnet.so", "-Wl,-rpath,net"}).errors,
               "");
      fs::remove(path_in(*scratch_, "output_0.bin"));
      const QStringList arguments{"net/net.weights", (model / "input.npy").c_str()};
      QCOMPARE(run_in(scratch_->path(), scratch_->filePath("a.out"), arguments).status, 0);
      const HostTensor output{{}, DataType::Float32, read_file(path_in(*scratch_, "output_0.bin"))};
      QVERIFY(relative_error(output.floats(), read_tensor(model / "expected.npy").doubles()) < 1e-4);
    }
  }
};

QTEST_GUILESS_MAIN(ReleasesTest)
#include "releases_test.moc"

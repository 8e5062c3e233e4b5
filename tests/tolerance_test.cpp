// How a tolerance is spent, and how a session keeps that. Where a test needs certain choices, they go by
// predicted times, as they do with a worker.

#include <fmt/format.h>

#include <QJsonArray>
#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "engine/io/npy.h"
#include "engine/target/host_cpu.h"
#include "engine/tensor/difference.h"
#include "engine/tolerance/errors.h"
#include "engine/tolerance/knapsack.h"
#include "engine/tolerance/spending.h"
#include "sessions/log/log.h"
#include "tests/support/chain_cases.h"
#include "tests/support/models.h"
#include "tests/support/onnx_text.h"
#include "tests/support/programs.h"
#include "tests/support/rounded_models.h"
#include "tests/support/small_decoder.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;
namespace fs = std::filesystem;

class ToleranceTest : public QObject {
  Q_OBJECT

  QTemporaryDir folder_;
  Target host_ = probe_host_cpu(2);

  fs::path path(const char* name) const { return path_in(folder_, name); }
  Outcome runnel(const QString& words) const {
    return run_in(folder_.path(), program("runnel"), words.split(' '));
  }
  Outcome tune(const QString& words) const {
    return runnel("tune --target cpu --cost-model analytic --trials 1 --dim rows=24 --json " + words +
                  " --worker " + program("runnel-worker"));
  }

  Graph classifier(const char* file = "model.onnx") const {
    GivenInputs none;
    return load_graph({path(file), parse_dimensions({"rows=24"})}, none);
  }
  Choice spent(double tolerance, const Target& target, const char* file = "model.onnx") const {
    return spend_tolerance(classifier(file), read_samples(path("samples"), classifier(file)),
                           {tolerance, target, host_});
  }

  /// Of the scores for an input that is no sample.
  double error_of_run(const QString& words, const QString& file = "model.onnx") const {
    const QString run = "run " + file + " --target cpu --input other.npy --repeat 1 --output ";
    ensure(runnel(run + "exact").status == 0 && runnel(run + "found " + words).status == 0, "a run failed");
    return error_against(read_tensor(path("found/output_0.npy")), read_tensor(path("exact/output_0.npy")));
  }

 private slots:
  void initTestCase() {
    save_classifier(path("model.onnx"));
    save_classifier(path("retrained.onnx"), 10);
    save_classifier(path("classes.onnx"), 0, false);
    save_classifier_samples(path("samples"), 6);
    write_npy(path("other.npy"), classifier_input(99));
    QCOMPARE(tune("model.onnx --session tuned --tolerance 0.03 --samples samples").status, 0);
  }

  void each_point_of_the_descent_is_the_fastest_for_its_error() {
    std::mt19937_64 random(0);
    std::uniform_real_distribution<double> share(0.1, 0.9);
    std::vector<std::vector<Price>> layers(6);
    for (std::vector<Price>& options : layers) {
      options.push_back({share(random), {0}});
      while (options.size() < 3)
        options.push_back(
            {options.back().ms * share(random), {share(random) * static_cast<double>(options.size())}});
    }
    const auto totals = [&](const std::vector<size_t>& options) {
      std::pair<double, double> sums;
      for (size_t layer = 0; layer < layers.size(); ++layer) {
        sums.first += layers[layer][options[layer]].ms;
        sums.second += layers[layer][options[layer]].squares[0];
      }
      return sums;
    };
    std::vector<size_t> chosen(layers.size());
    for (const Choice::Step& step : descend_choices(layers)) {
      chosen[step.layer] = step.option;
      const auto [ms, square] = totals(chosen);
      QCOMPARE(step.error, std::sqrt(square));
      for (size_t number = 0; number < 729; ++number) {
        std::vector<size_t> other;
        for (size_t digits = number; other.size() < layers.size(); digits /= 3) other.push_back(digits % 3);
        QVERIFY(totals(other).first >= ms - 1e-9 || totals(other).second > square);
      }
    }
    QCOMPARE(chosen, std::vector<size_t>(6, 2));
  }

  void the_expected_error_holds_for_nineteen_in_twenty() {
    std::mt19937_64 random(0);
    std::normal_distribution<double> error(1, 0.1);
    for (const size_t count : {2, 4, 16}) {
      int sets_over = 0, inputs_over = 0;
      for (int turn = 0; turn < 4000; ++turn) {
        std::vector<double> errors(count);
        std::ranges::generate(errors, [&] { return error(random); });
        sets_over += std::hypot(1, 0.1) > error_to_expect(errors) ? 1 : 0;
        inputs_over += error(random) > error_to_expect(errors) ? 1 : 0;
      }
      QVERIFY2(sets_over <= 200 && inputs_over > 100 && inputs_over < 480,
               fmt::format("{} and {}, of {} samples", sets_over, inputs_over, count).c_str());
    }
    // One unstable input counts by its share of the squares.
    const double with_outlier = error_to_expect({1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3});
    QVERIFY(with_outlier > std::sqrt(24.0 / 16) && with_outlier < 2);
  }

  void an_error_sees_what_is_not_finite_and_counts_changed_integers() {
    const auto error = [](const std::vector<float>& found, const std::vector<float>& exact,
                          DataType type = DataType::Float32) {
      return error_against(tensor_of({4}, found, type), tensor_of({4}, exact, type));
    };
    QCOMPARE(error({3, 5, -INFINITY, NAN}, {3, 4, -INFINITY, NAN}), 0.2);
    QCOMPARE(error({3, NAN, 0, 0}, {3, 4, 0, 0}), HUGE_VAL);
    QCOMPARE(error({3, 4, 0, 0}, {3, 4, INFINITY, 0}), HUGE_VAL);
    QCOMPARE(error({1, 0, 0, 0}, {0, 0, 0, 0}), HUGE_VAL);
    QCOMPARE(error({1, 2, 3, 900}, {1, 2, 3, 4}, DataType::Int64), 0.25);
  }

  void a_layer_s_price_is_that_of_a_whole_run() {
    Alternatives alternatives(classifier(), host_, host_);
    const Samples samples = read_samples(path("samples"), classifier());
    ErrorMeter meter(alternatives, samples);
    Alternatives::Mix last;
    for (const Alternatives::Layer& layer : alternatives.layers()) last.push_back(layer.variants.size() - 1);
    const std::vector<ErrorMeter::Errors> each = meter.errors_of_each(last, 1);
    QCOMPARE(each.size(), 3);
    for (size_t layer = 0; layer < each.size(); ++layer) {
      Alternatives::Mix alone(3);
      alone[layer] = last[layer];
      QCOMPARE(each[layer], meter.errors_of(alone, 1));
    }
    QCOMPARE(meter.errors_of({0, 0, 0}, 1), (ErrorMeter::Errors{0, 0}));
    QVERIFY(each[1][0] > 0 && each[1][0] < each[0][0] / 10);
  }

  void the_tolerance_goes_to_the_layer_that_matters_least() {
    const Choice choice = spent(0.002, host_);
    const auto has_form = [methods = choice.methods()](const char* product) {
      return methods.contains(product) && rounding_named(methods.at(product))->form;
    };
    QVERIFY(has_form("little") && !has_form("sums") && !has_form("y"));
    QVERIFY(choice.held_out_error() > 0 && choice.held_out_error() <= 0.002);
    QCOMPARE(choice.priced_samples + choice.held_out_samples, 6);
  }

  void it_steps_back_for_a_sample_that_the_prices_did_not_see() {
    // The first layer's weights are small on the terms where this input is large, so its rounding errors
    // stand out.
    Graph graph = classifier();
    Constant& weights = std::ranges::find(graph.values, "first", &GraphValue::name)->constant.value();
    std::vector<float> values = weights.floats();
    std::ranges::fill(std::span(values).first(384), 0);
    weights = Constant::held(tensor_of({256, 384}, values));
    Samples samples = read_samples(path("samples"), graph);
    std::vector<float> odd = classifier_input(50).floats();
    for (size_t at = 0; at < odd.size(); at += 256) odd[at] = 3000;
    samples.all.resize(3);
    samples.all.emplace_back().inputs.add("x", "odd", [&] { return tensor_of({24, 256}, odd); });
    bool has_stepped_back = false;
    for (uint64_t seed = 0; seed < 3; ++seed) {
      const Choice choice = spend_tolerance(graph, samples, {0.05, host_, host_, seed});
      graph.choice = std::make_shared<const Choice>(choice);
      const Partition rounded = partition(graph, host_);
      graph.choice = nullptr;
      const Partition exact = partition(graph, host_);
      const auto scores = [&](const Partition& model) {
        CompiledModel compiled(model, apply_schedules(model.tasks, host_, nullptr), host_);
        return outputs_of(compiled, model.graph, samples.all.back().inputs).front();
      };
      QVERIFY(error_against(scores(rounded), scores(exact)) <= 0.05);
      QVERIFY(!choice.checks.empty());
      has_stepped_back |= choice.checks.front().error > 0.5 && choice.taken < choice.checks.front().steps;
    }
    QVERIFY(has_stepped_back);
  }

  void class_numbers_alone_are_judged_by_their_scores() {
    const Choice choice = spent(0.03, host_, "classes.onnx");
    QCOMPARE(choice.outputs.size(), 2);
    QVERIFY(choice.outputs[0].is_whole && choice.outputs[0].error < 0.3);
    QVERIFY(choice.held_out_error() > 0.003 && choice.held_out_error() <= 0.03);
  }

  void a_gpu_s_methods_are_judged_on_a_cpu() {
    const Choice choice = spent(0.05, example_gpu());
    QVERIFY(choice.has_predicted_times);
    for (const Choice::Layer& layer : choice.layers) {
      QVERIFY(layer.options.size() > 2);
      for (const Choice::Option& option : std::span(layer.options).subspan(1))
        QVERIFY2(rounding_named(option.method)->serves(example_gpu()) && option.error > 0,
                 option.method.c_str());
    }
  }

  void attention_is_one_layer_with_the_error_that_its_kernel_has() {
    Target target = example_cpu();
    target.cpu.isa = "avx512";
    target.cpu.extensions = {"avx512_bf16"};
    Graph graph = graph_of_text(
        "input q[2, 96, 64], k[2, 96, 64], v[2, 96, 64]\ns[h, i, j] = sum(d; q[h, i, d] * k[h, j, d]) / 4\n"
        "e[h, i, j] = exp(s[h, i, j])\nt[h, i] = sum(j; e[h, i, j])\np[h, i, j] = e[h, i, j] / t[h, i]\n"
        "y[h, i, d] = sum(j; p[h, i, j] * v[h, j, d])");
    // Without inputs of their own, both samples are the seeded one.
    const Choice choice =
        spend_tolerance(graph, {std::vector<Samples::Sample>(2), ""}, {0.05, target, host_});
    QCOMPARE(choice.layers.size(), 1);
    QCOMPARE(choice.methods().size(), 2);
    QCOMPARE(choice.methods().begin()->second, "bfloat16");
    const auto result = [&] {
      const Partition model = partition(graph, target);
      ensure(model.graph.nodes.size() == 1, "attention is not one kernel");
      CompiledModel compiled(model, apply_schedules(model.tasks, host_, nullptr), host_);
      return outputs_of(compiled, model.graph, {}).front();
    };
    const HostTensor exact = result();
    graph.choice = std::make_shared<const Choice>(choice);
    const double error = error_against(result(), exact);
    QVERIFY2(error > 1e-3 && std::abs(error / choice.held_out_error() - 1) < 0.02,
             std::to_string(error).c_str());
  }

  void a_decoder_is_judged_at_each_sample_s_sizes_with_measured_times() {
    onnx_text::save(path("decoder.onnx"), small_decoder(), kDecoderOpset);
    GivenInputs none;
    const Graph graph =
        load_graph({path("decoder.onnx"), parse_dimensions({"tokens=1..4", "past=0..40"})}, none);
    Samples samples;
    for (const auto& [tokens, past] : {std::pair{4, 0}, {1, 17}, {3, 40}}) {
      samples.all.push_back({"", decoder_step(tokens, past)});
      load_graph({path("decoder.onnx")}, samples.all.back().inputs);
    }
    const Choice choice = spend_tolerance(graph, samples, {0.05, host_});
    QVERIFY(!choice.has_predicted_times && choice.held_out_error() <= 0.05);
    QCOMPARE(choice.outputs.size(), 3);
    QCOMPARE(choice.layers.front().products.size(), 3);
    const Choice::Option coarsest = choice.layers.front().options.back();
    QVERIFY2(coarsest.error > 1e-3 && coarsest.error < 1, std::to_string(coarsest.error).c_str());
  }

  void runs_and_libraries_honour_the_choice() {
    const QJsonObject shown = runnel("show tuned --json").json();
    QCOMPARE(shown["tolerance"].toDouble(), 0.03);
    QVERIFY(shown["held_out_error"].toDouble() > 0.003 && shown["held_out_error"].toDouble() <= 0.03);
    QVERIFY(std::ranges::any_of(shown["tasks"].toArray(),
                                [](const QJsonValue& task) { return task["arithmetic"] != "exact"; }));
    VERIFY_CONTAINS(runnel("show tuned").output, "Of the elements of 'classes'");
    const double error = error_of_run("--session tuned");
    QVERIFY2(error > 0.003 && error <= 0.03, std::to_string(error).c_str());

    QCOMPARE(runnel("export tuned --format library --output library").status, 0);
    QCOMPARE(nlohmann::json::parse(read_file(path("library/export.json")))["tolerance"].get<double>(), 0.03);
    QVERIFY(fs::file_size(path("library/model.weights")) < fs::file_size(path("model.onnx")) * 3 / 4);
    QCOMPARE(run_in(folder_.filePath("library"), "cc",
                    {"-o", "example", "example.c", "libmodel.a", "-pthread", "-ldl"})
                 .status,
             0);
    QCOMPARE(run_in(folder_.filePath("library"), folder_.filePath("library/example"),
                    {"model.weights", "../other.npy"})
                 .status,
             0);
    QCOMPARE(read_file(path("library/output_0.bin")), read_tensor(path("found/output_0.npy")).bytes);

    QCOMPARE(runnel("export tuned --format html --output report.html").status, 0);
    VERIFY_CONTAINS(read_file(path("report.html")).c_str(), "Within the tolerance 0.03");
    QVERIFY(error_of_run("--session tuned --precision exact") < 1e-5);
  }

  void other_weights_run_exactly_until_they_are_judged() {
    QVERIFY(error_of_run("--session tuned", "retrained.onnx") < 1e-5);
    for (const char* words :
         {"run retrained.onnx --session tuned --repeat 1 --json",
          "export tuned --format library --workload retrained.onnx --output retrained --json"}) {
      const Outcome outcome = runnel(words);
      VERIFY_CONTAINS(outcome.errors,
                      "judged for other weights, so all products stay exact. To judge it for these, tune "
                      "with --tolerance 0.03 and --samples");
      QVERIFY(!outcome.json().contains("tolerance"));
    }
    write_npy(path("zeros.npy"), tensor_of({384, 384}, std::vector<float>(size_t{384} * 384)));
    VERIFY_CONTAINS(runnel("run model.onnx --session tuned --repeat 1 --input second=zeros.npy").errors,
                    "other weights");

    fs::copy(path("tuned"), path("again"));
    VERIFY_CONTAINS(tune("retrained.onnx --session again").errors, "other weights");
    QCOMPARE(tune("retrained.onnx --session again --samples samples").status, 0);
    const double error = error_of_run("--session again", "retrained.onnx");
    QVERIFY(error > 0.003 && error <= 0.03);
  }

  void a_session_resumes_with_its_choice_or_takes_another() {
    fs::copy(path("tuned"), path("resumed"));
    const auto choices_in_log = [&] {
      return QString(read_file(path("resumed/log.jsonl")).c_str()).count("\"choice\"");
    };
    for (const char* words : {"", " --tolerance 0.03", " --tolerance 0.03 --samples samples"})
      QCOMPARE(tune(QString("model.onnx --session resumed") + words).json()["tolerance"].toDouble(), 0.03);
    QCOMPARE(choices_in_log(), 1);

    const Outcome strict = tune("model.onnx --session resumed --tolerance 1e-9 --samples samples");
    VERIFY_CONTAINS(strict.errors, "No faster method meets the tolerance 1e-09, so the model stays exact.");
    QCOMPARE(strict.json()["held_out_error"].toDouble(-1), 0);
    QCOMPARE(choices_in_log(), 2);
    QVERIFY(error_of_run("--session resumed") < 1e-5);
    QCOMPARE(read_session(path("resumed")).trials().size(), 5);

    QCOMPARE(tune("model.onnx --session later").json()["tolerance"], QJsonValue::Null);
    QCOMPARE(tune("model.onnx --session later --tolerance 0.03 --samples samples").status, 0);
    QCOMPARE(tune("model.onnx --session later").status, 0);
    QVERIFY(error_of_run("--session later") > 0.003);
  }

  void bad_requests_are_refused_and_leave_nothing() {
    const HostTensor x = classifier_input(0);
    const std::map<std::string, std::map<std::string, HostTensor>> odd{
        {"name", {{"arr_0", x}}},
        {"shape", {{"x", classifier_input(0, 5)}}},
        {"type", {{"x", HostTensor::of(x.shape, x.floats(), DataType::Float64)}}},
        {"weights", {{"x", x}, {"first", x}}},
        {"bare", {}},
        {"twins", {{"x", x}}}};
    for (const auto& [name, arrays] : odd) {
      save_classifier_samples(path(name.c_str()), 1);
      write_npz(path(name.c_str()) / "odd.npz", arrays);
    }
    save_classifier_samples(path("cut"), 2);
    fs::resize_file(path("cut/1.npz"), 500);
    save_classifier_samples(path("flipped"), 2);
    write_file(path("flipped/1.npz"), read_file(path("flipped/1.npz")).replace(900, 4, "abcd"));
    const std::map<QString, QString> refusals{
        {"--tolerance 0.02", "seeded noise says nothing of real inputs. Save about 16 real inputs"},
        {"--samples samples", "as in --tolerance 0.02"},
        {"--tolerance 2 --samples samples", "2% is 0.02"},
        {"--tolerance 0.02 --samples samples --precision tf32", "leave out the precision tf32"},
        {"--tolerance 0.02 --samples nowhere", "cannot read the folder of samples 'nowhere'"},
        {"--tolerance 0.02 --samples tuned", "'tuned' has no sample"},
        {"--tolerance 0.02 --samples twins", "only one distinct sample"},
        {"--tolerance 0.02 --samples name",
         "'name/odd.npz' does not fit the model: the model has no input 'arr_0'; it has x"},
        {"--tolerance 0.02 --samples shape",
         "'shape/odd.npz' does not fit the model: 'x.npy' has shape 5x256, but 'x' needs 24x256"},
        {"--tolerance 0.02 --samples type",
         "'type/odd.npz' does not fit the model: 'x.npy' has type float64, but 'x' needs float32"},
        {"--tolerance 0.02 --samples weights", "no input 'first'"},
        {"--tolerance 0.02 --samples bare", "'bare/odd.npz'"},
        {"--tolerance 0.02 --samples cut", "'cut/1.npz': it is no .npz file, or is cut short"},
        {"--tolerance 0.02 --samples flipped", "'flipped/1.npz': it is damaged"}};
    for (const auto& [words, message] : refusals) {
      const Outcome outcome = tune("model.onnx --session refused " + words);
      VERIFY_CONTAINS(outcome.errors, message);
      QCOMPARE(outcome.status, 2);
      QVERIFY(!fs::exists(path("refused")));
    }
  }

  void a_stored_choice_that_does_not_fit_itself_is_refused() {
    const nlohmann::json whole = choice_to_json(*read_header(path("tuned")).workload.choice);
    QVERIFY(choice_to_json(choice_from_json(whole)) == whole);
    for (const char* field : {"/taken", "/steps/0/layer", "/steps/0/option", "/checks/0/steps"}) {
      nlohmann::json broken = whole;
      broken[nlohmann::json::json_pointer(field)] = 1000;
      VERIFY_CONTAINS(refusal_of([&] { choice_from_json(broken); }), "do not fit each other");
    }
  }
};

QTEST_GUILESS_MAIN(ToleranceTest)
#include "tolerance_test.moc"

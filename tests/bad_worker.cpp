// Stands between Runnel and a real worker, and misbehaves: bad_worker FAULT NOTEBOOK
// Most faults strike the third distinct kernel, which the file NOTEBOOK remembers over restarts.

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iterator>

#include "engine/measure/protocol.h"
#include "engine/support/hash.h"
#include "engine/support/process.h"

using namespace runnel;

namespace {

bool is_victim(const std::string& binary, const char* notebook, int victim) {
  std::ifstream notes(notebook);
  std::vector<uint64_t> seen(std::istream_iterator<uint64_t>(notes), {});
  const auto place = std::ranges::find(seen, stable_hash(binary));
  if (place == seen.end()) std::ofstream(notebook, std::ios::app) << stable_hash(binary) << '\n';
  return place - seen.begin() == victim;
}

Frame about_itself(const std::string& fault, protocol::Reply reply) {
  for (Target& cpu : reply.machine.value().cpus) {
    if (fault == "other_cpu") cpu.name = "Another CPU";
    if (fault == "no_cache") cpu.cpu.l1_bytes = 0;
  }
  if (fault == "little_memory") reply.machine.value().memory_bytes = 1000;
  Frame frame = protocol::encode(reply);
  const std::string key = R"("protocol":)";
  if (fault == "newer") frame.header.insert(frame.header.find(key) + key.size(), "9");
  return frame;
}

Frame about_victim(const std::string& fault, protocol::Reply reply) {
  if (fault == "crash") _exit(7);
  if (fault == "hang") pause();
  if (fault == "garbage") write_fully(STDOUT_FILENO, "\x1b[2J\xff\xfe not a frame");
  if (fault == "huge_frame") write_fully(STDOUT_FILENO, "rnl1\xff\xff\xff\xff\xff\xff\xff\xff");
  if (fault == "bad_json") return {"{\"status\": "};
  if (fault.starts_with("wrong_") && !reply.outputs.empty()) reply.outputs.back() += 1;
  if (fault == "no_output") reply.outputs.clear();
  if (fault == "no_timings") reply.samples_ms.clear();
  if (fault == "too_fast") reply.samples_ms = {{1e-12}};
  return protocol::encode(reply);
}

void relay(const std::string& fault, const char* notebook) {
  ChildProcess worker({beside_executable("runnel-worker")});
  const Channel runnel(STDIN_FILENO, STDOUT_FILENO);
  const Channel real = worker.channel();
  bool has_victim = false;
  while (const std::optional<Frame> request = runnel.receive()) {
    real.send(*request);
    const protocol::Reply reply = protocol::decode_reply(real.receive().value());
    has_victim = request->payload.empty()
                     ? has_victim && !reply.samples_ms.empty()
                     : is_victim(request->payload, notebook, fault == "wrong_default" ? 0 : 2);
    runnel.send(reply.machine ? about_itself(fault, reply)
                : has_victim  ? about_victim(fault, reply)
                              : protocol::encode(reply));
  }
  worker.end(1);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc == 3) relay(argv[1], argv[2]);
    return argc == 3 ? 0 : 2;
  } catch (const std::exception&) {
    return 1;
  }
}

#pragma once

#include <cuda.h>

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

struct CUgraphNode_st {
  size_t position;
};
struct CUgraph_st {
  std::vector<std::function<void()>> launches;
  std::vector<std::shared_ptr<CUgraphNode_st>> nodes;  ///< Those that a caller has asked for.
};
struct CUgraphExec_st {
  std::vector<std::function<void()>> launches;
  std::map<CUgraphNode, std::weak_ptr<CUgraphNode_st>> nodes{};  ///< They end with the graph that has them.
};

struct Capture {
  CUstream origin;
  CUstreamCaptureMode mode;
  CUgraph_st graph{};
  CUgraphNode last_node = nullptr;
  bool is_invalidated = false;
  std::set<CUstream> unjoined{};  ///< Other streams that have entered it, and not been waited for since.
};

struct CUevent_st {
  double reached_ms = 0;
  CUstream stream = nullptr;  ///< Of its last record, and the capture that this was in.
  std::weak_ptr<Capture> capture{};
};
struct CUstream_st {};

/// What the files of the stand-in driver share.
namespace runnel::testing::stand_in {

inline bool has_fault(const char* fault) {
  const char* chosen = std::getenv("STAND_IN_FAULT");
  return chosen != nullptr && std::strcmp(chosen, fault) == 0;
}

struct State {
  bool initialised = false;
  int pushed_contexts = 0;
  bool has_emulated = false;
  int device = -1;
  int context_users = 0;
  int contexts = 0;
  double clock_ms = 0;
  CUresult sticky = CUDA_SUCCESS;
  std::set<CUstream> streams;
  std::map<CUstream, std::shared_ptr<Capture>> captures;
  std::map<CUdeviceptr, std::shared_ptr<std::vector<char>>> borrowed;  ///< By a capture, and not yet freed.
  int launches = 0;
  int graph_launches = 0;
  std::map<CUdeviceptr, size_t> allocations;
  bool is_timing = false;         ///< Between two events.
  std::set<const float*> cached;  ///< What "double_cold" has read since the last eviction.

  ~State() {
    if (has_emulated) std::fprintf(stderr, "%d context(s) of the stand-in\n", contexts);
    if (has_fault("report")) {
      std::fprintf(stderr, "device %d, %d lone launches, %d graph launches, %zu leaks\n", device, launches,
                   graph_launches, allocations.size() + borrowed.size());
    }
  }
};
inline State state;

inline thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/// Runs a call that needs a healthy context.
template <class Action>
CUresult in_context(const Action& action) {
  if (state.pushed_contexts == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (state.sticky == CUDA_SUCCESS) action();
  return state.sticky;
}

inline Capture* capture_of(CUstream stream) {
  return state.captures.contains(stream) ? state.captures.at(stream).get() : nullptr;
}

inline CUresult invalidate(Capture& capture, CUresult error) {
  capture.is_invalidated = true;
  return error;
}

/// The same for a call that is unsafe beside any stream's capture, unless that or the thread is relaxed.
template <class Action>
CUresult outside_captures(const Action& action) {
  for (const auto& [stream, capture] : state.captures) {
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED)
      return invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  return in_context(action);
}

/// Work on a stream joins its capture, if it has one.
inline CUresult enqueue(CUstream stream, const std::function<void()>& work) {
  Capture* capture = capture_of(stream);
  if (capture == nullptr) return in_context(work);
  if (capture->is_invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  return in_context([&] { capture->graph.launches.push_back(work); });
}

inline void trace(const char* step, CUstream stream) {
  if (!has_fault("trace")) return;
  if (state.streams.contains(stream)) {
    std::fprintf(stderr, "%s; ", step);
  } else {
    std::fprintf(stderr, "%s on %zu; ", step, std::bit_cast<size_t>(stream));
  }
}

}  // namespace runnel::testing::stand_in

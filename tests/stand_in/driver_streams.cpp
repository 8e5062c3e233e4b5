// The stand-in driver's streams, with their events, captures and graphs.

#include "tests/stand_in/driver_state.h"

using namespace runnel::testing::stand_in;

constexpr double kGraphLaunchMs = 0.5;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h has its own style of names.

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return in_context([&] { state.streams.insert(*stream = new CUstream_st); });
}

// Waiting for a captured event draws a stream into that capture. A captured stream can wait for no other.
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  trace("wait", stream);
  if (event == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  const std::shared_ptr<Capture> theirs = event->capture.lock();
  if (Capture* own = capture_of(stream); own != nullptr && own != theirs.get())
    return invalidate(*own, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  return in_context([&] {
    if (!theirs) return;
    state.captures[stream] = theirs;
    theirs->unjoined.erase(event->stream);
    if (stream != theirs->origin) theirs->unjoined.insert(stream);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  trace("synchronize", stream);
  if (Capture* capture = capture_of(stream))
    return invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return outside_captures([] {});
}

CUresult cuStreamDestroy(CUstream stream) {
  return in_context([&] {
    if (state.streams.erase(stream) == 1) delete stream;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return in_context([&] {
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (const Capture* capture = capture_of(stream))
      *status =
          capture->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  if (stream == nullptr) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (capture_of(stream) != nullptr) return CUDA_ERROR_ILLEGAL_STATE;
  return in_context([&] { state.captures[stream] = std::make_shared<Capture>(Capture{stream, mode}); });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = nullptr;
  if (capture_of(stream) == nullptr) return CUDA_ERROR_ILLEGAL_STATE;
  const std::shared_ptr<Capture> capture = state.captures.at(stream);
  if (stream != capture->origin) return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
  std::erase_if(state.captures, [&](const auto& entry) { return entry.second == capture; });
  if (capture->is_invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  if (!capture->unjoined.empty()) return CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  *graph = new CUgraph_st(capture->graph);
  return CUDA_SUCCESS;
}

// CUDA 13's header no longer declares this form, which every driver since 11.3 has.
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t*,
                                              CUgraph*, const CUgraphNode** ends, size_t* count) {
  Capture* capture = capture_of(stream);
  *count = capture == nullptr || capture->graph.launches.empty() ? 0 : 1;
  if (*count == 1) {
    capture->graph.nodes.push_back(
        std::make_shared<CUgraphNode_st>(CUgraphNode_st{capture->graph.launches.size() - 1}));
    *ends = &(capture->last_node = capture->graph.nodes.back().get());
  }
  return cuStreamIsCapturing(stream, status);
}

CUresult cuGraphInstantiate(CUgraphExec* ready, CUgraph graph, unsigned long long) {
  if (has_fault("trace")) std::fputs("instantiate; ", stderr);
  return in_context([&] {
    *ready = new CUgraphExec_st{graph->launches};
    for (const auto& node : graph->nodes) (*ready)->nodes[node.get()] = node;
  });
}
CUresult cuGraphDestroy(CUgraph graph) {
  return in_context([&] { delete graph; });
}
CUresult cuGraphExecDestroy(CUgraphExec ready) {
  return in_context([&] { delete ready; });
}

// As on a GPU, a kernel's fault shows only in later calls.
CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
  trace("graph", stream);
  if (Capture* capture = capture_of(stream))
    return invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  const CUresult before = in_context([] { ++state.graph_launches; });
  state.clock_ms += kGraphLaunchMs;
  for (const auto& launch : ready->launches) in_context(launch);
  return before;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return in_context([&] { *event = new CUevent_st; });
}

CUresult cuEventDestroy(CUevent event) {
  return in_context([&] { delete event; });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  trace("record", stream);
  if (event == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  return in_context([&] {
    event->stream = stream;
    event->capture = state.captures.contains(stream) ? state.captures.at(stream) : nullptr;
  });
}

// Without the flag, a captured event only orders the graph's nodes, and has no time.
CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
  if ((capture_of(stream) != nullptr) != (flags == CU_EVENT_RECORD_EXTERNAL)) return CUDA_ERROR_INVALID_VALUE;
  return enqueue(stream, [event] {
    event->reached_ms = state.clock_ms;
    state.is_timing = !state.is_timing;
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return in_context([&] { *milliseconds = static_cast<float>(end->reached_ms - start->reached_ms); });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

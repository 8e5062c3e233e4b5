#pragma once

#include <memory>

#include "engine/cost/trainer.h"
#include "engine/support/channel.h"

/// LibTorch runs in `runnel-trainer`. It takes a second to load, cannot be interrupted meanwhile, and its
/// BLAS retries for ever when memory is short.
namespace runnel {

/// The trainer could not start, crashed or hung.
class TrainerFailure : public SystemError {
 public:
  using SystemError::SystemError;
};

/// A trainer in a process of its own. Its `train` throws `TrainerFailure`. If the plan is late, it ends the
/// process and gives no weights, and the next call starts from nothing.
std::unique_ptr<Trainer> open_trainer(uint64_t seed);

/// The trainer's side. It answers until the channel closes, and throws `SystemError` if LibTorch is missing.
void serve_training(const Channel& channel);

}  // namespace runnel

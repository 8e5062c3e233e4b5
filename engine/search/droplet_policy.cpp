#include "engine/search/policy.h"
#include "engine/search/ranking.h"

namespace runnel {
namespace {

constexpr size_t kMaxStride = 4;

/// Coordinate descent on measured time. It proposes the leader's neighbours, in the model's order, and widens
/// its stride when they run out. The races decide when the leader changes.
class DropletPolicy final : public Policy {
 public:
  using Policy::Policy;
  size_t batch_size() const override { return 12; }

  std::vector<Schedule> propose(size_t count) override {
    const std::optional<Schedule> leader = history().leader();
    const Schedule centre = leader ? *leader : space_.default_schedule();
    for (size_t stride = 1; stride <= kMaxStride; stride *= 2) {
      std::vector<Ranked> around =
          rank_new_points(space_, model_, history(), centre.sketch,
                          neighbours_of(space_[centre.sketch].sketch().knobs, centre.knobs, stride));
      if (!around.empty()) return cheapest(std::move(around), count);
    }
    return {};
  }
};

}  // namespace

std::unique_ptr<Policy> droplet_policy(const PolicyInputs& inputs) {
  return std::make_unique<DropletPolicy>(inputs);
}

}  // namespace runnel

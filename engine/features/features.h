#pragma once

#include "engine/features/profile.h"

namespace runnel {

/// Changes whenever a feature is added, moved or redefined. Learned weights fit one version only.
constexpr int kFeatureVersion = 3;

/// This many come from the prior, starting with `time_share`.
constexpr size_t kPriorFeatures = 3;

struct FeatureInfo {
  std::string name;
  std::string meaning;
};

/// The features of one statement, in the order that the cost model takes them.
const std::vector<FeatureInfo>& feature_list();

/// `feature_list().size()` formulas for each statement in turn. None is ever negative.
std::vector<Formula> feature_formulas(const NestProfile& profile);

}  // namespace runnel

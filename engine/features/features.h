#pragma once

#include "engine/features/profile.h"

namespace runnel {

/// Changes whenever a feature is added, moved or redefined. Learned weights fit one version only.
constexpr int kFeatureVersion = 2;

struct FeatureInfo {
  std::string name;
  std::string meaning;
};

/// The features of one statement, in the order that the cost model takes them.
const std::vector<FeatureInfo>& feature_list();

/// `feature_list().size()` formulas for each statement in turn. None is ever negative.
std::vector<Formula> feature_formulas(const NestProfile& profile);

}  // namespace runnel

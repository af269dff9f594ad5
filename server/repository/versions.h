// Which versions of one model serve.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/model_config.pb.h"
#include "server/model/served_model.h"
#include "server/repository/stamp.h"

namespace sennit::server {

// Each version has the stamp of the files that it was loaded from, or failed on.
struct VersionSet {
  struct Serving {
    bool operator==(const Serving&) const = default;

    std::shared_ptr<const ServedModel> model;
    Stamp stamp;
  };
  struct Failed {
    bool operator==(const Failed&) const = default;

    absl::Status error;
    Stamp stamp;
  };

  // A version is in both if its files were spoilt after it had loaded.
  std::map<int64_t, Serving> serving;
  std::map<int64_t, Failed> failed;
};

// Whether the policy lets that version serve if it is the newest.
bool PolicyAdmits(const inference::ModelVersionPolicy& policy, int64_t version);

// Opens the `stored` versions that the policy wants, newest first, but for those whose stamp is as
// in `before`. In place of one that fails stands what served before, or else, if the policy is
// `latest`, the next older one.
VersionSet FollowPolicy(
    const inference::ModelVersionPolicy& policy, std::span<const int64_t> stored,
    const VersionSet& before, absl::FunctionRef<Stamp(int64_t)> stamp,
    absl::FunctionRef<absl::StatusOr<std::shared_ptr<const ServedModel>>(int64_t)> open);

}  // namespace sennit::server

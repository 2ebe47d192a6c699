// Signals and profiles, and a call's hold on them.
#pragma once

#include <sprat/sprat.h>

#include <memory>

#include "base/signal.h"
#include "runtime/profile.h"

namespace sprat::c_api {

/// Holds both for one whole call, which may move to another thread. It empties the profile, so a call makes
/// it once its other arguments are known to be good.
class Claims {
 public:
  /// Either may be null.
  Claims(sprat_signal* signal, sprat_profile* profile);

  /// Calls `work(runtime::Profile*)` under the signal.
  template <class Work>
  auto during(const Work& work) const {
    const SignalScope scope(signal_claim_);
    check_signal();
    return work(profile_claim_.profile());
  }

 private:
  std::shared_ptr<sprat_signal> signal_;
  std::shared_ptr<sprat_profile> profile_;
  Signal::Claim signal_claim_;
  runtime::Profile::Claim profile_claim_;
};

}  // namespace sprat::c_api

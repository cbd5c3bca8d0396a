#pragma once

#include <set>

#include "backend/cuda/kernels/kernels.h"
#include "backend/cuda/plan_cache.h"
#include "backend/cuda/streams.h"
#include "stoker/backend/devices.h"

namespace stoker::cuda {

/// Judges one device's fast paths, and keeps the outcomes in its plan cache.
class Contests final : public FastPaths {
public:
    /// `build` names the code that runs on the device. Another build's outcomes do not count.
    Contests(const Streams& streams, const Lane& lane, PlanCache& cache, const CudaOptions& options,
             std::string build);

    bool takes(const std::string& name, const std::function<Contest()>& contest) override;
    std::vector<double> seconds(const std::vector<std::function<void()>>& works) override;

private:
    Contest hold(const std::function<Contest()>& contest) const;

    const Streams& streams_;
    Lane lane_;
    PlanCache& cache_;
    CudaOptions options_;
    std::string build_;
    std::set<std::string> reported_;
};

}  // namespace stoker::cuda

#pragma once

#include <span>

#include "base/win32.h"

// What Windows leaves to a process. The figures are passed in, so that a small machine can test a large one.

namespace stoker::win32 {

/// JOBOBJECT_CPU_RATE_CONTROL_INFORMATION, which MinGW's headers have only in its older form.
struct CpuRate {
    static constexpr DWORD kEnabled = 1, kHardCap = 4, kRange = 16;

    DWORD flags = 0;
    DWORD rate = 0;  ///< In ten thousandths of the machine. A range has its upper end in the upper half.
};

/// `groups` has the size of each processor group that the process's threads run in: all of them from
/// Windows 11 on, and one before that. `mask` is the affinity within a single group.
int cores_within(std::span<const int> groups, uint64_t mask, CpuRate cap, int machine_cores);

/// `committed` is the process's own memory, and `job_committed` that of its whole job.
uint64_t memory_within(const MEMORYSTATUSEX& system, const JOBOBJECT_EXTENDED_LIMIT_INFORMATION& job,
                       uint64_t committed, uint64_t job_committed);

}  // namespace stoker::win32

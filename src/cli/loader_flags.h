#pragma once

#include "cli/command.h"
#include "stoker/data/loader.h"

namespace stoker {

/// The flags of the loader and its cache. Read them after parsing.
class LoaderFlags {
public:
    explicit LoaderFlags(Command& command);
    LoaderFlags(const LoaderFlags&) = delete;

    /// 0 is automatic.
    int threads() const;
    CacheOptions cache() const;

private:
    std::string threads_ = "auto", cache_mb_ = "auto", decode_scale_;
    CacheOptions cache_;
};

/// The flags that say where training's samples are painted. Read them after parsing.
class LoaderDeviceFlags {
public:
    explicit LoaderDeviceFlags(Command& command);
    LoaderDeviceFlags(const LoaderDeviceFlags&) = delete;

    LoaderDevice device() const;
    std::optional<uint64_t> cache_bytes() const;

private:
    std::string device_ = "auto", cache_mb_ = "auto";
};

/// Adds -skip_unlabelled. Its value goes into DataFile::skip_unlabelled.
void add_skip_unlabelled(Command& command, bool& value);

}  // namespace stoker
